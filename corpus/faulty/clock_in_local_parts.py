"""The parts of the prompt are gathered in a list."""

import sys
from datetime import datetime

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def main():
    history = []
    for line in sys.stdin:
        history.append({"role": "user", "content": line.strip()})
        parts = ["You are a travel agent."]
        parts.append(f"It is {datetime.now():%H:%M:%S.%f}.")  # expect: system-volatile
        reply = client.messages.create(model=MODEL, max_tokens=2048, system="\n".join(parts), messages=history)
        history.append({"role": "assistant", "content": reply.content})
        print(reply.content[-1].text)


main()
