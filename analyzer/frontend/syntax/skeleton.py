"""Finds the holes of a file: the classes, functions and bodies that libcst need not parse until they are used.

Most are never used. The standard library's parser, many times quicker, says where they lie and that they are valid.
"""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from prefixlint.analyzer.frontend.source.text import Source
from prefixlint.analyzer.frontend.syntax import ir

LARGE_FILE = 2_000
LONG = 200
"""The length that a hole must exceed. Shorter code is cheaper to parse at once than to defer."""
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
        """Yields the holes in a module. Decorators run on import, so only a decorated function's body is deferred."""
        for statement in body:
            if isinstance(statement, ast.ClassDef):
                inner = list(self.bodies(statement.body))
                yield from self._hole(ir.ClassDef, statement.name, self._start(statement), statement, inner) or inner
            elif isinstance(statement, FUNCTIONS) and not statement.decorator_list:
                yield from self._hole(ir.FunctionDef, statement.name, self._start(statement), statement, [])
            else:
                yield from self.bodies([statement])

    def bodies(self, body: list[ast.stmt]) -> Iterator[Hole]:
        for statement in body:
            if isinstance(statement, ast.ClassDef):
                yield from self.bodies(statement.body)
            elif isinstance(statement, FUNCTIONS):
                yield from self._hole(ir.Block, "", self._start(statement.body[0]), statement, [])

    def _start(self, statement: ast.stmt) -> int | None:
        """The offset of a statement or of its first decorator, or None if other code comes before it on the line."""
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
        # Python normalizes non-ASCII names, and a backslash can join a statement to the line above.
        if start is None or not name.isascii() or self.text[max(start - 200, 0) : start].rstrip().endswith("\\"):
            return []
        return [Hole(kind, name, start, end, inner)] if end - start > LONG and self.text[end - 1] != ";" else []
