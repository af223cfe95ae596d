"""The catalogue is not the history, so its length is not known to change."""

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


class Shop:
    def __init__(self):
        self.turns = []
        self.catalogue = []

    async def load(self, db):
        rows = await db.fetch("SELECT name FROM products")
        self.catalogue = [dict(row) for row in rows]

    def prompt(self):
        text = "You sell things."
        if self.catalogue:
            text += f" There are {len(self.catalogue)} products."  # expect: system-volatile note
        return text

    async def chat(self, line):
        if not self.catalogue:
            await self.load(self.db)
        self.turns.append({"role": "user", "content": line})
        reply = client.messages.create(model=MODEL, max_tokens=500, system=self.prompt(), messages=self.turns)
        self.turns.append({"role": "assistant", "content": reply.content})
