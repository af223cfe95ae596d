"""The prompt is built once, and returned early from then on."""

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

    def sys(self):
        if self.prompt is not None:
            return self.prompt
        self.prompt = f"{date.today()} hi"
        return self.prompt

    def ask(self, question):
        turn(self.history, question, system=self.sys())
