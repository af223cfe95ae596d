"""A clock spliced in with `%`, and a handler that forgets the unanswered question."""

import sys
import time

import anthropic

MODEL = "claude-fable-5-1"
client = anthropic.Anthropic()
history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    system = "You log deliveries. The time is %s. Answer briefly." % time.time()  # noqa: UP031  # expect: system-volatile
    try:
        reply = client.messages.create(model=MODEL, max_tokens=2048, system=system, messages=history)
    except anthropic.APIStatusError:
        history.pop()
        continue
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
