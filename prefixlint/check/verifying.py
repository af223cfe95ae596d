"""What every file that a fix has changed must still satisfy."""

import builtins
import symtable
import warnings
from collections.abc import Collection

from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax.node import Node


def broken_file(before: Project, after: Project, changed: Collection[str]) -> str | None:
    after.read_all(changed)
    if any(path in after.errors for path in changed):
        return "the result does not parse"
    for path in changed:
        if names := _undefined(after.trees[path]) - _undefined(before.trees[path]):
            return f"it would leave `{min(names)}` undefined"
    return None


def _undefined(tree: Node) -> set[str]:
    """Names that nothing binds; none, if the file's syntax is newer than this Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tables = [symtable.symtable(tree.source.code, tree.source.path, "exec")]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()
    for table in tables:
        tables += table.get_children()
    symbols = [symbol for table in tables for symbol in table.get_symbols() if symbol.is_global()]
    bound = {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}
    return {symbol.get_name() for symbol in symbols} - bound - set(dir(builtins))
