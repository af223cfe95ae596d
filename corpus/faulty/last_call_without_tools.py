"""After one round of tools, the answer is forced by leaving them out."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
TOOLS = [{"name": "weather", "description": "Forecast.", "input_schema": {"type": "object"}}]
history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    reply = client.messages.create(model=MODEL, max_tokens=2048, tools=TOOLS, messages=history)
    history.append({"role": "assistant", "content": reply.content})
    history.append(
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "rain"}]}
    )
    reply = client.messages.create(model=MODEL, max_tokens=2048, messages=history)  # expect: tools-changed
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
