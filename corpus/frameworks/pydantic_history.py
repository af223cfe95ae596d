"""A processor keeps the end of the history."""

import sys

from pydantic_ai import Agent
from pydantic_ai.capabilities import ProcessHistory

FAULTY = True


def recent(messages):
    return messages[-3:] if FAULTY else messages  # expect: history-truncated warning


agent = Agent("anthropic:claude-fable-5-1", capabilities=[ProcessHistory(recent)])
past = []
for line in sys.stdin:
    past = agent.run_sync(line, message_history=past).all_messages()
