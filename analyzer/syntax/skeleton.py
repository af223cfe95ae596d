"""Leaves the long function bodies of a large file unparsed until they are needed, which for most is never.

The standard library's parser, many times quicker than libcst, says where they are.
"""

import ast
from collections.abc import Iterator
from itertools import accumulate

from prefixlint.analyzer.syntax.lower import lower
from prefixlint.analyzer.syntax.node import UNREAD, Raw

LARGE_FILE = 12_000
LONG_BODY = 300


def outline(text: str) -> Raw:
    spans = dict(_long_bodies(text))
    pieces, at = [], 0
    for start, end in spans.items():
        pieces += [text[at:start], "(" + " " * (end - start - 2) + ")"]  # Every offset stays as it is.
        at = end
    tree = lower("".join([*pieces, text[at:]]))
    _mark(tree, spans)
    return tree


def _mark(raw: Raw, spans: dict[int, int]) -> None:
    for kid in raw[4:]:
        if kid[0] == "def" and kid[-1][2] in spans:
            kid[-1] = ["block", UNREAD, *kid[-1][2:4]]
        elif kid[0] in ("class", "block"):
            _mark(kid, spans)


def _long_bodies(text: str) -> Iterator[tuple[int, int]]:
    if len(text) < LARGE_FILE or "\f" in text or "\r" in text.replace("\r\n", ""):
        return
    try:
        module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # It may be newer than this Python, which libcst can tell.
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    for function in _functions(module.body):
        first, last = function.body[0], function.body[-1]
        line, end_line = first.lineno - 1, (last.end_lineno or 1) - 1
        if lines[line][: first.col_offset].isspace() and not getattr(first, "decorator_list", None):
            start = starts[line] + first.col_offset
            end = starts[end_line] + len(lines[end_line].encode()[: last.end_col_offset].decode())
            if end - start > LONG_BODY and text[end - 1] != ";":
                yield start, end


def _functions(body: list[ast.stmt]) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    for statement in body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            yield statement
        elif isinstance(statement, ast.ClassDef):
            yield from _functions(statement.body)
