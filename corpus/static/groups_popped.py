"""Turns are put into groups, and the oldest groups are dropped."""

import anthropic

client = anthropic.Anthropic()
history = []


def shortened(turns):
    groups = []
    for turn in turns:
        groups.append([turn])
    dropped = []
    while len(groups) > 9:
        dropped.extend(groups.pop(0))  # expect: history-truncated
    kept = []
    for group in groups:
        kept.extend(group)
    return kept


def ask(question):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model="claude-fable-5-1", max_tokens=99, messages=shortened(history))
    history.append({"role": "assistant", "content": reply.content})
