from dataclasses import dataclass

import anthropic


@dataclass
class Reply:
    text: str
    calls: list
    blocks: list

    def as_turn(self):
        return {"role": "assistant", "content": self.blocks}


class Claude:
    def __init__(self):
        self.client = anthropic.Anthropic()

    def complete(self, system, messages, tools=None):
        request = {"model": "claude-fable-5-1", "max_tokens": 2048, "system": system, "messages": messages}
        if tools:
            request["tools"] = tools
        blocks = self.client.messages.create(**request).content
        text = "".join(block.text for block in blocks if block.type == "text")
        return Reply(text, [block.id for block in blocks if block.type == "tool_use"], blocks)
