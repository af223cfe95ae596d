"""A middleware puts the length of the history into the prompt."""

import sys

from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langgraph.checkpoint.memory import InMemorySaver

FAULTY = True


@dynamic_prompt
def paced(request):
    return f"Be brief. This is message {len(request.messages)}." if FAULTY else "Be brief."  # expect: system-volatile


agent = create_agent("anthropic:claude-fable-5-1", middleware=[paced], checkpointer=InMemorySaver())
for line in sys.stdin:
    agent.invoke({"messages": [("user", line)]}, {"configurable": {"thread_id": "one"}})
