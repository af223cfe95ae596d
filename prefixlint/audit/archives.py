"""Reads HAR files and VCR cassettes as captures. A request's number is its position among all the file's entries."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from prefixlint.analyzer.contract.wire import Json
from prefixlint.audit import bodies, traffic
from prefixlint.audit.bodies import MAX_BYTES
from prefixlint.audit.capture import BadLine
from prefixlint.check.settings import UsageError

JSON_OPENING = rb'\{\s*("version": *1,\s*)?"(log": *\{|interactions")'
YAML_OPENING = rb"(#.*\s+)*(---\s+)?(interactions|version):"
OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*(%s|%s)" % (JSON_OPENING, YAML_OPENING))


class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """A safe YAML loader that reads vcrpy's `BytesIO` and iterator tags as bytes. No tag executes code."""


def _pieces(loader: Loader, node: yaml.Node) -> bytes:
    fields = loader.construct_mapping(node, deep=True)
    pieces = fields["args"][0] if "args" in fields else fields["state"][:1]
    return b"".join(piece.encode() if isinstance(piece, str) else piece for piece in pieces)


Loader.add_constructor("tag:yaml.org,2002:python/tuple", lambda loader, node: loader.construct_sequence(node, True))
Loader.add_constructor("tag:yaml.org,2002:python/object/new:_io.BytesIO", _pieces)
Loader.add_constructor("tag:yaml.org,2002:python/object/apply:builtins.iter", _pieces)


class HttpMessage(NamedTuple):
    """A request or a response."""

    headers: dict[str, str]
    body: bytes

    @property
    def decoded(self) -> bytes | str:
        data = bodies.decoded(self.body, self.headers.get("content-encoding", ""))
        return bodies.unframed(data) if "amazon.eventstream" in self.headers.get("content-type", "") and data else data


def entries(name: str, data: bytes) -> Iterator[tuple[int, bytes | BadLine]]:
    for number, entry in _in_order(name, data):
        try:
            if entry["request"]["method"] == "POST":
                yield from ((number, line) for line in _lines(entry["request"], entry.get("response") or {}))
        except BadLine as error:
            yield number, error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            yield number, BadLine(f"not a readable request ({type(error).__name__}: {error})")


def _in_order(name: str, data: bytes) -> list[tuple[int, Json]]:
    """The archive's entries with their numbers, sorted by time if every entry has a timestamp."""
    if len(data) > MAX_BYTES:
        raise UsageError(f"{name} is past the limit of {MAX_BYTES // 1_000_000} MB for a HAR file or a cassette")
    try:
        text = data.decode("utf-8-sig")
        document = json.loads(text) if text.lstrip().startswith("{") else yaml.load(text, Loader)
        found = list(
            enumerate((document["log"]["entries"] if "log" in document else document["interactions"]) or (), 1)
        )
    except (ValueError, yaml.YAMLError, LookupError, TypeError, RecursionError) as error:
        raise UsageError(f"{name} is not a whole HAR file or VCR cassette: {error}") from error
    times = {
        at: entry.get("recorded_at") or entry.get("startedDateTime") for at, entry in found if isinstance(entry, dict)
    }
    return (
        sorted(found, key=lambda numbered: str(times[numbered[0]])) if all(times.get(at) for at, _ in found) else found
    )


def _lines(request: Json, response: Json) -> Iterator[bytes | BadLine]:
    """The capture line for one exchange. If its reply is unreadable, the line still comes, followed by a `BadLine`."""
    read = _har if "url" in request else _vcr
    asked, fault = read(request), None
    try:
        answer = read(response).decoded
    except BadLine as error:
        answer, fault = "", BadLine(f"its reply was not read: {error}")
    url, betas = request.get("url") or request["uri"], asked.headers.get("anthropic-beta", "")
    if record := traffic.record(url, asked.decoded, betas, answer):
        if not any(name.startswith("anthropic-") for name in asked.headers):
            del record["headers"]  # Recorders often strip every `anthropic-*` header, so the betas are unknown.
        yield json.dumps(record).encode()
        yield from filter(None, [fault])


def _har(half: Json) -> HttpMessage:
    headers: dict[str, list[str]] = {}
    for header in half.get("headers", ()):
        headers.setdefault(header["name"].lower(), []).append(header["value"])
    content = half.get("postData") or half.get("content") or {}
    text = content.get("text") or ""
    return HttpMessage(
        _joined(headers), base64.b64decode(text) if content.get("encoding") == "base64" else text.encode()
    )


def _vcr(half: Json) -> HttpMessage:
    headers = _joined(half.get("headers") or {})
    if "parsed_body" in half:
        return HttpMessage(headers, _as_json(half["parsed_body"]))
    stored = half["body"] if "body" in half else half.get("content")
    if isinstance(stored, dict) and stored.get("type") == "json":
        return HttpMessage(headers, _as_json(stored["content"]))
    data = (stored.get("string", stored.get("content")) if isinstance(stored, dict) else stored) or b""
    return HttpMessage(headers, data.encode(errors="replace") if isinstance(data, str) else data)


def _as_json(value: Any) -> bytes:
    return json.dumps(value, default=str).encode()


def _joined(headers: dict[str, Any]) -> dict[str, str]:
    return {
        name.lower(): ",".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in headers.items()
    }
