"""A turn counter among the sections of a prompt."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
history = []
turn = 0
for line in sys.stdin:
    if line.strip():
        turn += 1
    history.append({"role": "user", "content": line.strip()})
    system = "\n".join(["You run a quiz.", f"Round {turn}.", "Keep score."])  # expect: system-volatile
    reply = client.messages.create(model=MODEL, max_tokens=2048, system=system, messages=history)
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
