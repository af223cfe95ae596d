"""Finds the holes of a file: the classes, functions and bodies that libcst need not parse until they are used.

Most never are. The standard library's parser, many times quicker, says where they lie and that they are valid.
"""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from prefixlint.analyzer.frontend.source.text import Source
from prefixlint.analyzer.frontend.syntax import ir

LARGE_FILE = 2_000
LONG = 200
"""A shorter piece costs less to parse at once than to ask for later."""
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Hole(NamedTuple):
    kind: type[ir.Lazy]
    name: str
    start: int
    end: int
    inner: "list[Hole]"


def holes_of(source: Source, module: ast.Module) -> list[Hole]:
    text = source.code
    if len(text) < LARGE_FILE or "\f" in text or "\r" in text.replace("\r\n", ""):
        return []
    return list(Skeleton(source).definitions(module.body))


class Skeleton:
    def __init__(self, source: Source) -> None:
        self.source, self.text = source, source.code

    def definitions(self, body: list[ast.stmt]) -> Iterator[Hole]:
        """A function's decorators run when its module does, so of such a function only the body can wait."""
        for one in body:
            if isinstance(one, ast.ClassDef):
                inner = list(self.bodies(one.body))
                yield from self._hole(ir.ClassDef, one.name, self._start(one), one, inner) or inner
            elif isinstance(one, FUNCTIONS) and not one.decorator_list:
                yield from self._hole(ir.FunctionDef, one.name, self._start(one), one, [])
            else:
                yield from self.bodies([one])

    def bodies(self, body: list[ast.stmt]) -> Iterator[Hole]:
        for one in body:
            if isinstance(one, ast.ClassDef):
                yield from self.bodies(one.body)
            elif isinstance(one, FUNCTIONS):
                yield from self._hole(ir.Block, "", self._start(one.body[0]), one, [])

    def _start(self, statement: ast.stmt) -> int | None:
        """None unless it opens its line."""
        first = next(iter(getattr(statement, "decorator_list", ())), statement)
        line_start = self.source.line_starts[first.lineno - 1]
        before = self.text[line_start : self.source.offset(first.lineno, first.col_offset)]
        if before.strip() != ("" if first is statement else "@"):
            return None
        return line_start + len(before) - len(before.lstrip())

    def _hole(
        self, kind: type[ir.Lazy], name: str, start: int | None, whole: ast.stmt, inner: list[Hole]
    ) -> list[Hole]:
        end = self.source.offset(whole.end_lineno or 1, whole.end_col_offset or 0)
        # Python reads a name in its normal form, and a backslash can join a statement to the line above.
        if start is None or not name.isascii() or self.text[max(start - 200, 0) : start].rstrip().endswith("\\"):
            return []
        return [Hole(kind, name, start, end, inner)] if end - start > LONG and self.text[end - 1] != ";" else []
