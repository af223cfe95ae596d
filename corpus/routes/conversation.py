"""Four turns with a clock in the prompt, and a tool that is withdrawn. Every other turn is streamed."""

import asyncio
import inspect
import os
from datetime import datetime

MODEL, URL = "claude-fable-5-1", os.environ["ANTHROPIC_BASE_URL"]
TOOLS = [{"name": name, "description": "Works.", "input_schema": {"type": "object"}} for name in ("sell", "find")]


def turns():
    for number in range(4):
        yield f"It is {datetime.now()}.", TOOLS[number > 1 :], number % 2 == 1


def converse(send):
    """`send` takes a request of the Messages API and whether to stream, and gives the reply's blocks as dicts."""

    async def run():
        history, content = [], "Begin."
        for system, tools, streams in turns():
            history.append({"role": "user", "content": content})
            blocks = send(
                {"model": MODEL, "max_tokens": 99, "system": system, "tools": tools, "messages": history}, streams
            )
            blocks = await blocks if inspect.isawaitable(blocks) else blocks
            history.append({"role": "assistant", "content": blocks})
            calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
            content = [{"type": "tool_result", "tool_use_id": call, "content": "Done."} for call in calls] or "Go on."

    asyncio.run(run())
