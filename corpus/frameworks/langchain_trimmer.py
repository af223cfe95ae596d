"""A trimmer is a step of a streamed chain."""

import sys

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage, trim_messages

FAULTY = True
llm = ChatAnthropic(model="claude-fable-5-1")
trimmer = trim_messages(max_tokens=3, token_counter=len, start_on="human")  # expect: history-truncated
chain = trimmer | llm if FAULTY else llm
turns = []
for line in sys.stdin:
    turns.append(HumanMessage(line))
    whole = None
    for chunk in chain.stream(turns):
        whole = chunk if whole is None else whole + chunk
    turns.append(whole)
