"""Questions about values that need no machine."""

from collections.abc import Iterable, Iterator

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.origins import Origin, Origins, thinned
from prefixlint.analyzer.values.atoms import (
    Atom,
    Const,
    Function,
    Item,
    Listing,
    Record,
    Text,
    Thing,
    Unknown,
    Value,
    union,
)

NOT_CONTENT = frozenset(
    {"cache_control", "cachePoint", "type", "role", "defer_loading", "thinking_blocks", "reasoning_details"}
)
MAX_DEPTH = 12
MAX_BREADTH = 150


def parts(atom: Atom) -> list[Value]:
    if isinstance(atom, Listing):
        return [item.value for item in atom.items]
    if isinstance(atom, Record):
        return [cell.value for cell in atom.fields.values()]
    if isinstance(atom, Unknown):
        inner = [cell.value for cell in atom.fields.values()]
        return [*inner, Value((atom.view,))] if atom.view else inner
    return []


def things(value: Value, depth: int = MAX_DEPTH) -> Iterator[Thing]:
    """Everything with identity that a value holds, outermost first."""
    seen: set[Thing] = set()
    level = [value]
    for _ in range(depth):
        found = [atom for part in level for atom in part.atoms if isinstance(atom, Thing) and atom not in seen]
        if not found:
            return
        found = found[:MAX_BREADTH]
        seen.update(found)
        yield from found
        level = [part for thing in found for part in parts(thing)]


def origins_of(*values: Value, depth: int = MAX_DEPTH) -> Origins:
    """What the model would read in a value: thinking, cache markers and structure are left out."""
    found: set[Origin] = set()
    seen: set[Thing] = set()

    def visit(value: Value, left: int) -> None:
        found.update(value.taint)
        for atom in value.atoms:
            if isinstance(atom, Const | Text):
                found.update(atom.origins)
            elif isinstance(atom, Function):  # As a tool.
                found.add(Origin("literal", 0, atom.node.text, atom.node))
            elif isinstance(atom, Thing) and atom not in seen and left:
                seen.add(atom)
                for part in _content(atom, found):
                    visit(part, left - 1)

    for value in values:
        visit(value, depth)
    return thinned(found)


def _content(thing: Thing, found: set[Origin]) -> list[Value]:
    if isinstance(thing, Unknown):
        found.update(thing.origins)
        return parts(thing.view) if thing.view else []
    if isinstance(thing, Listing):
        found.update(thing.taint)
        return parts(thing)
    assert isinstance(thing, Record)
    if is_thinking(thing) or "cachePoint" in thing.fields or thing.get("defer_loading").constant is True:
        return []
    if thing.rest:
        found.update(thing.rest.origins)
    return [cell.value for key, cell in thing.fields.items() if key not in NOT_CONTENT]


def substance(*values: Value) -> Origins:
    return frozenset(origin for origin in origins_of(*values) if origin.kind not in ("choice", "untraced"))


def block_type(thing: Thing) -> str | None:
    if not isinstance(thing, Record):
        return None
    if "reasoningContent" in thing.fields:
        return "thinking"
    kind = thing.get("type").constant
    return kind if isinstance(kind, str) else None


def is_thinking(thing: Thing) -> bool:
    return block_type(thing) in THINKING


def has_thinking(value: Value) -> bool:
    return any(is_thinking(thing) for thing in things(value, 5))


def is_message(thing: Thing) -> bool:
    if isinstance(thing, Record):
        return "role" in thing.fields or ("type" not in thing.fields and _is_foreign(thing.root))
    return _is_foreign(thing)


def _is_foreign(thing: Thing) -> bool:
    return isinstance(thing, Unknown) and thing.is_element and not thing.drives


def foreign_element(thing: Thing) -> Unknown | None:
    """The element of an untraced list that a thing is, is part of, or was built from."""
    root: Thing | None = thing.root
    while isinstance(root, Unknown):
        if root.is_element and not root.drives:
            return root
        root = root.parent
    return None


def was_sent(thing: Thing) -> bool:
    return bool(thing.sent or thing.root.sent)


def is_old(thing: Thing) -> bool:
    """Whether an earlier request may have carried it."""
    return was_sent(thing) or foreign_element(thing) is not None


def holds_old(items: Iterable[Item]) -> bool:
    return any(is_old(thing) for item in items for thing in item.value.each(Thing))


def sent_messages(items: Iterable[Item]) -> list[Thing]:
    return [thing for item in items for thing in item.value.each(Thing) if thing.root.is_turn]


def has_sent_message(items: Iterable[Item]) -> bool:
    atoms = (atom for item in items for atom in item.value.atoms)
    return any(isinstance(atom, Thing) and atom.root.is_turn for atom in atoms)


def holds_history(value: Value, depth: int = 3) -> bool:
    return any(isinstance(thing, Listing) and has_sent_message(thing.items) for thing in things(value, depth))


def holds_talk(value: Value) -> bool:
    """Whether it is, or closely holds, a message, a reply or a list from outside that a request has carried."""
    for thing in things(value, 3):
        if was_sent(thing) or (isinstance(thing, Record) and ("role" in thing.fields or thing.position is not None)):
            return True
        if isinstance(thing, Unknown) and thing.is_element and "role" in thing.fields:
            return True
    return False


def field(value: Value, *keys: str) -> Value:
    """A field of whatever dicts the value may be, without creating it."""
    for key in keys:
        value = union(record.get(key) for record in value.each(Record))
    return value


def known_lists(value: Value) -> list[Listing]:
    """The lists that it may be, with each unknown that the program has already used as one."""
    return [*value.each(Listing), *(one.view for one in value.each(Unknown) if one.view)]


def contents(listing: Listing) -> Value:
    return union(item.value for item in listing.items)


def elements(value: Value) -> list[Item]:
    return [item for listing in value.each(Listing) for item in listing.items]
