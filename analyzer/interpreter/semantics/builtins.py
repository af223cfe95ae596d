"""Python's built-in functions."""

import re
from collections.abc import Callable
from functools import partial

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import access, classes, conditions, dicts, list_edits, lists, loops
from prefixlint.analyzer.interpreter.semantics.imports import external
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    Atom,
    Class,
    Const,
    Item,
    ListObject,
    Native,
    Record,
    Text,
    Unknown,
    Value,
    just,
    text,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import elements, origins_of
from prefixlint.analyzer.model import Cut
from prefixlint.analyzer.origins import UNORDERED, without

LIST_TYPES = frozenset({"list", "tuple", "set", "Sequence", "Iterable", "deque"})
DICT_TYPES = frozenset({"dict", "Mapping", "Dict"})


def builtin(machine: Machine, node: Node) -> Value:
    return external(machine, f"builtins.{node.text}", node)


def to_list(machine: Machine, arguments: Arguments) -> Value:
    return just(lists.flatten(machine, arguments.get(0), arguments.node))


def to_sorted(machine: Machine, arguments: Arguments) -> Value:
    source = lists.flatten(machine, arguments.get(0), arguments.node)
    return machine.listing(arguments.node, source.items, without(source.taint, UNORDERED))


def to_reversed(machine: Machine, arguments: Arguments) -> Value:
    source = lists.flatten(machine, arguments.get(0), arguments.node)
    return machine.listing(arguments.node, reversed(source.items), source.taint)


def to_dict(machine: Machine, arguments: Arguments) -> Value:
    node, given = arguments.node, arguments.get(0)

    def build(source: Record | Unknown | None) -> Value:
        record = dicts.copy(machine, source, node) if source else machine.record(node)
        for key, value in arguments.named.items():
            dicts.write(machine, [record], key, value, node)
        for pair in (item.value.only(ListObject) for item in elements(given)):
            if pair and len(pair.items) == 2:
                dicts.write(machine, [record], dicts.key_of(pair.items[0].value), pair.items[1].value, node)
        dicts.adopt(machine, record, node)
        return just(record)

    sources: list[Record | Unknown | None] = [*dicts.owners_in(given)]
    return machine.each(node, given, sources or [None], build)


def to_text(machine: Machine, arguments: Arguments) -> Value:
    value = arguments.get(0)
    for listing in value.each(ListObject):
        machine.use(listing, "exports", arguments.node)
    return value if value.only(Const) or value.only(Text) else text(origins_of(value))


def enumerated(machine: Machine, arguments: Arguments) -> Value:
    node = arguments.node
    if step := loops.stepper(arguments.get(0)):
        numbered = Native(
            lambda given: machine.list_of(node, [text(machine.fresh("counter", node)), machine.call(step, given)])
        )
        return just(machine.record(node, "sdk", __next__=just(numbered)))
    source = lists.flatten(machine, arguments.get(0), node)
    start = arguments.get(1, "start").constant
    offset = start if isinstance(start, int) else 0
    items = [
        item.but(value=machine.list_of(node, [lists.index_of(machine, source, at + offset, node), item.value]))
        for at, item in enumerate(source.items)
    ]
    result = ListObject(node, machine.tick(), items, source.taint)
    result.kind = "enumerate"
    return just(result)


def ranged(machine: Machine, arguments: Arguments) -> Value:
    node = arguments.node
    bounds = [bound for value in arguments.positional[:2] for bound in value.each(Text)]
    source = next((bound.counted for bound in bounds if bound.counted), None)
    if not source:
        result = ListObject(node, machine.tick(), [Item(text(machine.fresh("position", node)))])
        result.kind = "range"
        return just(result)
    items = lists.indexes(machine, source, node)
    if arguments.get(2).constant == -1:
        items.reverse()
    elif any(bound.position is not None for bound in bounds):
        items = lists.marked(items, Cut("head", node, machine.tick()))
    if _is_from_end(node):
        items = [item.but(maybe=True) for item in items]  # In a longer list, the range starts at a later index.
    return machine.listing(node, items)


def _is_from_end(call: Node) -> bool:
    return isinstance(call, ir.Call) and len(call.arguments) == 2 and "len(" in call.arguments[0].code


def zipped(machine: Machine, arguments: Arguments) -> Value:
    columns = [lists.flatten(machine, value, arguments.node).items for value in arguments.positional]
    rows = [
        [column[min(at, len(column) - 1)] for column in columns if column]
        for at in range(max(map(len, [(), *columns])))
    ]
    pairs = (row[0].but(value=machine.list_of(arguments.node, (item.value for item in row))) for row in rows)
    return machine.listing(arguments.node, pairs)


def mapped(keeps: bool, machine: Machine, arguments: Arguments) -> Value:
    node, function = arguments.node, arguments.get(0)
    result = ListObject(node, machine.tick())

    def body(element: Value) -> None:
        outcome = element if function == NONE else machine.call(function, Arguments(node, [element]))
        add = partial(list_edits.add, machine, result, [Item(element if keeps else outcome, node)], node)
        verdict = conditions.truth(outcome) if keeps else True
        if verdict is None:
            machine.maybe(machine.guard(node, origins_of(outcome, depth=2)), add)
        elif verdict:
            add()

    loops.iterate(machine, node, arguments.get(1), body)
    return just(result)


def first(machine: Machine, arguments: Arguments) -> Value:
    items = lists.flatten(machine, arguments.get(0), arguments.node).items
    found = [items[at].value for at in lists.places(items, 0)]
    return union(found if any(not item.maybe for item in items) else [*found, arguments.get(1)])


def quantified(wanted: bool, machine: Machine, arguments: Arguments) -> Value:
    """Evaluate `any` if `wanted` is True, or `all` if it is False: each looks for an item with that truth value."""
    source = lists.flatten(machine, arguments.get(0), arguments.node)
    verdicts = [(conditions.truth(item.value), item.maybe) for item in source.items]
    if (wanted, False) in verdicts:
        return conditions.answer(wanted)
    verdict = (not wanted) if all(truth is (not wanted) for truth, _ in verdicts) else None
    return conditions.answer(verdict, just(source))


def is_instance(machine: Machine, arguments: Arguments) -> Value:
    kinds = arguments.get(1)
    options = [atom for value in [kinds, *(item.value for item in elements(kinds))] for atom in value.atoms]
    options = [option for option in options if not isinstance(option, ListObject)]

    def test(atom: Atom) -> conditions.Verdict:
        verdicts = {_is_a(atom, option) for option in options}
        return True if True in verdicts else conditions.agree(verdicts)

    return conditions.answer(conditions.agree(map(test, arguments.get(0).atoms)), arguments.get(0))


def _is_a(atom: Atom, kind: Atom) -> conditions.Verdict:
    if isinstance(atom, Unknown) and not atom.view:
        return None
    if isinstance(kind, Class):
        return isinstance(atom, Record) and atom.cls is not None and kind in atom.cls.lineage()
    if not isinstance(kind, Unknown) or isinstance(atom, Unknown):
        return None
    name = kind.name.rpartition(".")[2]
    if isinstance(atom, Const):
        return type(atom.value).__name__ == name
    if isinstance(atom, Text):
        return True if name == "str" else False if name in LIST_TYPES | DICT_TYPES else None
    if not isinstance(atom, Record):
        return name in LIST_TYPES
    if name in DICT_TYPES or atom.kind == "dict":
        return name in DICT_TYPES and atom.kind == "dict"
    if kind.name.startswith("builtins."):
        return False
    label = re.sub(r"^(beta|parsed|raw)+|(block|event|message|messagechunk|part)$", "", name.lower())
    own = atom.get("type").constant
    return label == own.replace("_", "") if isinstance(own, str) and label not in ("", "base", "basemodel") else None


def has_attribute(machine: Machine, arguments: Arguments) -> Value:
    def test(atom: Atom) -> conditions.Verdict:
        name = str(arguments.get(1).constant)
        if isinstance(atom, Unknown) or (isinstance(atom, Record) and atom.rest and not atom.get(name).atoms):
            return None
        if not isinstance(atom, Record) or (atom.kind == "dict" and ("role" in atom.fields or "type" in atom.fields)):
            return name in dicts.METHODS and isinstance(atom, Record)
        in_class = atom.cls and any(name in owner.body.cells for owner in atom.cls.lineage())
        dumps = name in access.DUMPS and (atom.kind == "sdk" or (atom.cls and classes.outside_bases(atom.cls)))
        return bool(atom.get(name).atoms or in_class or dumps)

    return conditions.answer(conditions.agree(map(test, arguments.get(0).atoms)), arguments.get(0))


def get_attribute(machine: Machine, arguments: Arguments) -> Value:
    owner, name, default = arguments.get(0), arguments.get(1), arguments.get(2)
    if not name.strings:
        return just(machine.unknown(arguments.node, origins_of(name)))
    present = conditions.truth(has_attribute(machine, arguments)) if owner.each(Record) else None
    if default.atoms and (present is False or all(isinstance(atom, (Const, Text)) for atom in owner.atoms)):
        return default
    found = union(access.attribute(machine, owner, spelled, arguments.node) for spelled in name.strings)
    return found if found.atoms else default


def set_attribute(machine: Machine, arguments: Arguments) -> Value:
    for name in arguments.get(1).strings:
        dicts.write(machine, dicts.owners_in(arguments.get(0)), name, arguments.get(2), arguments.node)
    return NONE


def total(machine: Machine, arguments: Arguments) -> Value:
    """Evaluate `sum`. A sum over a history grows with the history."""
    if arguments.get(1, "start").each(ListObject):
        return loops.chained(machine, arguments.get(0), arguments.node)
    counts_turns = any(item.is_derived and item.value.constant == 1 for item in elements(arguments.get(0)))
    return text(origins_of(*arguments.values) | machine.fresh("length" if counts_turns else "position", arguments.node))


def extreme(machine: Machine, arguments: Arguments) -> Value:
    """Evaluate `min` or `max`. With a `key`, the result may be any of the items."""
    items = elements(arguments.get(0)) if "key" in arguments.named else []
    return union(item.value for item in items) if items else text(origins_of(*arguments.values))


def show(machine: Machine, arguments: Arguments) -> Value:
    for listing in union(arguments.values).each(ListObject):
        machine.use(listing, "exports", arguments.node)
    return NONE


BUILTINS: dict[str, Callable[[Machine, Arguments], Value]] = {
    "list": to_list,
    "tuple": to_list,
    "iter": to_list,
    "set": lambda machine, given: loops.as_set(machine, lists.flatten(machine, given.get(0), given.node), given.node),
    "frozenset": lambda machine, given: loops.as_set(
        machine, lists.flatten(machine, given.get(0), given.node), given.node
    ),
    "sorted": to_sorted,
    "reversed": to_reversed,
    "dict": to_dict,
    "vars": to_dict,
    "str": to_text,
    "repr": to_text,
    "int": to_text,
    "len": lambda machine, given: conditions.length(machine, given.get(0), given.node),
    "bool": lambda machine, given: conditions.answer(conditions.truth(given.get(0)), given.get(0)),
    "enumerate": enumerated,
    "range": ranged,
    "zip": zipped,
    "map": partial(mapped, False),
    "filter": partial(mapped, True),
    "next": first,
    "any": partial(quantified, True),
    "all": partial(quantified, False),
    "isinstance": is_instance,
    "hasattr": has_attribute,
    "getattr": get_attribute,
    "setattr": set_attribute,
    "print": show,
    "input": lambda machine, given: text(machine.fresh("typed", given.node)),
    "sum": total,
    "min": extreme,
    "max": extreme,
    **dict.fromkeys(["abs", "round", "float"], lambda machine, given: text(origins_of(*given.values))),
}
