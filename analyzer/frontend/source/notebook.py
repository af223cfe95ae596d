"""A notebook's code cells, read as one module."""

import bisect
import json
import re
from functools import cached_property
from typing import Any

from prefixlint.analyzer.frontend.source.limits import TOKEN
from prefixlint.analyzer.frontend.source.text import Source, Unreadable

SEPARATOR = "\n# prefixlint: next cell\n"
MAGIC_LINE = re.compile(
    r"([ \t]*(?:\w+[ \t]*=[ \t]*)?)"
    r"((?:%[A-Za-z]|![^=\n]|\?|(?:pip3?|conda|uv|cd|ls|cat|env|mkdir|rm)[ \t]+(?!(?:in|is|if|and|or|not)\b)[\w.~/-]+"
    r"(?<!-))(?:.*\\\n)*.*|[\w.]+\?\??$)",
    re.M,
)
"""Matches a line of IPython syntax, including the commands that IPython accepts without their `%`."""
PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun")


class Notebook(Source):
    def __init__(self, path: str, data: bytes) -> None:
        try:
            self.saved = data.decode("utf-8-sig")
            cells = json.loads(self.saved)["cells"]
            self.cells = {n: "".join(cell["source"]) for n, cell in enumerate(cells) if cell["cell_type"] == "code"}
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise Unreadable(f"not a notebook in format 4 ({type(error).__name__}: {error})") from error
        self.mark = data[: len(data) - len(self.saved.encode())]
        super().__init__(path, "".join(text + SEPARATOR for text in self.cells.values()))

    @cached_property
    def _starts(self) -> list[int]:
        starts = [0]
        for text in self.cells.values():
            starts.append(starts[-1] + len(text) + len(SEPARATOR))
        return starts[:-1]

    @cached_property
    def code(self) -> str:
        return "".join(_without_magics(text) + SEPARATOR for text in self.cells.values())

    def cell(self, offset: int) -> int:
        return list(self.cells)[bisect.bisect_right(self._starts, offset) - 1] + 1

    def position(self, offset: int) -> tuple[int, int]:
        line, column = super().position(offset)
        first, _ = super().position(self._starts[bisect.bisect_right(self._starts, offset) - 1])
        return line - first + 1, column

    def encode(self, text: str) -> bytes:
        """Replace the changed `source` values and no other byte."""
        saved = self.saved
        spans = _source_spans(saved)
        for number, new in reversed(list(zip(self.cells, text.split(SEPARATOR), strict=False))):
            if new != self.cells[number]:
                start, end = spans[number]
                saved = saved[:start] + _dump_like(saved[start:end], new) + saved[end:]
        return self.mark + saved.encode()


def _without_magics(cell: str) -> str:
    """Blank IPython syntax, keeping every offset."""
    if cell.lstrip().startswith("%%"):
        if not cell.lstrip().startswith(PYTHON_CELL_MAGICS):
            return re.sub(r"[^\n]", " ", cell)
        cell = cell.replace("%%", "##", 1)
    at = 0
    while at < len(cell):
        if magic := MAGIC_LINE.match(cell, at):
            cell = cell[: magic.start(2)] + "_" + re.sub(r"[^\n]", " ", magic[2][1:]) + cell[magic.end() :]
        at = _next_statement(cell, at)
    return cell


def _next_statement(cell: str, start: int) -> int:
    """Only a line that starts a statement can be a magic: one inside a string or brackets is Python."""
    depth = 0
    for token in TOKEN.finditer(cell, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0:
            return token.end()
    return len(cell)


def _members(text: str, start: int) -> list[tuple[Any, int, int]]:
    """The key (or None), start and end of each value in the JSON object or array at `start`."""
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s,:]*")

    def skip(at: int) -> int:
        match = gap.match(text, at)
        return match.end() if match else at

    members, at = [], skip(start + 1)
    while text[at] not in "]}":
        key = None
        if text[start] == "{":
            key, at = decoder.raw_decode(text, at)
        begin = skip(at)
        _, end = decoder.raw_decode(text, begin)
        members.append((key, begin, end))
        at = skip(end)
    return members


def _source_spans(text: str) -> dict[int, tuple[int, int]]:
    cells = next(start for key, start, _ in _members(text, text.index("{")) if key == "cells")
    return {
        number: (start, end)
        for number, (_, cell, _) in enumerate(_members(text, cells))
        for key, start, end in _members(text, cell)
        if key == "source"
    }


def _dump_like(old: str, source: str) -> str:
    layout = re.fullmatch(r"\[(\s*).*?(\s*)\]", old, re.S)
    if not layout:
        return json.dumps(source, ensure_ascii=False)
    lines = [json.dumps(line, ensure_ascii=False) for line in source.splitlines(keepends=True)]
    return "[" + layout[1] + ("," + (layout[1] or " ")).join(lines) + layout[2] + "]"
