"""The clock is read for the first question only."""

from datetime import datetime

import anthropic

client = anthropic.Anthropic()
M = "claude-fable-5-1"


class Bot:
    def __init__(self):
        self.system = None
        self.h = []

    def ask(self, q):
        if not self.system:
            self.system = f"Started {datetime.now()}"
        self.h.append({"role": "user", "content": q})
        r = client.messages.create(model=M, max_tokens=9, system=self.system, messages=self.h)
        self.h.append({"role": "assistant", "content": r.content})


b = Bot()
while True:
    q = input()
    if q == "x":
        print(1)
    else:
        b.ask(q)
