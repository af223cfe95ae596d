"""Each question has a history of its own, and reads the clock once."""

import sys
import time

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()


def solve(question):
    system = f"Started at {time.time()}."
    history = [{"role": "user", "content": question}]
    for _ in range(2):
        reply = client.messages.create(model=MODEL, max_tokens=2048, system=system, messages=history)
        history.append({"role": "assistant", "content": reply.content})
        history.append({"role": "user", "content": "Check that."})
    print(reply.content[-1].text)


for line in sys.stdin:
    solve(line.strip())
