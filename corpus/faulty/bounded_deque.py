"""A deque forgets the oldest turns."""

import sys
from collections import deque

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
history = deque(maxlen=5)  # expect: history-truncated
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    reply = client.messages.create(model=MODEL, max_tokens=2048, messages=list(history))
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
