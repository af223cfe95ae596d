"""Converts one HTTP exchange to a line of a capture."""

import json
import re
from urllib.parse import unquote, urlsplit

from prefixlint.analyzer.contract.models import CLAUDE
from prefixlint.analyzer.contract.wire import Json
from prefixlint.audit import chat, streams
from prefixlint.audit.capture import BadLine

UNREAD = re.compile(r"(claude|inference-profile).*/converse(-stream)?$|/v1/messages/batches$")
MODEL_IN_PATH = re.compile(r"/models?/(.+)(?:/invoke[a-z-]*|:(?:rawPredict|streamRawPredict))$")


def is_chat(path: str) -> bool:
    return path.endswith("/chat/completions")


def request(path: str, data: bytes | str) -> Json | None:
    """The body in the Messages API's format, or None if the request does not ask Claude for a reply."""
    named = MODEL_IN_PATH.search(path)
    if not (named or is_chat(path) or path.endswith("/messages")) or "count-tokens" in path:
        return None
    try:
        body: Json = json.loads(data)
    except ValueError:
        if path == "/v1/messages":
            raise
        return None
    if not isinstance(body, dict) or "messages" not in body:
        return None
    body |= {"model": unquote(named[1])} if named else {}
    if not CLAUDE.search(str(body.get("model"))) and not (path.endswith("/v1/messages") and "model" in body):
        return None
    return chat.request(body) if is_chat(path) else body


def record(url: str, data: bytes | str, betas: str, answer: bytes | str) -> Json | None:
    path = urlsplit(url).path
    if UNREAD.search(path):
        raise BadLine(f"a request to {path} is not in the Messages API's form, and cannot be audited")
    if (body := request(path, data)) is None:
        return None
    for server in body.get("mcp_servers") or ():
        server.pop("authorization_token", None)
    text = answer if isinstance(answer, str) else answer.decode(errors="replace")
    return {"request": body, "headers": {"anthropic-beta": betas}, "response": _response(path, text)}


def _response(path: str, text: str) -> Json:
    try:
        whole: Json = json.loads(text)
    except ValueError:
        return (chat.joined if is_chat(path) else streams.joined)(streams.read(text))
    if not text.lstrip().startswith("{") or isinstance(whole.get("error"), str):
        return {"error": {"message": text[:200]}}
    if "message" in whole and whole.keys().isdisjoint(("content", "error", "choices")):  # Bedrock's error format.
        return {"error": whole}
    return chat.response(whole) if is_chat(path) else whole
