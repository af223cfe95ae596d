"""An instruction is appended ahead of the question."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
history = []
for line in sys.stdin:
    history.append({"role": "system", "content": "Use metric units."})  # expect: system-misplaced
    history.append({"role": "user", "content": line.strip()})
    reply = client.messages.create(model=MODEL, max_tokens=2048, messages=history)
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
