"""The oldest exchange is popped, on an async client with a beta of its own."""

import asyncio
import sys

from anthropic import AsyncAnthropic

LIMIT = 6


async def main():
    client = AsyncAnthropic(default_headers={"anthropic-beta": "files-api-2025-04-14"})
    history = []
    for line in sys.stdin:
        if len(history) >= LIMIT:
            history.pop(0)  # expect: history-truncated
            history.pop(0)
        history.append({"role": "user", "content": line.strip()})
        reply = await client.messages.create(model="claude-opus-5-5", max_tokens=2048, messages=history)
        history.append({"role": "assistant", "content": reply.content})
        print(reply.content[-1].text)


asyncio.run(main())
