"""Finished turns move to a second list, which is then cut."""

import anthropic

client = anthropic.Anthropic()


class Coder:
    def __init__(self):
        self.done, self.current = [], []

    def ask(self, question):
        self.current.append({"role": "user", "content": question})
        reply = client.messages.create(model="claude-fable-5-1", max_tokens=999, messages=self.done + self.current)
        self.current.append({"role": "assistant", "content": reply.content})
        self.done += self.current
        self.current = []
        self.done = self.done[-8:]  # expect: history-truncated
