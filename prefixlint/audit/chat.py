"""Converts between the chat completions format and the Messages API, as a gateway to Claude would."""

import json
from collections.abc import Iterable, Iterator
from itertools import takewhile

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.contract.wire import Json, blocks

INSTRUCTING = ("system", "developer")


def request(body: Json) -> Json:
    leading = list(takewhile(lambda message: message["role"] in INSTRUCTING, body["messages"]))
    messages: list[Json] = []
    for turn in map(_turn, body["messages"][len(leading) :]):
        if messages and messages[-1]["role"] == turn["role"] == "user" and "tool_use_id" in str(turn["content"][:1]):
            turn["content"] = messages.pop()["content"] + turn["content"]
        messages.append(turn)
    tools = [tool.get("function", tool) for tool in body.get("tools") or ()]
    return {
        **{key: body[key] for key in ("model", "stream", "thinking", "cache_control") if key in body},
        "system": [block for message in leading for block in _parts(message)],
        "tools": [{**tool, "input_schema": tool.get("parameters", {})} for tool in tools],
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
        {"type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": _input(call["function"])}
        for call in message.get("tool_calls") or ()
    ]
    return {"role": "assistant", "content": [*_thinking(message), *_parts(message), *calls]}


def _input(function: Json) -> object:
    try:
        return json.loads(function.get("arguments") or "{}")
    except ValueError:
        return function["arguments"]


def _thinking(message: Json) -> list[Json]:
    """The message's thinking, from `thinking_blocks` (LiteLLM's proxy) or `reasoning_details` (OpenRouter)."""
    return message.get("thinking_blocks") or [
        {"type": "redacted_thinking", "data": detail["data"]}
        if "data" in detail
        else {"type": "thinking", "thinking": detail.get("text") or "", "signature": detail["signature"]}
        for detail in message.get("reasoning_details") or ()
        if detail.get("signature") or detail.get("data")
    ]


def response(completion: Json) -> Json:
    return (
        _turn({**completion["choices"][0]["message"], "role": "assistant"}) if "choices" in completion else completion
    )


def joined(chunks: Iterable[Json]) -> Json:
    """The reply of a stream that came in a single delta, or else `{}`: each gateway splits thinking differently."""
    deltas = [choice["delta"] for chunk in chunks for choice in chunk.get("choices", ()) if choice.get("delta")]
    return response({"choices": [{"message": deltas[0]}]}) if len(deltas) == 1 else {}


def completion(message: Json) -> Json:
    thinking = [block for block in message["content"] if block["type"] in THINKING]
    calls = [
        {
            "index": 0,
            "id": block["id"],
            "type": "function",
            "function": {"name": block["name"], "arguments": json.dumps(block["input"])},
        }
        for block in message["content"]
        if block["type"] == "tool_use"
    ]
    said = {
        "role": "assistant",
        "content": "".join(block.get("text", "") for block in message["content"]),
        "thinking_blocks": thinking,
        "reasoning_details": [
            {"type": "reasoning.text", "text": block["thinking"], "signature": block["signature"]} for block in thinking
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
