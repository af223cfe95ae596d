"""Deep copies, as `deepcopy`, `model_dump` and a JSON round trip make them."""

from dataclasses import replace

from prefixlint.analyzer.read.node import Node
from prefixlint.analyzer.trace import dicts, text
from prefixlint.analyzer.trace.machine import Machine
from prefixlint.analyzer.trace.values import Atom, Listing, Record, Value, one


def deep(m: Machine, value: Value, node: Node, form: str = "same", depth: int = 7) -> Value:
    """`form` is `same`, `loaded` (from storage), `plain` (objects become dicts) or `lossy` (or their `str`)."""
    if not depth:
        return value
    return Value(tuple(_atom(m, atom, node, form, depth - 1) for atom in value.atoms), value.taint)


def _atom(m: Machine, atom: Atom, node: Node, form: str, depth: int) -> Atom:
    if isinstance(atom, Listing):
        items = [replace(item, value=deep(m, item.value, node, form, depth)) for item in atom.items]
        listing = Listing(atom.node, m.tick(), items, atom.taint)
        listing.source, listing.kind, listing.filtered_by = atom, atom.kind, atom.filtered_by
        return listing
    if not isinstance(atom, Record):
        return atom
    if form == "lossy" and atom.kind == "sdk":
        return text.derived(one(atom), node).atoms[0]
    is_alike = form in ("same", "loaded")
    record = dicts.copy(m, atom, atom.node, atom.kind if is_alike else "dict")
    record.cls = atom.cls if is_alike else None
    record.factory, record.reloaded = atom.factory, form == "loaded"
    for key, cell in record.fields.items():
        cell.value, cell.site = deep(m, cell.value, node, form, depth), atom.fields[key].site
    return record
