"""A `while` over the indexes copies every message, which is no edit."""

import anthropic

client = anthropic.Anthropic()
turns = []


def ask(question):
    turns.append({"role": "user", "content": question})
    checked, at = [], 0
    while at < len(turns):
        checked.append(turns[at])
        at += 1
    reply = client.messages.create(model="claude-fable-5-1", max_tokens=999, messages=checked)
    turns.append({"role": "assistant", "content": reply.content})
