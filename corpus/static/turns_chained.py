"""Each turn is a list of its own."""

from collections import deque
from itertools import chain

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


turns = deque(maxlen=5)  # expect: history-truncated


def on(question):
    cur = [{"role": "user", "content": question}]
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=[*chain.from_iterable(turns), *cur])
    cur.append({"role": "assistant", "content": reply.content})
    turns.append(cur)
