"""Loading a saved session leaves this conversation for another."""

import json
from pathlib import Path

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def turn(history, question, **options):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=history, **options)
    history.append({"role": "assistant", "content": reply.content})
    return reply


history = []
system = "A"
while True:
    question = input()
    if question.startswith("/load"):
        d = json.loads(Path(question[6:]).read_text())
        history = d["messages"]
        system = d["system"]
        continue
    if question.startswith("/save"):
        Path(question[6:]).write_text(
            json.dumps({"system": system, "messages": history}, default=lambda b: b.model_dump())
        )
        continue
    turn(history, question, system=system)
