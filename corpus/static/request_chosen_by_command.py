"""A command switches between two requests on one history."""

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def turn(history, question, **options):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=history, **options)
    history.append({"role": "assistant", "content": reply.content})
    return reply


history = []
web = False
while True:
    question = input()
    if question == "/web":
        web = not web
        continue
    if web:
        turn(history, question, tools=[{"name": "w"}])
    else:
        turn(history, question)  # expect: tools-changed
