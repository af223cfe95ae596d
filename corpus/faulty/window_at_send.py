"""The history is whole, and each request sends its end, streaming."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    recent = history[-5:]  # expect: history-truncated
    with client.messages.stream(model=MODEL, max_tokens=2048, messages=recent) as stream:
        reply = stream.get_final_message()
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
