"""Rows are not a history, even when they are copied."""

import anthropic
from prompts import describe

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def label(row):
    turns = [{"role": "user", "content": describe(row)}]
    return client.messages.create(model=MODEL, max_tokens=50, messages=turns).content[-1].text


async def main(conn):
    rows = await conn.fetch("SELECT id, title, content FROM songs ORDER BY id LIMIT 10")
    for i, row in enumerate([dict(r) for r in rows], 1):
        print(i, label(row))
