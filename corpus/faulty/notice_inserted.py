"""A notice goes to the front."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
history = []
for line in sys.stdin:
    if "login" in line:
        history.insert(0, {"role": "user", "content": "The customer has signed in."})  # expect: history-inserted
    history.append({"role": "user", "content": line.strip()})
    reply = client.messages.create(model=MODEL, max_tokens=2048, messages=history)
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
