"""Each change of prompt starts a new conversation."""

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def turn(history, question, **options):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=history, **options)
    history.append({"role": "assistant", "content": reply.content})
    return reply


PERSONAS = {"a": "You are A", "b": "You are B"}
system = PERSONAS["a"]
history = []
while True:
    question = input()
    if question.startswith("/persona"):
        system = PERSONAS[question.split()[1]]
        history.clear()
        continue
    turn(history, question, system=system)
