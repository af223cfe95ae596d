"""Settings pick the passes that the history goes through; their annotation says which there can be."""

import anthropic

client = anthropic.Anthropic()


class Whole:
    def __call__(self, turns):
        return turns


class Newest:
    def __call__(self, turns):
        return turns[-8:]  # expect: history-truncated


Pass = Whole | Newest


class Agent:
    def __init__(self, passes: list[Pass]):
        self.passes = passes
        self.turns = []

    def ask(self, question):
        self.turns.append({"role": "user", "content": question})
        turns = self.turns
        for one in self.passes:
            turns = one(turns)
        reply = client.messages.create(model="claude-fable-5-1", max_tokens=999, messages=turns)
        self.turns.append({"role": "assistant", "content": reply.content})
