"""A file in `system` is updated, wherever it lies."""

import sys
from pathlib import Path

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def data_dir():
    if getattr(sys, "frozen", False):
        return Path.home() / ".app"
    return Path(__file__).parent


NOTES = data_dir() / "notes.txt"
turns = []
while True:
    line = input()
    turns.append({"role": "user", "content": line})
    notes = NOTES.read_text()
    system = f"Notes: {notes}"  # expect: system-volatile
    reply = client.messages.create(model=MODEL, max_tokens=500, system=system, messages=turns)
    turns.append({"role": "assistant", "content": reply.content})
    NOTES.write_text(line)
