"""LangChain clears old tool results."""

import sys

from langchain.agents import create_agent
from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware
from langgraph.checkpoint.memory import InMemorySaver

FAULTY = True
MODEL = "anthropic:claude-fable-5-1"


def weather(city: str) -> str:
    """Give the weather in a city."""
    return "Rain all day. " * 50


step = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=100, keep=1)])  # expect: history-rewritten
agent = create_agent(MODEL, [weather], middleware=[step] if FAULTY else [], checkpointer=InMemorySaver())
for line in sys.stdin:
    agent.invoke({"messages": [("user", line)]}, {"configurable": {"thread_id": "one"}})
