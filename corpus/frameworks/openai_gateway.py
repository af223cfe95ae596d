"""The OpenAI SDK sends a window of the history to Claude."""

import sys

from openai import OpenAI

FAULTY = True
client = OpenAI(base_url="http://127.0.0.1:9/api/v1", api_key="dummy")
turns = []
for line in sys.stdin:
    turns.append({"role": "user", "content": line})
    sent = turns[-3:] if FAULTY else turns  # expect: history-truncated
    done = client.chat.completions.create(model="anthropic/claude-fable-5.1", messages=sent)
    turns.append(done.choices[0].message.model_dump(exclude_none=True))
