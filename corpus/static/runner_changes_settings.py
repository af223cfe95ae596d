"""Other parameters than the prefix may change in mid-run; a tool may go only with its beta."""

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def research(question, tools):
    runner = client.beta.messages.tool_runner(
        model=MODEL, max_tokens=2048, tools=tools, messages=[{"role": "user", "content": question}]
    )
    for message in runner:
        if message.stop_reason == "max_tokens":
            runner.set_messages_params(lambda old: {**old, "max_tokens": 8192})


def narrow(question, tools):
    runner = client.beta.messages.tool_runner(  # expect: beta-missing
        model=MODEL, max_tokens=2048, tools=tools, messages=[{"role": "user", "content": question}]
    )
    for message in runner:
        if message.stop_reason == "tool_use":
            runner.remove_tools("search")
