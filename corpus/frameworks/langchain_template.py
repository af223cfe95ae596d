"""A prompt template is given the question as well as the history."""

import sys

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder

FAULTY = True
llm = ChatAnthropic(model="claude-fable-5-1")
prompt = ChatPromptTemplate.from_messages([("system", "You teach {topic}."), MessagesPlaceholder("turns")])
chain = prompt | llm
turns = []
for line in sys.stdin:
    turns.append(HumanMessage(line))
    given = {"topic": line if FAULTY else "Latin", "turns": turns}  # expect: system-volatile
    turns.append(chain.invoke(given))
