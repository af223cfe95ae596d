"""The kept prompt is thrown away when there is a new fact."""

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
        self.facts = []

    def sys(self):
        if self.prompt is not None:
            return self.prompt
        self.prompt = "hi " + " ".join(self.facts)
        return self.prompt

    def remember(self, f):
        self.facts.append(f)
        self.prompt = None  # expect: system-reassigned

    def ask(self, question):
        turn(self.history, question, system=self.sys())
