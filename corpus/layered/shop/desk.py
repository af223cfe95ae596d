from datetime import datetime

TOOLS = [{"name": "find", "description": "Find a part.", "input_schema": {"type": "object"}}]


class Desk:
    def __init__(self, provider):
        self.provider, self.turns = provider, []

    def prompt(self):
        return f"You sell bicycle parts. It is {datetime.now()}."  # expect: system-volatile

    def ask(self, question):
        self.turns.append({"role": "user", "content": question})
        reply = self.provider.complete(self.prompt(), self.turns, TOOLS)
        self.turns.append(reply.as_turn())
        if reply.calls:
            results = [{"type": "tool_result", "tool_use_id": call, "content": "Two."} for call in reply.calls]
            self.turns.append({"role": "user", "content": results})
            reply = self.provider.complete(self.prompt(), self.turns)  # expect: tools-changed
            self.turns.append(reply.as_turn())
        return reply.text
