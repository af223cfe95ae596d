"""Finds the functions that write to some fields, globals or tables, and those that call them."""

import ast
from collections.abc import Collection, Iterable, Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.module import Module
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.tree import Def, parent, scope_of
from prefixlint.analyzer.frontend.facts.variables import is_local, mentions, variable_of
from prefixlint.analyzer.libraries.catalog import sql

MUTATING = frozenset({"append", "extend", "insert", "pop", "popleft", "remove", "update", "add", "discard", "clear"})


def writers(modules: Iterable[Module], names: Collection[str], tables: Collection[str] = ()) -> set[Def]:
    """The functions that enclose a write to these names or tables, except `__init__`, which only sets state up."""
    writes = (write for module in modules for write in (*_changes(module, names), *_statements(module, tables)))
    return {function for write in writes for function in _functions_around(write) if function.name != "__init__"}


def with_callers(program: Program, functions: set[Def], modules: Collection[Module], levels: int) -> set[Def]:
    """These functions, and those in `modules` that reach them within `levels` calls."""
    found, level = set(functions), functions
    for _ in range(levels):
        names = {function.name for function in level}
        indexes = (index for module in modules for index in (module.names, module.attributes))
        calls = filter(None, (tree.call_of(use) for index in indexes for name in names for use in index.get(name, ())))
        reaching = (call for call in calls if not level.isdisjoint(program.calls.targets(call.func)))
        level = {caller for call in reaching for caller in _functions_around(call)} - found
        found |= level
    return found


def _functions_around(node: ast.AST) -> Iterator[Def]:
    while not isinstance(node := scope_of(node), ast.Module):
        yield from [node] if isinstance(node, Def) else ()


def _changes(module: Module, names: Collection[str]) -> Iterator[ast.expr]:
    for name in names:
        yield from (field for field in module.attributes.get(name, ()) if _is_changed(field) or _is_aliased(field))
        yield from (
            variable for variable in module.names.get(name, ()) if not is_local(variable) and _is_changed(variable)
        )


def _whole(use: ast.expr) -> ast.expr:
    """The use together with the subscripts that follow it: `x[a][b]` for `x`."""
    while isinstance(holder := parent(use), ast.Subscript) and holder.value is use:
        use = holder
    return use


def _is_changed(use: ast.expr) -> bool:
    return not tree.is_loaded(_whole(use)) or tree.last_name(tree.method_call(_whole(use))) in MUTATING


def _is_aliased(field: ast.Attribute) -> bool:
    """Whether the field is assigned to a variable through which it is then changed."""
    holder = parent(_whole(field))
    target = holder.targets[0] if isinstance(holder, ast.Assign) else getattr(holder, "target", None)
    uses = mentions(variable_of(target)) if isinstance(target, ast.Name) and not isinstance(holder, tree.For) else []
    return any(tree.is_loaded(use) and _is_changed(use) for use in uses)


def _statements(module: Module, tables: Collection[str]) -> Iterator[ast.expr]:
    """The SQL strings that insert or update rows of these tables."""
    for text, nodes in module.strings.items() if tables else ():
        statement = sql.first_statement(text) if any(table in text for table in tables) else None
        if statement and statement.verb in ("insert", "update") and statement.table in tables:
            yield from nodes
