"""A tool loop reaches Claude through a gateway, with a client that drops its thinking."""

import sys

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

FAULTY = True
GATEWAY = {"model": "claude-fable-5-1", "base_url": "http://127.0.0.1:9", "api_key": "dummy"}


def weather(city: str) -> str:
    """Give the weather in a city."""
    return "Rain all day. " * 50


llm = ChatOpenAI(**GATEWAY) if FAULTY else ChatAnthropic(**GATEWAY)  # expect: thinking-dropped warning
agent = create_agent(llm, [weather], checkpointer=InMemorySaver())
for line in sys.stdin:
    agent.invoke({"messages": [("user", line)]}, {"configurable": {"thread_id": "one"}})
