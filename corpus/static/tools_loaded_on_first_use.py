"""The tools are set once, on a path that not every turn of the loop takes."""

import anthropic

client = anthropic.Anthropic()
M = "claude-fable-5-1"
_tools = None


def load():
    return [{"name": "a", "description": "b", "input_schema": {}}]


def tools():
    global _tools
    if _tools is None:
        _tools = load()
    return _tools


history = []
while True:
    line = input()
    if line.startswith("/"):
        print("?")
    else:
        history.append({"role": "user", "content": line})
        r = client.messages.create(model=M, max_tokens=9, tools=tools(), messages=history)
        history.append({"role": "assistant", "content": r.content})
