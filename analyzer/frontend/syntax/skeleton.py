"""Finds the holes of a file: the classes, functions and bodies that libcst need not parse until they are used.

Most never are. The standard library's parser, many times quicker, says where they lie and that they are valid.
"""

import ast
from collections.abc import Iterator
from itertools import accumulate

from prefixlint.analyzer.frontend.syntax.node import Hole

LARGE_FILE = 2_000
LONG = 200
"""A shorter piece costs less to parse at once than to ask for later."""
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def holes_of(text: str) -> list[Hole]:
    if len(text) < LARGE_FILE or "\f" in text or "\r" in text.replace("\r\n", ""):
        return []
    try:
        module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []  # It may be newer than this Python, which libcst can tell.
    return list(Skeleton(text).definitions(module.body))


class Skeleton:
    def __init__(self, text: str) -> None:
        self.text, self.lines = text, text.split("\n")
        self.starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    def definitions(self, body: list[ast.stmt]) -> Iterator[Hole]:
        """A function's decorators run when its module does, so of such a function only the body can wait."""
        for one in body:
            if isinstance(one, ast.ClassDef):
                inner = list(self.bodies(one.body))
                yield from self._hole("class", one.name, self._start(one), one, inner) or inner
            elif isinstance(one, FUNCTIONS) and not one.decorator_list:
                yield from self._hole("def", one.name, self._start(one), one, [])
            else:
                yield from self.bodies([one])

    def bodies(self, body: list[ast.stmt]) -> Iterator[Hole]:
        for one in body:
            if isinstance(one, ast.ClassDef):
                yield from self.bodies(one.body)
            elif isinstance(one, FUNCTIONS):
                yield from self._hole("block", "", self._start(one.body[0]), one, [])

    def _start(self, statement: ast.stmt) -> int | None:
        """None unless it opens its line."""
        first = next(iter(getattr(statement, "decorator_list", ())), statement)
        before = self.lines[first.lineno - 1][: first.col_offset]
        if before.strip() != ("" if first is statement else "@"):
            return None
        return self.starts[first.lineno - 1] + len(before) - len(before.lstrip())

    def _hole(self, kind: str, name: str, start: int | None, whole: ast.stmt, inner: list[Hole]) -> list[Hole]:
        line = (whole.end_lineno or 1) - 1
        end = self.starts[line] + len(self.lines[line].encode()[: whole.end_col_offset].decode())
        # Python reads a name in its normal form, and a backslash can join a statement to the line above.
        if start is None or not name.isascii() or self.text[max(start - 200, 0) : start].rstrip().endswith("\\"):
            return []
        return [[kind, name, start, end, inner]] if end - start > LONG and self.text[end - 1] != ";" else []
