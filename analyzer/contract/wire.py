"""Normalizes a request body to the form in which the API compares prefixes."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

Json = dict[str, Any]
OPAQUE = frozenset({"input", "input_schema"})
"""The keys that hold the user's own data, in which a null or a key named `cache_control` is significant."""
SIGNING = re.compile(r"x-(amz|goog)-.*|.*(sig|signature|token|expires|key-?(pair-)?id)|policy|s[eptvr]|sk\w+", re.I)
"""The query parameters with which S3, Cloud Storage, Azure and CDNs sign a link."""


def plain(value: Any, is_opaque: bool = False) -> Any:
    """Returns the value without the differences that the API ignores: cache markers, nulls, and `1.0` against `1`."""
    if isinstance(value, dict):
        kept = (item for item in value.items() if is_opaque or (item[1] is not None and item[0] != "cache_control"))
        return {key: plain(item, is_opaque or key in OPAQUE) for key, item in kept}
    if isinstance(value, list):
        return [plain(item, is_opaque) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def blocks(content: Any) -> list[Json]:
    """Returns a message's content as normalized blocks.

    A string becomes one text block. Text is stripped; empty text and compaction blocks with null content are dropped.
    """
    found = []
    given: list[Json] = [{"type": "text", "text": content}] if isinstance(content, str) else plain(content or [])
    for block in given:
        if block["type"] == "text":
            block = {**block, "text": block["text"].strip()}
        elif block["type"] == "tool_result" and "content" in block:
            block = {**block, "content": blocks(block["content"])}
        elif block["type"] == "compaction" and "content" not in block:
            continue
        elif isinstance(block.get("source"), dict) and block["source"].get("type") == "url":
            # The prefix includes the bytes, not the URL, so signing a link again is not an edit.
            block = {**block, "source": {**block["source"], "url": _unsigned(block["source"]["url"])}}
        found += [block] if block.get("text") != "" else []
    return found


def malformed(body: Json) -> str | None:
    """Returns what is wrong with the shape of `messages`, if anything.

    A system message without content, such as one that only sets effort, is given empty content in place.
    """
    for at, message in enumerate(body["messages"]):
        if not isinstance(message, dict) or "role" not in message:
            return f"messages.{at}: a message must be an object with a `role`"
        content = message.setdefault("content", []) if message["role"] == "system" else message.get("content")
        for position, block in enumerate(content if isinstance(content, list) else ()):
            if not isinstance(block, dict) or "type" not in block:
                hint = "; this is a string, as `default=str` makes of the SDK's blocks" * isinstance(block, str)
                return f"messages.{at}.content.{position}: a block must be an object with a `type`{hint}"
    return None


def _unsigned(url: str) -> str:
    parts = urlsplit(url)
    kept = [pair for pair in parse_qsl(parts.query) if not SIGNING.fullmatch(pair[0])]
    return parts._replace(query=urlencode(kept)).geturl()


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def binding(body: Json) -> str:
    return str(((body.get("thinking") or {}).get("block_binding") or {}).get("prefix_mismatch_behavior", ""))


def tool_key(tool: Json) -> str:
    """The key that identifies a tool: its name or, for a nameless toolset, its server or type."""
    return str(tool.get("name") or tool.get("mcp_server_name") or tool.get("type"))


def bound_tools(body: Json) -> list[Json]:
    """The tools that are part of the prefix. A deferred tool joins it only once a message refers to it."""
    tools = plain(body.get("tools") or [])
    named = set(references(list(all_blocks(body)))) if any(tool.get("defer_loading") for tool in tools) else ()
    return [tool for tool in tools if not tool.get("defer_loading") or tool_key(tool) in named]


def references(value: Any) -> Iterator[str]:
    """The tools that a `tool_addition` or the result of a tool search names."""
    if isinstance(value, list):
        yield from (name for item in value for name in references(item))
    elif isinstance(value, dict) and str(value.get("type")).endswith("_reference"):
        yield value.get("tool_name") or tool_key(value)
    elif isinstance(value, dict) and value.get("type") != "tool_removal":
        yield from references([item for key, item in value.items() if key not in OPAQUE])


def all_blocks(body: Json) -> Iterator[Json]:
    for message in body["messages"]:
        yield from message["content"] if isinstance(message["content"], list) else ()
