"""The prompt is built only while there is none."""

from datetime import date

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
        self.history = []
        self.prompt = None

    def ask(self, question):
        self.prompt = self.prompt or f"{date.today()} hi"
        turn(self.history, question, system=self.prompt)
