"""The history is cut as it goes into the cache."""

import anthropic
from django.core.cache import cache

client = anthropic.Anthropic()
MODEL = "claude-fable-5-1"


def turn(history, question, **options):
    history.append({"role": "user", "content": question})
    reply = client.messages.create(model=MODEL, max_tokens=1024, messages=history, **options)
    history.append({"role": "assistant", "content": reply.content})
    return reply


def view(request):
    k = f"history:{request.user.id}"
    history = cache.get(k, [])
    turn(history, request.POST["question"])
    cache.set(k, history[-10:], 600)  # expect: history-truncated
