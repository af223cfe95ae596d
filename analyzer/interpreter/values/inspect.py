"""Queries on abstract values that need no interpreter state."""

from collections.abc import Iterable, Iterator

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.interpreter.values.atoms import (
    PLAIN,
    Atom,
    Function,
    HeapObject,
    Item,
    ListObject,
    Record,
    Unknown,
    Value,
    union,
)
from prefixlint.analyzer.origins import MAX_MARKS, Origin, Origins, thinned

NOT_CONTENT = frozenset(
    {"cache_control", "cachePoint", "type", "role", "defer_loading", "thinking_blocks", "reasoning_details"}
)
MAX_DEPTH = 12
MAX_BREADTH = 150


def parts(atom: Atom) -> list[Value]:
    if isinstance(atom, ListObject):
        return [item.value for item in atom.cell.value.items]
    if isinstance(atom, Record):
        return [cell.value for cell in atom.fields.values()]
    if isinstance(atom, Unknown):
        inner = [cell.value for cell in atom.fields.values()]
        return [*inner, Value((atom.view,))] if atom.view else inner
    return []


def things(value: Value, depth: int = MAX_DEPTH) -> Iterator[HeapObject]:
    """Yield every object with identity that a value holds, outermost first."""
    found = value.each(HeapObject)
    seen: set[HeapObject] = set()
    while found and depth:
        del found[MAX_BREADTH:]
        yield from found
        if depth := depth - 1:
            seen.update(found)
            level = [atom for thing in found for part in parts(thing) for atom in part.atoms]
            found = [atom for atom in level if isinstance(atom, HeapObject) and atom not in seen]


def origins_of(*values: Value, depth: int = MAX_DEPTH) -> Origins:
    """The origins of what the model would read in the values, leaving out thinking, cache markers and structure."""
    atom = values[0].atoms[0] if len(values) == 1 and len(values[0].atoms) == 1 and not values[0].taint else None
    if isinstance(atom, PLAIN) or (isinstance(atom, Unknown) and depth and not atom.view):
        return atom.origins if len(atom.origins) <= MAX_MARKS else thinned(set(atom.origins))
    found: set[Origin] = set()
    _gather(values, depth, found, set())
    return thinned(found)


def _gather(values: Iterable[Value], depth: int, found: set[Origin], seen: set[HeapObject]) -> None:
    for value in values:
        found |= value.taint
        for atom in value.atoms:
            if isinstance(atom, PLAIN):
                found |= atom.origins
            elif isinstance(atom, HeapObject):
                if depth and atom not in seen:
                    seen.add(atom)
                    if inner := _content(atom, found):
                        _gather(inner, depth - 1, found, seen)
            elif isinstance(atom, Function):  # A function in a request is a tool.
                found.add(Origin("literal", 0, atom.node.text, atom.node))


def _content(thing: HeapObject, found: set[Origin]) -> list[Value]:
    if isinstance(thing, Unknown):
        found.update(thing.origins)
        return parts(thing.view) if thing.view else []
    if isinstance(thing, ListObject):
        found.update(thing.taint)
        return parts(thing)
    assert isinstance(thing, Record)
    fields = thing.fields
    if ("type" in fields or "reasoningContent" in fields) and is_thinking(thing):
        return []
    if "cachePoint" in fields or ("defer_loading" in fields and thing.get("defer_loading").constant is True):
        return []
    if thing.rest:
        found.update(thing.rest.origins)
    said = [cell.value for key, cell in fields.items() if key not in NOT_CONTENT]
    return said or [thing.get("type")]  # A toolset is nothing but its type.


def content_origins(*values: Value) -> Origins:
    return frozenset(origin for origin in origins_of(*values) if origin.kind not in ("choice", "position", "untraced"))


def block_type(thing: HeapObject) -> str | None:
    if not isinstance(thing, Record):
        return None
    if "reasoningContent" in thing.fields:
        return "thinking"
    kind = thing.get("type").constant
    return kind if isinstance(kind, str) else None


def is_thinking(thing: HeapObject) -> bool:
    return block_type(thing) in THINKING


def has_thinking(value: Value) -> bool:
    return any(is_thinking(thing) for thing in things(value, 5))


def is_message(thing: HeapObject) -> bool:
    if isinstance(thing, Record):
        return "role" in thing.fields or ("type" not in thing.fields and _is_foreign(thing.root))
    return _is_foreign(thing)


def _is_foreign(thing: HeapObject) -> bool:
    return isinstance(thing, Unknown) and thing.is_element and not thing.drives


def foreign_element(thing: HeapObject) -> Unknown | None:
    """The element of an untraced list that a thing is, is part of, or was built from."""
    root: HeapObject | None = thing.root
    while isinstance(root, Unknown):
        if root.is_element and not root.drives:
            return root
        root = root.parent
    return None


def was_sent(thing: HeapObject) -> bool:
    return bool(thing.sent or thing.root.sent)


def is_old(thing: HeapObject) -> bool:
    """Whether an earlier request may have carried the object."""
    return was_sent(thing) or foreign_element(thing) is not None


def holds_old(items: Iterable[Item]) -> bool:
    for item in items:
        for atom in item.value.atoms:
            if isinstance(atom, HeapObject) and is_old(atom):
                return True
    return False


def sent_messages(items: Iterable[Item]) -> list[HeapObject]:
    return [atom for item in items for atom in item.value.atoms if isinstance(atom, HeapObject) and atom.root.is_turn]


def has_sent_message(items: Iterable[Item]) -> bool:
    for item in items:
        for atom in item.value.atoms:
            if isinstance(atom, HeapObject) and (atom.root if atom.source else atom).is_turn:
                return True
    return False


def holds_history(value: Value, depth: int = 3) -> bool:
    return any(isinstance(thing, ListObject) and has_sent_message(thing.items) for thing in things(value, depth))


def holds_conversation(value: Value) -> bool:
    """Whether the value is, or holds near its top level, a message, a reply or anything that a request has carried."""
    for thing in things(value, 3):
        if was_sent(thing) or (isinstance(thing, Record) and ("role" in thing.fields or thing.position is not None)):
            return True
        if isinstance(thing, Unknown) and thing.is_element and "role" in thing.fields:
            return True
    return False


def field(value: Value, *keys: str) -> Value:
    """A field of whatever dicts the value may be, without creating it."""
    for key in keys:
        value = union([atom.get(key) for atom in value.atoms if isinstance(atom, Record)])
    return value


def known_lists(value: Value) -> list[ListObject]:
    """The lists that the value may be, including unknowns that the program has already used as lists."""
    lists, views = [], []
    for atom in value.atoms:
        if isinstance(atom, ListObject):
            lists.append(atom)
        elif isinstance(atom, Unknown) and atom.view:
            views.append(atom.view)
    return lists + views


def contents(listing: ListObject) -> Value:
    return union(item.value for item in listing.items)


def elements(value: Value) -> list[Item]:
    return [item for listing in value.each(ListObject) for item in listing.items]
