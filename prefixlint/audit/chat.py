"""Chat completions for Claude, in the Messages API's terms, as a gateway would pass them on."""

import json
from collections.abc import Iterable, Iterator
from itertools import takewhile

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.contract.wire import Json, blocks

INSTRUCTING = ("system", "developer")


def request(body: Json) -> Json:
    leading = list(takewhile(lambda one: one["role"] in INSTRUCTING, body["messages"]))
    messages: list[Json] = []
    for one in map(_turn, body["messages"][len(leading) :]):
        if messages and messages[-1]["role"] == one["role"] == "user" and "tool_use_id" in str(one["content"][:1]):
            one["content"] = messages.pop()["content"] + one["content"]
        messages.append(one)
    tools = [one.get("function", one) for one in body.get("tools") or ()]
    return {
        **{key: body[key] for key in ("model", "stream", "thinking", "cache_control") if key in body},
        "system": [block for one in leading for block in _parts(one)],
        "tools": [{**one, "input_schema": one.get("parameters", {})} for one in tools],
        "tool_choice": {"type": "none" if body.get("tool_choice") == "none" else "auto"},
        "messages": messages,
    }


def _parts(message: Json) -> list[Json]:
    return message["content"] if isinstance(message.get("content"), list) else blocks(message.get("content"))


def _turn(message: Json) -> Json:
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": _parts(message)}
        return {"role": "user", "content": [result]}
    if message["role"] != "assistant":
        return {"role": "user", "content": _parts(message)}
    calls = [
        {"type": "tool_use", "id": one["id"], "name": one["function"]["name"], "input": _input(one["function"])}
        for one in message.get("tool_calls") or ()
    ]
    return {"role": "assistant", "content": [*_thinking(message), *_parts(message), *calls]}


def _input(function: Json) -> object:
    try:
        return json.loads(function.get("arguments") or "{}")
    except ValueError:
        return function["arguments"]


def _thinking(message: Json) -> list[Json]:
    """LiteLLM's proxy has `thinking_blocks`, and OpenRouter `reasoning_details`."""
    return message.get("thinking_blocks") or [
        {"type": "redacted_thinking", "data": one["data"]}
        if "data" in one
        else {"type": "thinking", "thinking": one.get("text") or "", "signature": one["signature"]}
        for one in message.get("reasoning_details") or ()
        if one.get("signature") or one.get("data")
    ]


def response(completion: Json) -> Json:
    return (
        _turn({**completion["choices"][0]["message"], "role": "assistant"}) if "choices" in completion else completion
    )


def joined(chunks: Iterable[Json]) -> Json:
    """Gateways split thinking in ways of their own, so only a reply that came in one piece is kept."""
    deltas = [choice["delta"] for chunk in chunks for choice in chunk.get("choices", ()) if choice.get("delta")]
    return response({"choices": [{"message": deltas[0]}]}) if len(deltas) == 1 else {}


def completion(message: Json) -> Json:
    thinking = [one for one in message["content"] if one["type"] in THINKING]
    calls = [
        {
            "index": 0,
            "id": one["id"],
            "type": "function",
            "function": {"name": one["name"], "arguments": json.dumps(one["input"])},
        }
        for one in message["content"]
        if one["type"] == "tool_use"
    ]
    said = {
        "role": "assistant",
        "content": "".join(one.get("text", "") for one in message["content"]),
        "thinking_blocks": thinking,
        "reasoning_details": [
            {"type": "reasoning.text", "text": one["thinking"], "signature": one["signature"]} for one in thinking
        ],
        **({"tool_calls": calls} if calls else {}),
    }
    asked, answered = message["usage"]["input_tokens"], message["usage"]["output_tokens"]
    return {
        "id": message["id"],
        "object": "chat.completion",
        "created": 0,
        "model": message["model"],
        "choices": [{"index": 0, "message": said, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": asked, "completion_tokens": answered, "total_tokens": asked + answered},
    }


def split(message: Json) -> Iterator[Json]:
    whole = {**completion(message), "object": "chat.completion.chunk"}
    choice = whole["choices"][0]
    yield {**whole, "usage": None, "choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]}
    yield {**whole, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
