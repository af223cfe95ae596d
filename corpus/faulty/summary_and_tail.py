"""A recap replaces all but the last exchange."""

import sys

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()


def recap(turns):
    request = [{"role": "user", "content": f"Recap {len(turns)} turns."}]
    return client.messages.create(model="claude-haiku-4-5", max_tokens=256, messages=request).content[-1].text


history = []
for line in sys.stdin:
    if len(history) > 5:
        opening = {"role": "user", "content": recap(history[:-2])}
        history = [opening, *history[-2:]]  # expect: history-compacted
    history.append({"role": "user", "content": line.strip()})
    reply = client.messages.create(model=MODEL, max_tokens=2048, messages=history)
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
