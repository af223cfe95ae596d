"""An instruction provider reads the clock."""

import asyncio
import sys
import time

from google.adk.agents import LlmAgent
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.genai import types

FAULTY = True


def instruction(context):
    return f"It is {time.time()}." if FAULTY else "Be brief."  # expect: system-volatile


async def main():
    agent = LlmAgent(name="desk", model=LiteLlm(model="anthropic/claude-fable-5-1"), instruction=instruction)
    runner = InMemoryRunner(agent, app_name="desk")
    session = await runner.session_service.create_session(app_name="desk", user_id="one")
    for line in sys.stdin:
        question = types.Content(role="user", parts=[types.Part(text=line)])
        async for event in runner.run_async(user_id="one", session_id=session.id, new_message=question):
            print(event.author)


asyncio.run(main())
