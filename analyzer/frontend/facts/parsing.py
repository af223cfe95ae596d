"""From a file to its facts, through the standard library's parser, which is several times as fast as libcst's.

Syntax that is newer than the running Python is first respelled, with every line and column left in place.
"""

import ast
import re
import warnings
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts.module import Module
from prefixlint.analyzer.frontend.facts.tree import module_of
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.reader import decode
from prefixlint.analyzer.frontend.source.limits import check_size
from prefixlint.analyzer.frontend.source.text import Unreadable
from prefixlint.analyzer.frontend.syntax.node import Node

BRACKETS = r"\[(?:[^][]|\[(?:[^][]|\[[^][]*\])*\])*\]"
TYPE_PARAMETERS = re.compile(rf"^([ \t]*(?:async def|def|class|type)[ \t]+\w+[ \t]*)({BRACKETS})", re.M)
SOFT_KEYWORD = re.compile(r"^([ \t]*)(type[ \t]+(?=\w+[\s\\]*=)|lazy[ \t]+(?=import |from ))(\w+)", re.M)
HANDLER = re.compile(r"^([ \t]*except)\*?[^(\r\n:#]*(?=[(:])", re.M)


def load(project: Project, path: str) -> Module | None:
    """None for a file that cannot be read, which then is among the project's errors."""
    data, kept = project.files[path], project.reader.facts
    earlier, module = kept.pop(path, (None, None))
    if earlier != data or not isinstance(module, Module):
        module = _module(project, path)
    if module:
        kept[path] = data, module
    return module


def lowered(project: Project, node: ast.AST) -> Node | None:
    """The same code in libcst's tree. None if libcst cannot read the file, which is then among the errors."""
    module = module_of(node)
    if (root := project.tree(module.path)) is None or not isinstance(node, ast.expr | ast.stmt | ast.arg):
        return root
    start = module.offset(node.lineno, node.col_offset)
    end = module.offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
    # The two parsers differ on whether a node includes its parentheses.
    return min(
        reversed(list(root.overlapping(start, end))), key=lambda near: abs(near.start - start) + abs(near.end - end)
    )


def forget_oldest(project: Project) -> None:
    kept, total = project.reader.facts, 0
    for path, (data, _) in reversed(list(kept.items())):
        total += len(data)
        if total > project.reader.most_facts:
            del kept[path]


def _module(project: Project, path: str) -> Module | None:
    try:
        source = decode(path, project.files[path])
        check_size(len(source.text))
        return Module(source, source.code, _parse(source.code))
    except (Unreadable, SyntaxError, ValueError, RecursionError, MemoryError):
        if (lowered := project.tree(path)) is None:
            return None
    code = _respell(lowered)
    try:
        return Module(lowered.source, code, _parse(code))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        project.errors[path] = f"this Python cannot read its syntax ({error}); run prefixlint on a newer one"
        return None


def _parse(code: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(code)


def _respell(lowered: Node) -> str:
    letters = list(lowered.source.code)
    for string in _new_strings(lowered):
        _as_call(string, letters)
    code = TYPE_PARAMETERS.sub(lambda found: found[1] + _continued(found[2]), "".join(letters))
    code = SOFT_KEYWORD.sub(lambda found: found[1] + found[3] + " " * len(found[2]), code)
    return HANDLER.sub(lambda found: found[0].replace("*", " ").replace(",", "|"), code)


def _continued(text: str) -> str:
    return re.sub(r" (?=\r?\n)", r"\\", re.sub(r"[^\r\n]", " ", text))


def _new_strings(lowered: Node) -> Iterator[Node]:
    for node in (one for one in lowered.walk() if one.kind == "fstring"):
        try:
            _parse(f"({node.code})")
        except SyntaxError:
            yield from [node] if not node.parent or node.parent.kind != "fstring" else ()


def _as_call(string: Node, letters: list[str]) -> None:
    """`f"a {b["c"]}"` becomes `f(   b["c"],)`, which depends on the same values."""
    holes = [one for one in string.walk() if one.kind == "hole" and _outermost(one) is string]
    kept = {at for hole in holes for at in range(hole.value.start, hole.value.end)}
    for at in range(string.start, string.end):
        letters[at] = letters[at] if at in kept or letters[at] in "\r\n" else " "
    for hole in holes:
        letters[hole.end - 1] = ","
    letters[string.start : string.start + 2], letters[string.end - 1] = "f(", ")"


def _outermost(hole: Node) -> Node:
    """The string that it is a part of, with those that stand beside it."""
    while hole.parent and hole.parent.kind == "fstring":
        hole = hole.parent
    return hole
