"""A builder gathers the parts of the prompt in a list."""

import sys
from datetime import datetime

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def build_system():
    parts = ["You are a travel agent."]
    parts.append(f"It is {datetime.now():%H:%M:%S.%f}.")  # expect: system-volatile
    parts.append("Be brief.")
    return "\n".join(parts)


def main():
    history = []
    for line in sys.stdin:
        history.append({"role": "user", "content": line.strip()})
        reply = client.messages.create(model=MODEL, max_tokens=2048, system=build_system(), messages=history)
        history.append({"role": "assistant", "content": reply.content})
        print(reply.content[-1].text)


main()
