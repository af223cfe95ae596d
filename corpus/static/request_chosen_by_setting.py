"""An object makes one of two requests for all its life."""

import anthropic

client = anthropic.Anthropic()
M = "claude-fable-5-1"


class Chat:
    def __init__(self, system=None, tools=None):
        self.system = system
        self.tools = tools
        self.h = []

    def ask(self, q):
        self.h.append({"role": "user", "content": q})
        if self.system:
            r = client.messages.create(model=M, max_tokens=9, system=self.system, messages=self.h)
        else:
            r = client.messages.create(model=M, max_tokens=9, messages=self.h)
        self.h.append({"role": "assistant", "content": r.content})
