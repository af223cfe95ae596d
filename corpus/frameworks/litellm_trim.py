"""LiteLLM trims the history of a streamed conversation."""

import sys

import litellm
from litellm.utils import trim_messages

FAULTY = True
turns = []
for line in sys.stdin:
    turns.append({"role": "user", "content": line})
    sent = trim_messages(turns, max_tokens=45) if FAULTY else turns  # expect: history-truncated
    chunks = list(litellm.completion(model="anthropic/claude-fable-5-1", messages=sent, stream=True))
    turns.append(litellm.stream_chunk_builder(chunks).choices[0].message.model_dump())
