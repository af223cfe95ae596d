"""A reminder is appended for the request, and popped after it."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    history.append({"role": "user", "content": "Reply in French."})  # expect: ephemeral-message
    reply = client.messages.create(model=MODEL, max_tokens=2048, messages=history)
    history.pop()
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
