import json

import anthropic
import redis

store = redis.Redis()


def ask(user_id, question):
    key = f"chat:{user_id}"
    store.rpush(key, json.dumps({"role": "user", "content": question}))
    turns = [json.loads(row) for row in store.lrange(key, 0, -1)]
    reply = anthropic.Anthropic().messages.create(model="claude-fable-5-1", max_tokens=99, messages=turns)
    store.rpush(key, json.dumps({"role": "assistant", "content": [block.to_dict() for block in reply.content]}))
    store.ltrim(key, -20, -1)  # expect: history-truncated
