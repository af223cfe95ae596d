"""The window starts at the first question among the last few messages."""

import sys

import anthropic

client = anthropic.Anthropic()
LIMIT = 5


def recent(turns):
    for at in range(max(len(turns) - LIMIT, 0), len(turns)):
        if turns[at]["role"] == "user":
            return turns[at:]  # expect: history-truncated
    return turns


history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    if len(history) > LIMIT:
        history = recent(history)
    reply = client.messages.create(model="claude-fable-5-1", max_tokens=2048, messages=history)
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
