"""A capability adds a note to each request, and the history does not keep it."""

import sys
from dataclasses import replace

from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import UserPromptPart

FAULTY = True


class Nudge(AbstractCapability):
    async def before_model_request(self, ctx, request_context):
        *earlier, last = request_context.messages
        noted = replace(last, parts=[*last.parts, UserPromptPart("Be brief.")])  # expect: ephemeral-message warning
        return replace(request_context, messages=[*earlier, noted])


agent = Agent("anthropic:claude-fable-5-1", capabilities=[Nudge()] if FAULTY else [])
past = []
for line in sys.stdin:
    past = agent.run_sync(line, message_history=past).all_messages()
