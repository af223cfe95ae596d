"""The history is an object with operators of its own."""

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


class Hist:
    def __init__(self):
        self._m = []

    def __iter__(self):
        return iter(self._m[-20:])  # expect: history-truncated

    def __iadd__(self, m):
        self._m.append(m)
        return self


history = Hist()
while True:
    history += {"role": "user", "content": input()}
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=list(history))
    history += {"role": "assistant", "content": reply.content}
