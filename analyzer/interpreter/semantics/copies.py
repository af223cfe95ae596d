"""Deep copies, as `deepcopy`, `model_dump` and a JSON round trip make them."""

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import dicts
from prefixlint.analyzer.interpreter.semantics.lists import holds_messages
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    Atom,
    HeapObject,
    Items,
    ListObject,
    Record,
    Text,
    Unknown,
    Value,
    just,
)
from prefixlint.analyzer.interpreter.values.inspect import origins_of
from prefixlint.analyzer.origins import Origin

MAX_DEPTH = 8


def deep(machine: Machine, value: Value, node: Node, form: str = "same") -> Value:
    """Deep-copy a value.

    `form` is `same`, `loaded` (from storage), `plain` (objects become dicts) or `lossy` (like `plain`, but SDK objects
    become their `str`).
    """
    done: dict[Atom, Atom] = {}

    def of_value(value: Value, depth: int) -> Value:
        if not depth or not any(isinstance(atom, HeapObject) for atom in value.atoms):
            return value
        return Value(tuple(done.get(atom) or of_atom(atom, depth - 1) for atom in value.atoms), value.taint)

    def of_atom(atom: Atom, depth: int) -> Atom:
        if isinstance(atom, Unknown) and atom.view and holds_messages(atom.view.items):
            done[atom] = of_atom(atom.view, depth)
        elif isinstance(atom, ListObject):
            done[atom] = listing = ListObject(atom.node, machine.tick())
            items = (item.but(value=of_value(item.value, depth)) for item in atom.items)
            listing.cell.value = Items(tuple(items), atom.taint)
            listing.source, listing.kind, listing.filters = atom, atom.kind, atom.filters
        elif isinstance(atom, Record) and form == "lossy" and atom.kind == "sdk":
            done[atom] = Text(origins_of(just(atom)) | {Origin("stringified", 0, "", node)})
        elif isinstance(atom, Record):
            done[atom] = record = _shell(machine, atom, form)
            for key, cell in record.fields.items():
                cell.value, cell.site = of_value(cell.value, depth), atom.fields[key].site
        return done.get(atom, atom)

    return of_value(value, MAX_DEPTH)


def _shell(machine: Machine, source: Record, form: str) -> Record:
    is_alike = form in ("same", "loaded")
    record = dicts.copy(machine, source, source.node, source.kind if is_alike else "dict")
    record.cls = source.cls if is_alike else None
    record.factory, record.reloaded = source.factory, form == "loaded"
    return record
