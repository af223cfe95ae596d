"""Signing in registers a tool that is built on the spot."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
HELP = {"name": "help", "description": "List commands.", "input_schema": {"type": "object"}}
tools = [HELP]
history = []


def describe(name):
    return {"name": name, "description": f"Account of {name}.", "input_schema": {"type": "object"}}


for line in sys.stdin:
    if "login" in line:
        tools.append(describe(line.split()[0]))  # expect: tools-changed
    history.append({"role": "user", "content": line.strip()})
    while True:
        reply = client.messages.create(model=MODEL, max_tokens=2048, tools=tools, messages=history)
        history.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason != "tool_use":
            break
        history.append(
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "ok"}]}
        )
    print(reply.content[-1].text)
