"""A reset, an undo, and the unanswered question popped."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
history = []
for line in sys.stdin:
    if "readonly" in line:
        history.clear()
    if "login" in line:
        history = history[:-2]
    history.append({"role": "user", "content": line.strip()})
    try:
        reply = client.messages.create(model=MODEL, max_tokens=2048, messages=history)
    except anthropic.APIError:
        history.pop()
        continue
    history.append({"role": "assistant", "content": reply.content})
    print(history[-4:][0]["role"])
