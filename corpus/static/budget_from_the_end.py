"""Messages are taken from the end until a budget is spent."""

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"
history = []


def within_budget(messages):
    kept, used = [], 0
    for message in reversed(messages):
        used += len(str(message["content"]))
        if used > 40_000:  # expect: history-truncated
            break
        kept.insert(0, message)
    return kept


def chat(question):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=2048, messages=within_budget(history))
    history.append({"role": "assistant", "content": reply.content})
