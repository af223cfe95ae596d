"""Reads HAR files and VCR cassettes as captures. A request is numbered by its place among all the entries."""

import base64
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from typing import Any

import yaml

from prefixlint.analyzer.contract.wire import Json
from prefixlint.audit import traffic
from prefixlint.audit.capture import BadLine
from prefixlint.settings import UsageError

JSON_OPENING = rb'\{\s*("version": *1,\s*)?"(log": *\{|interactions")'
YAML_OPENING = rb"(#.*\s+)*(---\s+)?(interactions|version):"
OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*(%s|%s)" % (JSON_OPENING, YAML_OPENING))
MAX_BYTES = 200_000_000


def entries(name: str, data: bytes) -> Iterator[tuple[int, bytes | BadLine]]:
    if len(data) > MAX_BYTES:
        raise UsageError(f"{name} is past the limit of {MAX_BYTES // 1_000_000} MB for a HAR file or a cassette")
    try:
        text = data.decode("utf-8-sig")
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        document = json.loads(text) if text.lstrip().startswith("{") else yaml.load(text, loader)
        convert, found = (_har, document["log"]["entries"]) if "log" in document else (_vcr, document["interactions"])
    except (ValueError, yaml.YAMLError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(f"{name} is not a whole HAR file or VCR cassette: {error}") from error
    for number, entry in enumerate(found or (), 1):
        try:
            if entry["request"]["method"] == "POST" and (record := convert(entry["request"], entry["response"])):
                yield number, json.dumps(record).encode()
        except BadLine as error:
            yield number, error
        except (ValueError, KeyError, TypeError, AttributeError, EOFError, OSError, zlib.error) as error:
            yield number, BadLine(f"not a readable request ({type(error).__name__}: {error})")


def _har(request: Json, response: Json) -> Json | None:
    betas = [one["value"] for one in request.get("headers", ()) if one["name"].lower() == "anthropic-beta"]
    content = response.get("content") or {}
    answer = base64.b64decode(content["text"]) if content.get("encoding") == "base64" else content.get("text", "")
    return traffic.record(request["url"], request.get("postData", {}).get("text", ""), ",".join(betas), answer)


def _vcr(request: Json, response: Json) -> Json | None:
    betas = [one for name, values in request["headers"].items() if name.lower() == "anthropic-beta" for one in values]
    answer = _body(response["body"] if "body" in response else response.get("content"))
    return traffic.record(request["uri"], _body(request["body"]), ",".join(betas), answer)


def _body(stored: Any) -> bytes | str:
    """vcrpy keeps a body as it came over the wire."""
    data: Any = (stored["string"] if isinstance(stored, dict) else stored) or ""
    return gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
