"""Recognises the guard in a project. The analysis looks through it, so that the same edits are found behind it."""

import re

from prefixlint.analyzer.frontend.source.files import GUARD
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index.names import import_of

MODULE = GUARD
FOR_CLIENT, FOR_PROCESS = "guard", "guard_process"
HEADER = re.compile(rb"prefixlint guard, version (\d+)")


def version_of(path: str, data: bytes) -> int:
    """0 if the file is no copy of the guard."""
    match = HEADER.search(data, 0, 500) if path.endswith(f"/{MODULE}.py") else None
    return int(match[1]) if match else 0


def means(qualified_name: str, function: str) -> bool:
    return qualified_name.split(".")[-2:] == [MODULE, function]


def wraps_client(call: Node) -> bool:
    """Whether it is `guard(client)`."""
    if len(call.kids) != 2 or not call.source.places(MODULE):
        return False
    is_member = call.callee.kind == "attr"
    origin = import_of(call.callee.owner.text if is_member else call.callee.text, call.root) or ()
    return means(".".join(filter(None, [*origin, call.callee.text * is_member])), FOR_CLIENT)
