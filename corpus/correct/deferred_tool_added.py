"""A deferred tool joins the list, and the effort changes."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
tools = [{"name": "help", "description": "List commands.", "input_schema": {"type": "object"}}]
history = []
for line in sys.stdin:
    if "readonly" in line:
        tools.append({"name": "view", "input_schema": {"type": "object"}, "defer_loading": True})
    history.append({"role": "user", "content": line.strip()})
    effort = {"effort": "high" if "login" in line else "low"}
    reply = client.messages.create(
        model=MODEL, max_tokens=2048, tools=tools, tool_choice={"type": "none"}, output_config=effort, messages=history
    )
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
