import anthropic
from shop import search

runner = anthropic.Anthropic().beta.messages.tool_runner(
    model="claude-fable-5-1", max_tokens=99, tools=[search], messages=[{"role": "user", "content": input()}]
)
for _ in runner:
    runner.set_messages_params(lambda old: {**old, "messages": old["messages"][-6:]})  # expect: history-truncated
