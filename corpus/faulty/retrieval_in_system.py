"""Passages found for the question are added to the prompt."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()


def passages(question):
    return f"Handbook entry on {question}"


history = []
for line in sys.stdin:
    question = line.strip()
    history.append({"role": "user", "content": question})
    system = "You answer from the handbook."
    system += "\n\n" + passages(question)  # expect: system-volatile
    reply = client.messages.create(model=MODEL, max_tokens=2048, system=system, messages=history)
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
