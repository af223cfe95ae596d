"""A router picks Claude by an alias, and adds the beta for context editing itself."""

import asyncio
import sys

from litellm import Router

FAULTY = True
DEPLOYED = [{"model_name": "smart", "litellm_params": {"model": "anthropic/claude-fable-5-1"}}]
CLEARING = {"edits": [{"type": "clear_tool_uses_20250919"}]}


async def main():
    router, turns = Router(model_list=DEPLOYED, num_retries=0), []
    for line in sys.stdin:
        turns.append({"role": "user", "content": line})
        sent = turns[-3:] if FAULTY else turns  # expect: history-truncated
        done = await router.acompletion(model="smart", messages=sent, context_management=CLEARING)
        turns.append(done.choices[0].message)


asyncio.run(main())
