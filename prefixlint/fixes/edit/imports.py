"""Where a new import goes."""

import sys
from dataclasses import replace
from itertools import dropwhile, pairwise, takewhile

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit.lines import require_own_lines
from prefixlint.fixes.edit.plan import Splice


def _leading(root: Node) -> list[Node]:
    """The imports that open a file. A later one may come after the code that needs the new name."""
    code = dropwhile(lambda one: isinstance(one, ir.Expr), root.kids)
    return list(takewhile(lambda one: isinstance(one, (ir.Import, ir.ImportFrom)), code))


def statements_from(module: str, at: Node) -> list[Node]:
    return [one for one in _leading(at.root) if isinstance(one, ir.ImportFrom) and one.text == module]


def new_statement(module: str, names: list[str], root: Node, newline: str) -> Splice:
    """Those of the standard library come first, sorted, and any other follows them."""
    line, is_standard = f"from {module} import {', '.join(names)}", _is_standard(module)
    first = next(one for one in root.kids if not isinstance(one, ir.Expr))
    standard = [one for one in _leading(root) if _is_standard(one.text or one.first.text)]
    earlier = [one for one in standard if isinstance(one, ir.Import) or one.text < module or not is_standard]
    if earlier:
        require_own_lines(earlier[-1])
        at = root.source.line_end(earlier[-1].end)
        return Splice(root.source, at, at, newline * (1 if is_standard else 2) + line)
    at = root.source.line_start(first.start)
    return Splice(root.source, at, at, line + newline * (1 if first in standard else 2))


def grouped(new: list[Splice]) -> list[Splice]:
    """Of several that open one file, only the last of the standard library's has a blank line after it."""
    ordered = sorted(new, key=lambda one: not _is_standard(one.text.split()[1]))
    for at, (one, following) in enumerate(pairwise(ordered)):
        is_run = (one.source, one.start) == (following.source, following.start) and not one.text[0].isspace()
        if is_run and _is_standard(following.text.split()[1]):
            ordered[at] = replace(one, text=one.text.splitlines(keepends=True)[0])
    return ordered


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names
