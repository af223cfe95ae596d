"""A property cuts what it is given."""

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def turn(history, question, **options):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=history, **options)
    history.append({"role": "assistant", "content": reply.content})
    return reply


class Chat:
    def __init__(self):
        self._h = []

    @property
    def history(self):
        return self._h

    @history.setter
    def history(self, v):
        self._h = v[-10:]  # expect: history-truncated

    def ask(self, question):
        history = list(self.history)
        turn(history, question)
        self.history = history
