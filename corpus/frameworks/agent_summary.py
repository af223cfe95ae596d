"""LangChain summarizes the history, and keeps its end."""

import sys

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langgraph.checkpoint.memory import InMemorySaver

FAULTY = True
MODEL = "anthropic:claude-fable-5-1"


def weather(city: str) -> str:
    """Give the weather in a city."""
    return "Rain all day. " * 50


step = SummarizationMiddleware(MODEL, trigger=("messages", 8), keep=("messages", 3))  # expect: history-compacted
agent = create_agent(MODEL, [weather], middleware=[step] if FAULTY else [], checkpointer=InMemorySaver())
for line in sys.stdin:
    agent.invoke({"messages": [("user", line)]}, {"configurable": {"thread_id": "one"}})
