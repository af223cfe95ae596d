"""Without a reasoning setting no thinking is replayed, so changing instructions are harmless."""

import sys
import time

from agents import Agent, Runner, SQLiteSession, set_tracing_disabled
from agents.extensions.models.litellm_model import LitellmModel

FAULTY = True
set_tracing_disabled(True)


def instructions(context, agent):
    return f"It is {time.time()}." if FAULTY else "Be brief."  # expect: system-volatile note


agent = Agent(name="desk", instructions=instructions, model=LitellmModel("anthropic/claude-fable-5-1"))
session = SQLiteSession("one")
for line in sys.stdin:
    Runner.run_sync(agent, line, session=session)
