from functools import cached_property

from main import Turn


class Claude:
    @cached_property
    def client(self):
        import anthropic

        return anthropic.Anthropic()

    def complete(self, turns: list[Turn]) -> Turn:
        messages = [{"role": turn.role, "content": turn.content} for turn in turns]
        reply = self.client.messages.create(model="claude-fable-5-1", max_tokens=999, messages=messages)
        return Turn("assistant", reply.content)
