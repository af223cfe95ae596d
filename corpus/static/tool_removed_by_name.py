"""A tool leaves the table once it has been used."""

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def turn(history, question, **options):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=history, **options)
    history.append({"role": "assistant", "content": reply.content})
    return reply


tools = {"a": {"name": "a"}, "b": {"name": "b"}}
history = []
while True:
    reply = turn(history, "go", tools=list(tools.values()))
    for b in reply.content:
        if b.type == "tool_use":
            tools.pop(b.name, None)  # expect: tools-changed
