"""The reply is rebuilt from the block types that its author knew."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    reply = client.messages.create(model=MODEL, max_tokens=2048, messages=history)
    blocks = []
    for block in reply.content:  # expect: thinking-dropped
        if block.type == "thinking":
            blocks.append({"type": "thinking", "thinking": block.thinking, "signature": block.signature})
        elif block.type == "text":
            blocks.append({"type": "text", "text": block.text})
    history.append({"role": "assistant", "content": blocks})
    print(reply.content[-1].text)
