"""Tells whether an HTTP request is one to Claude, or may be."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

ANSWERED = re.compile(
    r"/messages(/count_tokens|/batches)?$|/chat/completions$|/(invoke|converse)[a-z-]*$"
    r"|/publishers/anthropic/.*[rR]awPredict$"
)
MODEL_APIS = re.compile(r"/v1/messages\b|/(completions|complete|responses)$")
HOST = re.compile(r"(^|\.)anthropic\.com\.?$", re.I)
CLAUDE = re.compile(r"claude|anthropic|opus|sonnet|haiku|fable|mythos", re.I)
OTHER_VENDOR = re.compile(r"gpt|\bo[134]\b|gemini|gemma|llama|mi[sx]tral|deepseek|qwen|grok|glm-|kimi|command-", re.I)
PROMPT_FIELDS = frozenset({"messages", "input", "prompt", "contents"})


class Outgoing(NamedTuple):
    method: str
    host: str
    path: str
    headers: dict[str, str]
    body: bytes | None
    """None if the body cannot be decoded, or cannot be read without consuming the client's stream."""

    @property
    def fields(self) -> dict[str, Any]:
        try:
            parsed = json.loads(self.body or b"")
        except (ValueError, RecursionError):
            return {}
        return parsed if isinstance(parsed, dict) else {}


def outgoing(method: str, url: str, headers: Mapping[Any, Any], body: Any) -> Outgoing:
    named = {_text(name).lower(): _text(value) for name, value in headers.items()}
    parts = urlsplit(url)
    return Outgoing(method.upper(), parts.hostname or "", parts.path.rstrip("/"), named, _decoded(body, named))


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _decoded(body: Any, headers: dict[str, str]) -> bytes | None:
    if not isinstance(body, (str, bytes, bytearray, memoryview)):
        return b"" if body is None else None
    data = body.encode(errors="replace") if isinstance(body, str) else bytes(body)
    try:
        return zlib.decompress(data, zlib.MAX_WBITS | 32) if "content-encoding" in headers else data
    except zlib.error:
        return None


def is_claude(request: Outgoing) -> bool:
    """Whether the request is certainly for Claude. The path may not be enough: a program's own service can share it."""
    if request.method != "POST" or not request.body or not ANSWERED.search(request.path):
        return False
    if not request.path.endswith(("/messages", "/chat/completions")):
        return "/v1/messages" in request.path or _names_claude_in_path(request.path)
    fields = request.fields
    is_own_path = request.path.endswith("/v1/messages") and "model" in fields
    return "messages" in fields and (is_own_path or bool(CLAUDE.search(str(fields.get("model")))))


def may_be_claude(request: Outgoing) -> bool:
    """Whether the request may be for Claude. Errs toward yes: a gateway can give Claude any path or model name."""
    headers = request.headers
    is_marked = any(name.startswith("anthropic-") for name in headers) or "sk-ant-" in " ".join(headers.values())
    if is_marked or HOST.search(request.host) or is_claude(request) or _names_claude_in_path(request.path):
        return True
    if request.path == "/v1/messages" or request.path.startswith("/anthropic/"):
        return True
    if request.body is None:
        return bool(MODEL_APIS.search(request.path))
    fields = request.fields
    if "model" not in fields or PROMPT_FIELDS.isdisjoint(fields):
        return False
    model = str(fields["model"])
    return bool(CLAUDE.search(model) or (MODEL_APIS.search(request.path) and not OTHER_VENDOR.search(model)))


def _names_claude_in_path(path: str) -> bool:
    return "/model" in path and bool(ANSWERED.search(path) and (CLAUDE.search(path) or "inference-profile" in path))
