"""What picks the prompt picks the history too."""

from collections import defaultdict

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def turn(history, question, **options):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=history, **options)
    history.append({"role": "assistant", "content": reply.content})
    return reply


PERSONAS = {"a": "You are A", "b": "You are B"}
histories = defaultdict(list)
while True:
    who = input("who")
    question = input("question")
    turn(histories[who], question, system=PERSONAS[who])
