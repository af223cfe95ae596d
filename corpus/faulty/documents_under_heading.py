"""Retrieved text follows a heading, and no sentence is without it."""

import sys

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def search(question):
    return "Notes on " + question


def main():
    history = []
    for line in sys.stdin:
        history.append({"role": "user", "content": line.strip()})
        system = f"Answer from these documents:\n{search(line)}"  # expect: system-volatile
        reply = client.messages.create(model=MODEL, max_tokens=2048, system=system, messages=history)
        history.append({"role": "assistant", "content": reply.content})
        print(reply.content[-1].text)


main()
