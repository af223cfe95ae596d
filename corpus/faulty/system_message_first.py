"""The prompt is the first message, as other vendors have it."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
PROMPT = "You are a gardener."
history = [{"role": "system", "content": PROMPT}]  # expect: system-misplaced
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    reply = client.messages.create(model=MODEL, max_tokens=2048, messages=history)
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
