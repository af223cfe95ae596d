"""The request is a `partial` that another module made."""

from llm import ask

history = []


def chat(question):
    history.append({"role": "user", "content": question})
    reply = ask(messages=history[-10:])  # expect: history-truncated
    history.append({"role": "assistant", "content": reply.content})
