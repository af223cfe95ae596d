"""All but the newest tool result are blanked."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
TOOLS = [{"name": "cat", "description": "Print a file.", "input_schema": {"type": "object"}}]


def prune(history):
    lists = [turn["content"] for turn in history if turn["role"] == "user" and isinstance(turn["content"], list)]
    for results in lists[:-2]:
        for result in results:
            result["content"] = "(old output)"  # expect: history-rewritten


history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    while True:
        prune(history)
        reply = client.messages.create(model=MODEL, max_tokens=2048, tools=TOOLS, messages=history)
        history.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason != "tool_use":
            break
        history.append(
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "a long file"}],
            }
        )
    print(reply.content[-1].text)
