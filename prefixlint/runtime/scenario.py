"""Scripted replies for the stand-in, from a file or from a test."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli

from prefixlint.check.settings import UsageError, unknown

ERRORS = {
    400: "invalid_request_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}
KEYS = {"text": str, "tool": str, "input": dict, "input_tokens": int, "error": int, "pause": bool, "compaction": str}
KINDS = {str: "a string", dict: "a table", int: "a whole number", bool: "true or false"}


@dataclass(frozen=True)
class Reply:
    """One scripted reply. The stand-in uses its default for each field that is not set."""

    text: str | None = None
    """The reply's text or, if `error` is set, the error's message."""
    tool: str | None = None
    input: Mapping[str, Any] | None = None
    input_tokens: int | None = None
    error: int | None = None
    pause: bool = False
    compaction: str | None = None
    """The summary in a compaction block that opens the reply."""


def load(path: Path) -> list[Reply]:
    try:
        document = tomli.loads(path.read_text(encoding="utf-8-sig"))
        if document.keys() != {"reply"} or not isinstance(document["reply"], list):
            raise UsageError("a scenario holds `[[reply]]` tables, and nothing else")
        return replies(document["reply"])
    except (UsageError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from error


def replies(tables: Iterable[Mapping[str, Any]]) -> list[Reply]:
    found = []
    for number, table in enumerate(tables, 1):
        if fault := _fault(table):
            raise UsageError(f"reply {number}: {fault}")
        found.append(Reply(**table))
    return found


def _fault(table: object) -> str:
    if not isinstance(table, Mapping):
        return "it must be a table"
    for key, value in table.items():
        if key not in KEYS:
            return unknown("key", key, KEYS)
        if type(value) is not KEYS[key]:
            return f"`{key}` must be {KINDS[KEYS[key]]}"
    if "error" in table and (table["error"] not in ERRORS or table.keys() - {"error", "text"}):
        return f"`error` is one of {', '.join(map(str, ERRORS))}, and takes only `text` beside it"
    if "input" in table and "tool" not in table:
        return "`input` needs `tool`"
    return "a reply cannot both call a `tool` and `pause`" if table.get("pause") and "tool" in table else ""
