"""A window is applied on save."""

import json
from pathlib import Path

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"
STATE = Path("state.json")


def load():
    if not STATE.exists():
        return []
    with STATE.open() as file:
        return json.load(file)


def chat(question):
    history = load()
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=2048, messages=history)
    history.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
    with STATE.open("w") as file:
        json.dump(history[-20:], file)  # expect: history-truncated
