"""A reminder is appended to a copy of the history."""

import sys

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def main():
    history = []
    for line in sys.stdin:
        history.append({"role": "user", "content": line.strip()})
        outgoing = list(history)
        outgoing.append({"role": "user", "content": "Stay on topic."})  # expect: ephemeral-message
        reply = client.messages.create(model=MODEL, max_tokens=2048, messages=outgoing)
        history.append({"role": "assistant", "content": reply.content})
        print(reply.content[-1].text)


main()
