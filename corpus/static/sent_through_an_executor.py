"""The function with the request is handed to an executor from outside."""

import anthropic
from workflows import executor

client = anthropic.Anthropic()
turns = []


def send(payload):
    return client.messages.create(**payload)


def ask(question):
    turns.append({"role": "user", "content": question})
    payload = {"model": "claude-fable-5-1", "max_tokens": 999, "messages": turns[-8:]}  # expect: history-truncated
    reply = executor.execute(send, payload)
    turns.append({"role": "assistant", "content": reply.content})
