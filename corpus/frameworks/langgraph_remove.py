"""A node of a graph removes the oldest messages from the checkpoint."""

import sys

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph

FAULTY = True
llm = ChatAnthropic(model="claude-fable-5-1")


def answer(state):
    return {"messages": [llm.invoke(state["messages"])]}


def forget(state):
    old = state["messages"][:-2] if FAULTY else state["messages"]
    return {"messages": [RemoveMessage(id=one.id) for one in old]}  # expect: history-truncated


graph = StateGraph(MessagesState)
graph.add_node(answer)
graph.add_node(forget)
graph.add_edge(START, "answer")
graph.add_conditional_edges("answer", lambda state: "forget" if len(state["messages"]) > 4 else END)
agent = graph.compile(checkpointer=InMemorySaver())
for line in sys.stdin:
    agent.invoke({"messages": [("user", line)]}, {"configurable": {"thread_id": "one"}})
