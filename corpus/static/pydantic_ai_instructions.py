from datetime import date

from pydantic_ai import Agent


def keep_recent(messages):
    return messages[-6:]  # expect: history-truncated warning


agent = Agent("anthropic:claude-opus-5-5", history_processors=[keep_recent])


@agent.instructions
def today():
    return f"Today is {date.today()}."  # expect: system-volatile warning


history = []
while True:
    history = agent.run_sync(input(), message_history=history).all_messages()
