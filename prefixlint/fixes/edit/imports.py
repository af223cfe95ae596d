"""Where a new import goes."""

import sys
from dataclasses import replace
from itertools import dropwhile, pairwise, takewhile

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit.lines import require_own_lines
from prefixlint.fixes.edit.plan import Splice


def _leading(root: Node) -> list[Node]:
    """The imports at the top of a file. A later import may come after the code that needs the new name."""
    code = dropwhile(lambda statement: isinstance(statement, ir.Expr), root.kids)
    return list(takewhile(lambda statement: isinstance(statement, (ir.Import, ir.ImportFrom)), code))


def statements_from(module: str, at: Node) -> list[Node]:
    return [node for node in _leading(at.root) if isinstance(node, ir.ImportFrom) and node.text == module]


def new_statement(module: str, names: list[str], root: Node, newline: str) -> Splice:
    """The splice for a new import: sorted among the standard library's if it is one of them, or else after them."""
    line, is_standard = f"from {module} import {', '.join(names)}", _is_standard(module)
    first = next(statement for statement in root.kids if not isinstance(statement, ir.Expr))
    standard = [statement for statement in _leading(root) if _is_standard(statement.text or statement.first.text)]
    earlier = [node for node in standard if isinstance(node, ir.Import) or node.text < module or not is_standard]
    if earlier:
        require_own_lines(earlier[-1])
        at = root.source.line_end(earlier[-1].end)
        return Splice(root.source, at, at, newline * (1 if is_standard else 2) + line)
    at = root.source.line_start(first.start)
    return Splice(root.source, at, at, line + newline * (1 if first in standard else 2))


def grouped(new: list[Splice]) -> list[Splice]:
    """Orders new imports with the standard library's first, and removes the blank lines within that group."""
    ordered = sorted(new, key=lambda splice: not _is_standard(splice.text.split()[1]))
    for at, (splice, following) in enumerate(pairwise(ordered)):
        is_run = (splice.source, splice.start) == (following.source, following.start) and not splice.text[0].isspace()
        if is_run and _is_standard(following.text.split()[1]):
            ordered[at] = replace(splice, text=splice.text.splitlines(keepends=True)[0])
    return ordered


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names
