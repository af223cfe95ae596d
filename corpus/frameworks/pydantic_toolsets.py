"""A toolset is given to some runs only."""

import sys

from pydantic_ai import Agent, FunctionToolset

FAULTY = True


def weather(city: str) -> str:
    """Give the weather in a city."""
    return "Rain all day. " * 50


agent, extra = Agent("anthropic:claude-fable-5-1"), FunctionToolset([weather])
past = []
for line in sys.stdin:
    toolsets = [] if FAULTY and "login" not in line else [extra]  # expect: tools-changed warning
    past = agent.run_sync(line, message_history=past, toolsets=toolsets).all_messages()
