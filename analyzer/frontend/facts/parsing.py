"""Parses with the standard library, which is several times as fast as libcst.

Syntax that is newer than the running Python is first rewritten in older syntax, keeping every line and column.
"""

import ast
import re
import warnings
from collections.abc import Iterator

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node

REFUSALS = (SyntaxError, ValueError, RecursionError, MemoryError)
"""The exceptions that `parse` raises for code that it cannot read."""
BRACKETS = r"\[(?:[^][]|\[(?:[^][]|\[[^][]*\])*\])*\]"
TYPE_PARAMETERS = re.compile(rf"^([ \t]*(?:async def|def|class|type)[ \t]+\w+[ \t]*)({BRACKETS})", re.M)
SOFT_KEYWORD = re.compile(r"^([ \t]*)(type[ \t]+(?=\w+[\s\\]*=)|lazy[ \t]+(?=import |from ))(\w+)", re.M)
HANDLER = re.compile(r"^([ \t]*except)\*?[^(\r\n:#]*(?=[(:])", re.M)


def parse(code: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(code)


def respell(lowered: Node) -> str:
    letters = list(lowered.source.code)
    for string in _new_strings(lowered):
        _as_call(string, letters)
    code = TYPE_PARAMETERS.sub(lambda found: found[1] + _continued(found[2]), "".join(letters))
    code = SOFT_KEYWORD.sub(lambda found: found[1] + found[3] + " " * len(found[2]), code)
    return HANDLER.sub(lambda found: found[0].replace("*", " ").replace(",", "|"), code)


def _continued(text: str) -> str:
    return re.sub(r" (?=\r?\n)", r"\\", re.sub(r"[^\r\n]", " ", text))


def _new_strings(lowered: Node) -> Iterator[Node]:
    for node in (node for node in lowered.walk() if isinstance(node, ir.FString)):
        try:
            parse(f"({node.code})")
        except SyntaxError:
            yield from [node] if not isinstance(node.parent, ir.FString) else ()


def _as_call(string: Node, letters: list[str]) -> None:
    """`f"a {b["c"]}"` becomes `f(   b["c"],)`, which depends on the same values."""
    holes = [node for node in string.walk() if isinstance(node, ir.FormattedValue) and _outermost(node) is string]
    kept = {at for hole in holes for at in range(hole.value.start, hole.value.end)}
    for at in range(string.start, string.end):
        letters[at] = letters[at] if at in kept or letters[at] in "\r\n" else " "
    for hole in holes:
        letters[hole.end - 1] = ","
    letters[string.start : string.start + 2], letters[string.end - 1] = "f(", ")"


def _outermost(hole: Node) -> Node:
    """The whole f-string that contains a replacement field, including any implicitly concatenated parts."""
    while isinstance(hole.parent, ir.FString):
        hole = hole.parent
    return hole
