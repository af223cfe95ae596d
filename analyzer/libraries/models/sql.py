"""SQL statements on a table that holds messages."""

from collections.abc import Sequence
from dataclasses import replace

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import copies, dicts
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    UNSET,
    Cell,
    Item,
    Record,
    Unknown,
    Value,
    const,
    just,
    text,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import elements, origins_of
from prefixlint.analyzer.libraries.catalog.sql import VERB, Slot, Statement, first_statement, statements
from prefixlint.analyzer.libraries.models import stores
from prefixlint.analyzer.model import Cut
from prefixlint.analyzer.origins import literals

RUNS = frozenset({"execute", "fetch", "fetchrow", "fetchval", "fetch_all", "fetch_one", "execute_fetchall"})


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    method, node = callee.name.rpartition(".")[2], arguments.node
    if method in ("fetchall", "fetchone", "fetchmany") and callee.parent:
        query = callee.parent.fields.get("__query__")
        result = query.value if query else just(callee.parent)
        if method == "fetchmany":
            # In a loop it reads all the rows, a batch at a time.
            is_batch = bool(node.inside((ir.While, ir.Lambda)))
            for rows in () if is_batch else result.each(Unknown):
                rows.cuts += (Cut("tail", node, machine.tick()),) if rows.table else ()
            return result
        return result if method == "fetchall" else _last(machine, result, node)
    first = arguments.get(0)
    sql = " ".join(first.strings or sorted(literals(origins_of(first)), key=_opens)) if method in RUNS else ""
    if not (statement := first_statement(sql)):
        return None
    if statement.verb != "select":
        return _write(machine, statement, arguments)
    result = just(_select(machine, statement, node))
    if callee.parent:
        dicts.write(machine, [callee.parent], "__query__", result, node)
    return _last(machine, result, node) if method in ("fetchrow", "fetch_one") else result


def _opens(fragment: str) -> tuple[bool, str]:
    """A sort key for the fragments of a statement built at run time, which puts the one with the verb first."""
    return not VERB.match(fragment), fragment


def _last(machine: Machine, query: Value, node: Node) -> Value:
    stored = [item.value for unknown in query.each(Unknown) for item in elements(unknown.payload or UNSET)]
    return union(stored[-1:]) if stored else just(machine.unknown(node, origins_of(query)))


def _write(machine: Machine, statement: Statement, arguments: Arguments) -> Value | None:
    node, table = arguments.node, statement.table
    if statement.verb == "insert":
        row = _row(machine, statement.columns or _declared_columns(machine, node, table), statement.slots, arguments)
        return stores.add_row(machine, table, row, node, replaces=statement.is_upsert)
    if statement.verb == "update":
        row = _row(machine, statement.columns, statement.slots, arguments)
        is_log = any(
            "role" in kept.fields for item in stores.stored(machine, table) for kept in item.value.each(Record)
        )
        return NONE if is_log else stores.add_row(machine, table, row, node, replaces=True)
    if statement.verb == "delete":
        return stores.trim(machine, table, node) if statement.is_limited else stores.save(machine, table, UNSET, node)
    return None


def _declared_columns(machine: Machine, near: Node, table: str) -> tuple[str, ...]:
    """The table's columns, in the order of the `CREATE TABLE` in the same file."""
    module = machine.project.module(near.source.path)
    found = (
        statement for text in (module.strings if module else ()) if table in text for statement in statements(text)
    )
    return next((create.columns for create in found if (create.verb, create.table) == ("create", table)), ())


def _row(machine: Machine, names: Sequence[str], slots: Sequence[Slot], arguments: Arguments) -> Value:
    node, given = arguments.node, arguments.get(1)
    values = [item.value for item in elements(given)] if len(arguments.positional) == 2 else arguments.positional[1:]
    fields = {}
    for name, slot in zip(names, slots, strict=False):
        if not slot.is_placeholder:
            fields[name] = const(slot.text, node)
        elif named := given.only(Record):
            fields[name] = named.get(slot.text)
        else:
            fields[name] = values.pop(0) if values else UNSET
    return copies.deep(machine, just(Record(node, machine.tick(), "row", fields)), node)


def _select(machine: Machine, select: Statement, node: Node) -> Unknown:
    limit = _limit_site(node) if select.is_limited or select.has_age_limit else None
    result = stores.rows(machine, select.table, node, select.is_newest_first, limit)
    for item in elements(result.payload or UNSET):
        _project(item, list(select.columns), result)
    return result


def _limit_site(call: Node) -> Node:
    return next((node for node in call.walk() if isinstance(node, ir.Str) and "limit" in node.text.lower()), call)


def _project(item: Item, names: list[str], query: Unknown) -> None:
    """Reduces a row to the selected columns, keyed both by name and by index."""
    unwritten = {replace(origin, kind="database") for origin in query.origins}
    for row in item.value.each(Record):
        chosen = list(row.fields) if names == ["*"] else names
        cells = [row.fields.get(name) or Cell(text(unwritten), row.born) for name in chosen]
        row.kind = "row"
        row.fields = {**dict(zip(chosen, cells, strict=True)), **dict(enumerate(cells))}
