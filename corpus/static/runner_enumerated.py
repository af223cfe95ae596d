"""The runner's history is cut from inside a counted loop."""

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def research(question, tools):
    runner = client.beta.messages.tool_runner(
        model=MODEL, max_tokens=2048, tools=tools, thread=False, messages=[{"role": "user", "content": question}]
    )
    for turn, message in enumerate(runner):
        print(turn, message.stop_reason)
        runner.set_messages_params(lambda old: {**old, "messages": old["messages"][-6:]})  # expect: history-truncated
