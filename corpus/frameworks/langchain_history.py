"""A chain with a message history reads the clock for each question."""

import sys
import time

from langchain_anthropic import ChatAnthropic
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables.history import RunnableWithMessageHistory

FAULTY = True
llm = ChatAnthropic(model="claude-fable-5-1")
prompt = ChatPromptTemplate([("system", "It is {now}."), ("placeholder", "{past}"), ("human", "{question}")])
store = InMemoryChatMessageHistory()
chat = RunnableWithMessageHistory(
    prompt | llm, lambda session: store, input_messages_key="question", history_messages_key="past"
)
for line in sys.stdin:
    now = time.time() if FAULTY else "today"  # expect: system-volatile
    chat.invoke({"question": line, "now": now}, {"configurable": {"session_id": "one"}})
