"""A summary takes the place of all but the last turns, by assignment to a slice."""

import sys

import anthropic

client = anthropic.Anthropic()
history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    reply = client.messages.create(model="claude-fable-5-1", max_tokens=2048, messages=history)
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content[-1].text)
    if len(history) > 6:
        gist = {"role": "user", "content": "So far: " + reply.content[-1].text}
        history[:-2] = [gist]  # expect: history-compacted
