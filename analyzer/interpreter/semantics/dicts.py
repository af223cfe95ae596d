"""Reads and writes the entries of dicts and the fields of other objects."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.contract.models import is_other_vendor
from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import lists
from prefixlint.analyzer.interpreter.semantics.changes import altered
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    ANY_KEY,
    NONE,
    UNSET,
    Cell,
    Const,
    HeapObject,
    Item,
    ListObject,
    Record,
    Unknown,
    Value,
    just,
    text,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import (
    NOT_CONTENT,
    content_origins,
    holds_history,
    is_message,
    origins_of,
)
from prefixlint.analyzer.origins import Origin, causes, of_kind

WIRE_KEYS = frozenset({"content", "text", "source", "input", "thinking", "signature", "data"})
FROM_USER = ("input", "typed")
DEEPEST_INPUT = 3
PICKS = ("typed", "widget", "clock")
"""The kinds of origin that a key may have when a program keeps one history for each key."""
SELF_SAVING = ("file", "shelve.", "diskcache.", "sqlitedict.")
"""Mappings that save themselves to disk. An opened file is listed because `shelve.open` is read as `open`."""


def key_of(key: Value) -> Any:
    constant = key.only(Const)
    return constant.value if constant else ANY_KEY


def cell_of(machine: Machine, owner: Record | Unknown, key: object, node: Node) -> Cell:
    if key not in owner.fields:
        rest = owner if isinstance(owner, Unknown) else owner.rest
        owner.fields[key] = Cell(just(child(rest, key, node)) if rest else UNSET, owner.born)
    return owner.fields[key]


def child(parent: Unknown, key: object, node: Node) -> Unknown:
    origins = parent.origins
    if assumptions.identifies_speaker(key) and any(origin.kind in FROM_USER for origin in origins):
        origins = frozenset(
            Origin("config", 0, origin.detail, origin.node) if origin.kind in FROM_USER else origin
            for origin in origins
        )
    elif isinstance(key, str) and any(origin.kind == "input" for origin in origins):
        origins = frozenset(_part_of(origin, key) if origin.kind == "input" else origin for origin in origins)
    result = Unknown(node, parent.born, f"{parent.name}.{key if isinstance(key, str) else '*'}", origins)
    result.parent, result.settings = parent, parent.settings
    result.payload, result.table, result.cuts = parent.payload, parent.table, parent.cuts
    return result


def _part_of(given: Origin, key: str) -> Origin:
    return replace(given, detail=f"{given.detail}.{key}") if given.detail.count(".") < DEEPEST_INPUT else given


def read(machine: Machine, owner: Record | Unknown, key: Value, node: Node) -> Value:
    found = _read(machine, owner, key, node)
    name = key_of(key)
    if name is ANY_KEY and (picks := of_kind(origins_of(key, depth=1), PICKS)) and holds_history(found):
        machine.steady |= frozenset(picks)
    return found


def _read(machine: Machine, owner: Record | Unknown, key: Value, node: Node) -> Value:
    name = key_of(key)
    machine.reads(name if isinstance(name, str) else "")
    if isinstance(owner, Unknown):
        found: Value = cell_of(machine, owner, name, node).value
        is_lookup = name is ANY_KEY and not owner.fields[name].site
        return found.tainted(causes(origins_of(key, depth=1))) if is_lookup and not holds_history(found) else found
    if name is not ANY_KEY:
        found = cell_of(machine, owner, name, node).value if owner.rest else owner.get(name)
        return found if found.atoms else owner.get(ANY_KEY)
    if owner.get(ANY_KEY).atoms:
        return owner.get(ANY_KEY)
    return _any_entry(machine, owner, key, node)


def _any_entry(machine: Machine, record: Record, key: Value, node: Node) -> Value:
    """Look up a key that is not a constant. The lookup chooses among the entries, as a branch would."""
    named = [record.get(name) for name in key.strings] if len(key.strings) == len(key.atoms) else []
    options = [entry for entry in named if entry.atoms] or _for_claude(record)
    found, reasons = union(options), causes(origins_of(key, depth=1))
    if len(options) < 2 or not reasons:
        return found
    choice = Origin(
        "choice", machine.tick(), "", node, causes=reasons, differs=lambda: len({*map(content_origins, options)}) > 1
    )
    return found.tainted(frozenset({choice}))


def _for_claude(table: Record) -> list[Value]:
    """The table's values, without those of other vendors if it is keyed by vendor."""
    entries = [(str(key), value) for key, value in table.entries()]
    is_by_vendor = any(key.lower() in ("anthropic", "claude") for key, _ in entries)
    return [value for key, value in entries if not (is_by_vendor and is_other_vendor(key))]


def write(machine: Machine, owners: Sequence[Record | Unknown], key: object, value: Value, site: Node) -> None:
    for owner in owners:
        if isinstance(owner, Unknown) and owner.name.startswith(SELF_SAVING):
            machine.world.persisted_lists += value.each(ListObject)
        cell = cell_of(machine, owner, key, site)
        if key in WIRE_KEYS and not isinstance(site, ir.Comprehension):
            altered(machine, owner, site, cell.value, value)
        gathers = key is ANY_KEY and any(
            iteration.born > owner.born and not iteration.drives for iteration in machine.iterations
        )
        # A loop over a slice sees every item, though the program changes only some.
        is_sliced = key in WIRE_KEYS and any(
            iteration.item.cuts and not iteration.drives for iteration in machine.iterations
        )
        is_unsure = is_sliced and content_origins(cell.value) != content_origins(value)
        is_weak = (gathers or is_unsure or len(owners) > 1) and not holds_history(cell.value)
        machine.heap.write(cell, union([cell.value, value]) if is_weak and value.atoms else value, site)


def remove(machine: Machine, owners: Sequence[Record | Unknown], key: Value, site: Node) -> None:
    """Delete a key. An unknown key may remove an entry from a table of tools or the like."""
    write(machine, owners, key_of(key), UNSET, site)
    tables = [owner for owner in owners if isinstance(owner, Record) and not {"role", "type"} & owner.fields.keys()]
    for table in tables if key_of(key) is ANY_KEY else ():
        for name in [name for name, value in table.entries() if value.each(Record)][-1:]:
            machine.maybe(
                machine.guard(site, origins_of(key, depth=1)), partial(write, machine, [table], name, UNSET, site)
            )


def copy(machine: Machine, source: Record | Unknown, node: Node, kind: str = "dict") -> Record:
    result = machine.record(node, kind)
    result.fields = {key: Cell(cell.value, result.born) for key, cell in source.fields.items()}
    result.source = source
    result.rest = source if isinstance(source, Unknown) else source.rest
    return result


def merge(machine: Machine, target: Record, value: Value, site: Node) -> None:
    def take(source: Record | Unknown) -> None:
        target.rest = target.rest or (source if isinstance(source, Unknown) else source.rest)
        for key, cell in list(source.fields.items()):
            if cell.value.atoms:
                write(machine, [target], key, cell.value, cell.site or site)

    machine.each(site, value, owners_in(value), take)


def owners_in(value: Value) -> list[Record | Unknown]:
    return [atom for atom in value.atoms if isinstance(atom, (Record, Unknown))]


def adopt(machine: Machine, record: Record, site: Node) -> None:
    """Link a message or block built in a loop to the loop's item, if it is a conversion of that item."""
    for iteration in reversed(machine.iterations):
        subject = iteration.subject
        if subject and not iteration.drives and not record.source and _renders(record, subject):
            record.source = original = _original(machine, record, subject, site)
            altered(machine, record, site, _wire(original), _wire(record))


def _original(machine: Machine, record: Record, subject: HeapObject, site: Node) -> HeapObject:
    """The object that `record` counts as a copy of, which is normally the loop's item.

    A step or an event may be converted into several messages. Each then keeps its own identity from turn to turn.
    """
    if "role" not in record.fields or not isinstance(subject, Record) or not subject.cls or "role" in subject.fields:
        return subject
    if _messages_spelled(site.scope) < 2:
        return subject
    first = machine.world.memo.setdefault((subject.root, site), just(copy(machine, record, site)))
    original = first.each(Record)[0]
    original.source = None
    return original


@memoized
def _messages_spelled(scope: Node) -> int:
    return sum(map(_spells_message, scope.walk()))


def _spells_message(node: Node) -> bool:
    return (isinstance(node, ir.Keyword) and node.text == "role") or (
        isinstance(node, ir.Pair) and node.key.text == "role"
    )


def _renders(record: Record, subject: HeapObject) -> bool:
    is_turn = is_message(subject) or (isinstance(subject, Record) and subject.cls is not None)
    if not ("role" in record.fields and is_turn) and not _same_block(record, subject):
        return False
    shared = content_origins(just(record)) & content_origins(just(subject))
    same_role = isinstance(subject, Record) and subject.get("role").atoms == record.get("role").atoms
    return same_role or any(origin.kind != "literal" for origin in shared)


def _same_block(record: Record, subject: HeapObject) -> bool:
    kind = record.get("type").constant
    return bool(kind) and isinstance(subject, Record) and subject.get("type").constant == kind


def _wire(thing: HeapObject) -> Value:
    if isinstance(thing, Record) and "content" in thing.fields:
        return thing.get("content")
    return just(thing)


def method(machine: Machine, owner: Record | Unknown, name: str, arguments: Arguments) -> Value:
    site, key = arguments.node, arguments.get(0)
    match name:
        case "get":
            return _get(machine, owner, key, arguments.get(1, "default"), site)
        case "setdefault":
            cell = owner.fields.get(key_of(key))
            if not (cell and cell.value.atoms and (cell.site or isinstance(owner, Record))):
                write(machine, [owner], key_of(key), arguments.get(1), site)
            return read(machine, owner, key, site)
        case "pop":
            found = _get(machine, owner, key, arguments.get(1), site)
            remove(machine, [owner], key, site)
            return found
        case "set":
            write(machine, [owner], key_of(key), arguments.get(1), site)
            return NONE
        case "copy":
            return just(copy(machine, owner, site))
    assert isinstance(owner, Record)
    return _whole(machine, owner, name, arguments)


def _get(machine: Machine, owner: Record | Unknown, key: Value, default: Value, site: Node) -> Value:
    found = read(machine, owner, key, site)
    default = default if default.atoms else NONE
    is_table = isinstance(owner, Record) and key_of(key) is ANY_KEY and not owner.get(ANY_KEY).atoms
    return union([found, default]) if is_table or not found.atoms else found


def _whole(machine: Machine, record: Record, name: str, arguments: Arguments) -> Value:
    site = arguments.node
    match name:
        case "update":
            merge(machine, record, arguments.get(0), site)
            merge(machine, record, just(machine.record(site, **arguments.named)), site)
        case "clear":
            for key in list(record.fields):
                write(machine, [record], key, UNSET, site)
        case "keys":
            return just(lists.flatten(machine, just(record), site))
        case "values" | "items":
            entries = [(lists.key_value(record, key), value) for key, value in record.entries()]
            shown = [machine.list_of(site, entry) if name == "items" else entry[1] for entry in entries]
            listing = ListObject(site, machine.tick(), [Item(value, site) for value in shown])
            listing.source = record if "role" in record.fields or "type" in record.fields else None
            return just(listing)
        case _:
            return text(origins_of(*(value for key, value in record.entries() if key not in NOT_CONTENT)))
    return NONE


METHODS = frozenset({"get", "set", "setdefault", "pop", "copy", "update", "clear", "keys", "values", "items"})
