"""The question and the reply are stored together, once the request has succeeded."""

import sys
import time

import anthropic

client = anthropic.Anthropic(max_retries=0)
history = []

for line in sys.stdin:
    question = {"role": "user", "content": line.strip()}
    try:
        reply = client.messages.create(
            model="claude-fable-5-1",
            max_tokens=1024,
            system=f"You help. The time is {time.time()}.",  # expect: system-volatile
            messages=history + [question],
        )
    except anthropic.APIError:
        continue
    history += [question, {"role": "assistant", "content": reply.content}]
    print(reply.content[-1].text)
