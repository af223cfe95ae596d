"""Recognises copies and calls of the guard. The analysis ignores the guard, so it finds the same edits with it."""

import re
from collections.abc import Mapping

from prefixlint.analyzer.frontend.source.files import GUARD

MODULE = GUARD
FOR_CLIENT, FOR_PROCESS = "guard", "guard_process"
HEADER = re.compile(rb"prefixlint guard, version (\d+)")


def version_of(path: str, data: bytes) -> int:
    """The version in the header of a copy of the guard, or 0 if the file is not one."""
    match = HEADER.search(data, 0, 500) if path.endswith(f"/{MODULE}.py") else None
    return int(match[1]) if match else 0


def means(qualified_name: str, function: str) -> bool:
    return qualified_name.split(".")[-2:] == [MODULE, function]


def without_guards(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {path: data for path, data in files.items() if not version_of(path, data)}
