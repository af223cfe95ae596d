"""Old messages are skipped by the clock."""

import itertools
import time

import anthropic

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


history = []


def on(question):
    global history
    history = list(itertools.dropwhile(lambda m: time.time() - m["t"] > 600, history))  # expect: history-truncated
    history.append({"role": "user", "content": question, "t": time.time()})
    reply = client.messages.create(
        model=MODEL, max_tokens=1024, messages=[{"role": m["role"], "content": m["content"]} for m in history]
    )
    history.append({"role": "assistant", "content": reply.content, "t": time.time()})
