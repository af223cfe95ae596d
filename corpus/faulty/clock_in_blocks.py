"""A cached block of instructions, and a second block with the time."""

import sys
from datetime import datetime

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
RULES = {"type": "text", "text": "You plan rotas.", "cache_control": {"type": "ephemeral"}}


def send(history):
    return client.messages.create(
        model=MODEL,
        max_tokens=2048,
        system=[RULES, {"type": "text", "text": f"Clock: {datetime.now()}"}],  # expect: system-volatile
        messages=history,
    )


turns = []
for line in sys.stdin:
    turns.append({"role": "user", "content": line.strip()})
    reply = send(turns)
    turns.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
