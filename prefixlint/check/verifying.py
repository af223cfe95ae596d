"""Checks that each file changed by a fix still parses and has no newly undefined name."""

import builtins
import symtable
import warnings
from collections.abc import Collection

from prefixlint.analyzer.frontend.facts.parsing import REFUSALS
from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.reader import File


def broken_file(before: Project, after: Project, changed: Collection[str]) -> str | None:
    for path in changed:
        after.check_syntax(path)
        if path in after.errors:
            return "the result does not parse"
        if (names := _undefined(after.file(path))) and (names := names - _undefined(before.file(path))):
            return f"it would leave `{min(names)}` undefined"
    return None


@memoized
def _undefined(file: File) -> set[str]:
    """The global names that a file uses but never binds. Empty if its syntax is newer than this Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tables = [symtable.symtable(file.source.code, file.path, "exec")]
    except REFUSALS:
        return set()
    for table in tables:
        tables += table.get_children()
    symbols = [symbol for table in tables for symbol in table.get_symbols() if symbol.is_global()]
    bound = {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}
    return {symbol.get_name() for symbol in symbols} - bound - set(dir(builtins))
