"""A decorator cuts the history on its way to any-llm."""

import functools

from any_llm import amessages as call


def windowed(send):
    @functools.wraps(send)
    async def wrapper(turns):
        return await send(turns[-8:])  # expect: history-truncated

    return wrapper


@windowed
async def send(turns):
    return await call(model="claude-fable-5-1", provider="anthropic", messages=turns, max_tokens=999)


async def chat(questions):
    turns = []
    for question in questions:
        turns.append({"role": "user", "content": question})
        reply = await send(turns)
        turns.append({"role": "assistant", "content": reply.content})
