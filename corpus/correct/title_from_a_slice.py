"""The last turns feed a separate call that has one message."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    reply = client.messages.create(model=MODEL, max_tokens=2048, messages=history)
    history.append({"role": "assistant", "content": reply.content})
    request = [{"role": "user", "content": f"Give this a title: {history[-2:]}"}]
    print(client.messages.create(model="claude-haiku-4-5", max_tokens=20, messages=request).content[-1].text)
