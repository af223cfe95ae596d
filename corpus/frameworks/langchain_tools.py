"""The tools are bound anew for each question."""

import sys

from langchain_anthropic import ChatAnthropic

FAULTY = True
llm = ChatAnthropic(model="claude-fable-5-1")
READ = {"name": "read", "description": "Read a page.", "input_schema": {"type": "object"}}
EDIT = {"name": "edit", "description": "Edit a page.", "input_schema": {"type": "object"}}
turns = []
for line in sys.stdin:
    turns.append(("human", line))
    tools = [READ] if FAULTY and "login" not in line else [READ, EDIT]  # expect: tools-changed
    turns.append(llm.bind_tools(tools=tools).invoke(turns))
