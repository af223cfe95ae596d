"""A Redis list, newest first, loses its oldest entries."""

import json
import sys

import anthropic
from fakeredis import FakeRedis

FAULTY = True
store = FakeRedis()


def ask(turns):
    reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=999, messages=turns)
    return [block.to_dict() for block in reply.content]


for line in sys.stdin:
    store.lpush("chat", json.dumps({"role": "user", "content": line}))
    turns = [json.loads(one) for one in reversed(store.lrange(name="chat", start=0, end=-1))]
    store.lpush("chat", json.dumps({"role": "assistant", "content": ask(turns)}))
    if FAULTY and store.llen("chat") > 4:
        store.rpop("chat", 2)  # expect: history-truncated
