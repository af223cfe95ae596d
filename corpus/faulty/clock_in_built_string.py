"""A builder adds to the prompt step by step."""

import sys
from datetime import datetime

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def build_system():
    prompt = "You are a travel agent."
    prompt += f"\nIt is {datetime.now():%H:%M:%S.%f}."  # expect: system-volatile
    prompt += "\nBe brief."
    return prompt


def main():
    history = []
    for line in sys.stdin:
        history.append({"role": "user", "content": line.strip()})
        reply = client.messages.create(model=MODEL, max_tokens=2048, system=build_system(), messages=history)
        history.append({"role": "assistant", "content": reply.content})
        print(reply.content[-1].text)


main()
