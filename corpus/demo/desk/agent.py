import anthropic

from .prompts import system_prompt
from .transcript import Transcript

FIND_ORDER = {"name": "find_order", "description": "Look up an order.", "input_schema": {"type": "object"}}
REFUND = {"name": "refund", "description": "Refund an order.", "input_schema": {"type": "object"}}


class Agent:
    def __init__(self):
        self.client = anthropic.Anthropic()
        self.transcript = Transcript()
        self.signed_in = False

    def sign_in(self):
        self.signed_in = True

    def answer(self, question):
        self.transcript.add("user", question)
        self.transcript.trim()
        tools = [FIND_ORDER, REFUND] if self.signed_in else [FIND_ORDER]  # expect: tools-changed
        while True:
            reply = self.client.messages.create(
                model="claude-fable-5-1",
                max_tokens=2048,
                system=system_prompt(),
                tools=tools,
                messages=self.transcript.turns,
            )
            self.transcript.add("assistant", reply.content)
            calls = [block for block in reply.content if block.type == "tool_use"]
            if not calls:
                return reply.content[-1].text
            results = [{"type": "tool_result", "tool_use_id": call.id, "content": "done"} for call in calls]
            self.transcript.add("user", results)
