"""One of a list of steps cuts the history."""

from functools import reduce

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def a(m):
    return m


def b(m):
    return m[-8:]  # expect: history-truncated


STEPS = [a, b]
history = []
while True:
    history.append({"role": "user", "content": input()})
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=reduce(lambda m, f: f(m), STEPS, history))
    history.append({"role": "assistant", "content": reply.content})
