"""A setting picks one of two agents for the whole run."""

import os

import anthropic

client = anthropic.Anthropic()
M = "claude-fable-5-1"
T = [{"name": "a", "description": "b", "input_schema": {}}]


class Agent:
    def __init__(self, extra=None):
        self.tools = T + list(extra or [])

    def run(self, history):
        r = client.messages.create(model=M, max_tokens=9, tools=self.tools, messages=history)
        history.append({"role": "assistant", "content": r.content})


agent = Agent([{"name": "c", "description": "d", "input_schema": {}}]) if os.environ.get("X") else Agent()
history = []
while True:
    history.append({"role": "user", "content": input()})
    agent.run(history)
