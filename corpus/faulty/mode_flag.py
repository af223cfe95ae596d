"""A flag picks the prompt, and goes both ways."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
OPEN = "You may edit files."
LOCKED = "You may only read files."


class Session:
    def __init__(self):
        self.history = []

    def ask(self, text):
        self.history.append({"role": "user", "content": text})
        system = LOCKED if "readonly" in text else OPEN  # expect: system-reassigned
        reply = client.messages.create(model=MODEL, max_tokens=2048, system=system, messages=self.history)
        self.history.append({"role": "assistant", "content": reply.content})
        print(reply.content[-1].text)


session = Session()
for line in sys.stdin:
    session.ask(line.strip())
