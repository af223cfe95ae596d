from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage, SystemMessage, trim_messages
from shop import refund, search

model = ChatAnthropic(model="claude-sonnet-5-5")
history = [SystemMessage("You help shoppers.")]


def ask(question):
    history.append(HumanMessage(question))
    tools = [search, refund] if "refund" in question else [search]  # expect: tools-changed
    recent = trim_messages(history, max_tokens=2000, token_counter=len)  # expect: history-truncated
    history.append(model.bind_tools(tools).invoke(recent))
