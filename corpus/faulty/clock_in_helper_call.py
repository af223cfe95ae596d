"""A helper gives the sentence with the time."""

import sys
from datetime import datetime

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"
BASE = "You are a travel agent."


def now_line():
    return f"It is {datetime.now():%H:%M:%S.%f}."  # expect: system-volatile


def main():
    history = []
    for line in sys.stdin:
        history.append({"role": "user", "content": line.strip()})
        reply = client.messages.create(model=MODEL, max_tokens=2048, system=BASE + "\n" + now_line(), messages=history)
        history.append({"role": "assistant", "content": reply.content})
        print(reply.content[-1].text)


main()
