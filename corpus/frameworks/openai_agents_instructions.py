"""Instructions are computed for each run of a session."""

import sys
import time

from agents import Agent, ModelSettings, Runner, SQLiteSession, set_tracing_disabled
from agents.extensions.models.litellm_model import LitellmModel

FAULTY = True
set_tracing_disabled(True)


def instructions(context, agent):
    return f"It is {time.time()}." if FAULTY else "Be brief."  # expect: system-volatile


model, settings = LitellmModel("anthropic/claude-fable-5-1"), ModelSettings(reasoning={"effort": "low"})
agent = Agent(name="desk", instructions=instructions, model=model, model_settings=settings)
session = SQLiteSession("one")
for line in sys.stdin:
    Runner.run_sync(agent, line, session=session)
