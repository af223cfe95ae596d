"""A flag adds to a prompt that is a class attribute."""

import sys

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


class Tutor:
    BASE = "You are a tutor."

    def __init__(self):
        self.history = []

    def ask(self, question):
        self.history.append({"role": "user", "content": question})
        system = self.BASE
        if "login" in question:
            system += " Give hints only."  # expect: system-reassigned
        reply = client.messages.create(model=MODEL, max_tokens=2048, system=system, messages=self.history)
        self.history.append({"role": "assistant", "content": reply.content})
        return reply.content[-1].text


tutor = Tutor()
for line in sys.stdin:
    print(tutor.ask(line.strip()))
