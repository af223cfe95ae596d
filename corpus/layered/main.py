"""A reply is parsed into a record that keeps one thinking block, and a last call leaves out the tools."""

import sys

from provider import Provider

TOOLS = [{"name": "find", "description": "Find a part.", "input_schema": {"type": "object"}}]


class Desk:
    def __init__(self):
        self.provider, self.turns = Provider(), []

    def ask(self, question):
        self.turns.append({"role": "user", "content": question})
        reply = self.provider.complete(self.turns, TOOLS)
        self.turns.append(reply.as_turn())
        if reply.calls:
            results = [{"type": "tool_result", "tool_use_id": one["id"], "content": "Two."} for one in reply.calls]
            self.turns.append({"role": "user", "content": results})
            reply = self.provider.complete(self.turns)  # expect: tools-changed
            self.turns.append(reply.as_turn())
        return reply.text


desk = Desk()
for line in sys.stdin:
    print(desk.ask(line.strip()))
