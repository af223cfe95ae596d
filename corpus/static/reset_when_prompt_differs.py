"""The history lives only as long as the prompt stays the same."""

from datetime import date

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def turn(history, question, **options):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=history, **options)
    history.append({"role": "assistant", "content": reply.content})
    return reply


history = []
last = None
while True:
    system = f"Today is {date.today()}"
    if system != last:
        history = []
        last = system
    turn(history, input(), system=system)
