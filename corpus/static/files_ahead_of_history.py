"""A file is read for each request, and goes ahead of the history."""

from pathlib import Path

import anthropic

client = anthropic.Anthropic()
history = []


def ask(question):
    history.append({"role": "user", "content": question})
    context = [{"role": "user", "content": Path("notes.md").read_text()}]
    turns = context + history  # expect: history-rewritten note
    reply = client.messages.create(model="claude-fable-5-1", max_tokens=999, messages=turns)
    history.append({"role": "assistant", "content": reply.content})
