import asyncio
from dataclasses import dataclass, field
from functools import partial


@dataclass
class Room:
    client: object
    turns: list = field(default_factory=list)

    async def ask(self, question):
        self.turns.append({"role": "user", "content": question})
        del self.turns[:-8]  # expect: history-truncated warning
        send = partial(self.client.messages.create, model="claude-sonnet-4-5", max_tokens=99)
        reply = await asyncio.to_thread(send, messages=self.turns)
        self.turns.append({"role": "assistant", "content": reply.content})
