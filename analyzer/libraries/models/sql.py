"""SQL statements on a table that holds messages."""

import re
from dataclasses import replace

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
from prefixlint.analyzer.libraries.models import stores
from prefixlint.analyzer.origins import literals

RUNS = frozenset({"execute", "fetch", "fetchrow", "fetchval", "fetch_all", "fetch_one", "execute_fetchall"})
INSERT = re.compile(
    r"\b(?:insert|replace)\b[\w\s]*?\binto\s+[\"`]?([\w.]+)[\"`]?\s*(?:\((.*?)\))?\s*values\s*\((.*)", re.I | re.S
)
UPDATE = re.compile(r"^\s*update\s+([\w.]+)\s+set\s+(.*)", re.I | re.S)
SELECT = re.compile(r"^\s*select\s+(.*?)\s+from\s.*?(?:from\s+)?([\w.]+)", re.I | re.S)
DELETE = re.compile(r"^\s*delete\s+from\s+([\w.]+)(.*)", re.I | re.S)
PLACEHOLDER = re.compile(r"\?|%s|\$\d+|:\w+|%\(\w+\)s")


def call(m: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    method, node = callee.name.rpartition(".")[2], arguments.node
    if method in ("fetchall", "fetchone") and callee.parent:
        query = callee.parent.fields.get("__query__")
        result = query.value if query else just(callee.parent)
        return result if method == "fetchall" else _last(m, result, node)
    first = arguments.get(0)
    statement = " ".join(first.strings or sorted(literals(origins_of(first)), key=_opens)) if method in RUNS else ""
    if not statement:
        return None
    if (found := _write(m, statement, arguments)) is not None:
        return found
    if not (select := SELECT.search(statement)):
        return None
    result = just(_select(m, statement, select[1], node))
    if callee.parent:
        dicts.write(m, [callee.parent], "__query__", result, node)
    return _last(m, result, node) if method in ("fetchrow", "fetch_one") else result


def _opens(fragment: str) -> tuple[bool, str]:
    """Orders the pieces of a statement that was put together at run time."""
    return not re.match(r"select|insert|update|delete", fragment, re.I), fragment


def _last(m: Machine, query: Value, node: Node) -> Value:
    stored = [item.value for unknown in query.each(Unknown) for item in elements(unknown.payload or UNSET)]
    return union(stored[-1:]) if stored else just(m.unknown(node, origins_of(query)))


def _write(m: Machine, statement: str, arguments: Arguments) -> Value | None:
    node = arguments.node
    if insert := INSERT.search(statement):
        columns = _names(insert[2]) if insert[2] else _columns(m.program.code.text(node), insert[1])
        row = _row(m, columns, insert[3].split(","), arguments)
        is_upsert = re.search(r"\breplace\b|\bon\s+(conflict|duplicate)", statement, re.I)
        return stores.add_row(m, insert[1], row, node, replaces=bool(is_upsert))
    if update := UPDATE.search(statement):
        pairs = re.findall(r"(\w+)\s*=\s*([^,\s]+)", update[2])
        row = _row(m, [name for name, _ in pairs], [value for _, value in pairs], arguments)
        is_log = any("role" in one.fields for item in stores.stored(m, update[1]) for one in item.value.each(Record))
        return NONE if is_log else stores.add_row(m, update[1], row, node, replaces=True)
    if delete := DELETE.search(statement):
        keeps_some = re.search(r"\blimit\b|\boffset\b|<", delete[2], re.I)
        return stores.trim(m, delete[1], node) if keeps_some else stores.save(m, delete[1], UNSET, node)
    return None


def _columns(text: str, table: str) -> list[str]:
    """In the order of the file's `CREATE TABLE`."""
    created = re.search(rf"create\s+table\s+(?:if\s+not\s+exists\s+)?{re.escape(table)}\s*\((.*)", text, re.I | re.S)
    return re.findall(r"(?:^|,)\s*(\w+)", created[1][:2_000]) if created else []


def _names(columns: str) -> list[str]:
    return [(re.findall(r"\w+", column) or ["*"])[-1] for column in columns.split(",")]


def _row(m: Machine, names: list[str], slots: list[str], arguments: Arguments) -> Value:
    node, given = arguments.node, arguments.get(1)
    values = [item.value for item in elements(given)] if len(arguments.positional) == 2 else arguments.positional[1:]
    fields = {}
    for name, written in zip(names, slots, strict=False):
        if not (placeholder := PLACEHOLDER.search(written)):
            fields[name] = const(written.strip(" \n)'"), node)
        elif named := given.only(Record):
            fields[name] = named.get(re.sub(r"^%\(|\)s$|^:", "", placeholder[0]))
        else:
            fields[name] = values.pop(0) if values else UNSET
    return copies.deep(m, just(Record(node, m.tick(), "row", fields)), node)


def _select(m: Machine, statement: str, columns: str, node: Node) -> Unknown:
    table = (re.findall(r"\bfrom\s+[\"`]?([\w.]+)", statement, re.I) or ["?"])[-1]
    order = re.findall(r"\border\s+by\s+[\w.]+(\s+desc)?", statement, re.I)
    is_limited = re.search(r"\blimit\b(?!\s+1\b)", statement, re.I)
    result = stores.rows(m, table, node, bool(order and order[-1]), _limit_site(node) if is_limited else None)
    for item in elements(result.payload or UNSET):
        _project(item, _names(columns), result)
    return result


def _limit_site(call: Node) -> Node:
    return next((node for node in call.walk() if node.kind == "str" and "limit" in node.text.lower()), call)


def _project(item: Item, names: list[str], query: Unknown) -> None:
    """A row holds the selected columns, by name and by number."""
    unwritten = {replace(origin, kind="database") for origin in query.origins}
    for row in item.value.each(Record):
        chosen = list(row.fields) if names == ["*"] else names
        cells = [row.fields.get(name) or Cell(text(unwritten), row.born) for name in chosen]
        row.kind = "row"
        row.fields = {**dict(zip(chosen, cells, strict=True)), **dict(enumerate(cells))}
