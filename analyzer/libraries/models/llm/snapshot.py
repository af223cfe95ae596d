"""Freezes the messages of a request, since the program goes on changing them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values import halves
from prefixlint.analyzer.interpreter.values.atoms import (
    ANY_KEY,
    HeapObject,
    Item,
    ListObject,
    Mark,
    Record,
    Value,
    just,
)
from prefixlint.analyzer.interpreter.values.heap import PathCondition
from prefixlint.analyzer.interpreter.values.inspect import (
    block_type,
    elements,
    field,
    foreign_element,
    has_thinking,
    origins_of,
    parts,
    things,
)
from prefixlint.analyzer.model import Block, Change, Message
from prefixlint.analyzer.origins import CHANGING, POSITIONAL, literals, of_kind

MESSAGE_FEATURES = frozenset({"clear_at", "output_config", "cache_control", "cachePoint"})
BLOCK_FEATURES = frozenset({"tool_addition", "tool_removal", "tool_definition"})
OTHER_SPELLINGS = {"toolUse": "tool_use", "toolResult": "tool_result", "text": "text"}


def history(machine: Machine, listing: ListObject) -> tuple[Message, ...]:
    messages = [
        _message(machine, listing, slot, item, thing)
        for slot, item in enumerate(listing.items)
        for thing in item.value.each(HeapObject)
        if not isinstance(thing, ListObject)
    ]
    return tuple(_once(messages, halves.lossless_starts(listing.items, machine.last_request)))


def _once(messages: Sequence[Message], starts: set[str]) -> Iterator[Message]:
    """Yields each message once, at its place in the tail.

    A cut marks items and removes none, so `head + tail` holds each message twice.
    """
    choices = Counter(message.slot for message in messages)
    for at, message in enumerate(messages):
        twins = [other for other in messages if other.identity is message.identity and other.slot != message.slot]
        is_sure = all(choices[version.slot] == 1 for version in [*twins, message])
        if twins and is_sure and all(cut.kind == "head" for version in [*twins, message] for cut in version.cuts):
            message = replace(message, is_repeated=True)
        twins = [twin for twin in twins if twin.cuts or message.cuts]
        if not any(twin in messages[at + 1 :] for twin in twins):
            cuts = halves.without_halves((cut for version in [*twins, message] for cut in version.cuts), starts)
            yield replace(message, cuts=cuts) if cuts != message.cuts else message


def _message(machine: Machine, listing: ListObject, slot: int, item: Item, thing: HeapObject) -> Message:
    value = just(thing)
    inner = list(things(value, 6))
    role = field(value, "role")
    cell = thing.fields.get("content") or thing.fields.get("parts") if isinstance(thing, Record) else None
    element = foreign_element(thing)
    blocks = tuple(_blocks(value))
    return Message(
        role=role.constant if isinstance(role.constant, str) else None,
        node=thing.node,
        placed=item.placed or thing.node,
        identity=thing.root,
        born=thing.root.born,
        slot=slot,
        maybe=item.maybe or len(item.value.atoms) > 1,
        content=origins_of(value),
        content_node=cell.site if cell else None,
        blocks=blocks,
        lost_thinking=not has_thinking(value) and _had_thinking(thing),
        cuts=item.cuts,
        changes=tuple(_changes(machine, inner, item)),
        filtered_by=next((guard.node for guard in listing.one_sided_filters), None),
        foreign=element.node if element else None,
        reloaded=any(version.reloaded for version in thing.lineage()),
        is_derived=item.is_derived,
        features=features(inner),
        urls=tuple(_urls(inner)),
    )


def _had_thinking(thing: HeapObject) -> bool:
    was_stripped = any(
        mark.change.only_thinking for version in thing.lineage() for mark in version.changes.value.each(Mark)
    )
    return was_stripped or any(has_thinking(just(earlier)) for earlier in thing.lineage() if not earlier.reloaded)


def features(found: Sequence[HeapObject]) -> frozenset[str]:
    records = [thing for thing in found if isinstance(thing, Record)]
    keys = {key for record in records for key, value in record.entries() if key in MESSAGE_FEATURES}
    return frozenset(keys | {kind for record in records if (kind := block_type(record)) in BLOCK_FEATURES and kind})


def _blocks(message: Value) -> Iterator[Block]:
    for key in ("thinking_blocks", "reasoning_details", "content", "parts", "tool_calls"):
        lists = field(message, key).each(ListObject)
        for item in max((listing.items for listing in lists), key=len, default=()):
            for record in item.value.each(Record):
                spelled = next((kind for name, kind in OTHER_SPELLINGS.items() if name in record.fields), None)
                kind = "tool_use" if key == "tool_calls" else block_type(record) or spelled
                position = _position(record) if key == "content" else None
                is_unsigned = record.get("type").constant == "thinking" and not record.rest
                is_unsigned &= {"signature", ANY_KEY}.isdisjoint(record.fields)
                if record.get("signature").constant == "" and (thinking := record.fields.get("thinking")):
                    yield Block(kind, position, item.placed, thinking.site or item.loop, True)
                elif key == "tool_calls":  # These are apart from the thinking, so picking them drops none.
                    yield Block(kind, position, item.placed, None)
                else:
                    yield Block(kind, position, item.placed, item.loop, is_unsigned, item.first_loop)


def _position(block: Record) -> int | None:
    for earlier in block.lineage():
        if isinstance(earlier, Record) and earlier.position is not None:
            return earlier.position
    places = {origin.detail for origin in of_kind(origins_of(*parts(block)), ["reply"]) if origin.detail}
    return int(places.pop()) if len(places) == 1 else None


def _changes(machine: Machine, inner: Sequence[HeapObject], item: Item) -> Iterator[Change]:
    marks = {mark: None for thing in inner for version in thing.lineage() for mark in version.changes.value.each(Mark)}
    for mark in marks:
        ended = [guard for guard in mark.guards if guard not in machine.heap.guards]
        is_partial = mark.slices - {cut.node for cut in item.cuts}
        if not mark.repeats or is_partial or any(_is_selective(guard, mark.change) for guard in ended):
            yield mark.change


def _is_selective(guard: PathCondition, change: Change) -> bool:
    """Whether a test may treat one message differently at different requests."""
    if guard.subject:
        return bool(of_kind(guard.causes, POSITIONAL))
    statement = guard.node.statement
    encloses = isinstance(statement, (ir.If, ir.While)) and any(map(statement.contains, (change.node, *change.stack)))
    return bool(of_kind(guard.causes, CHANGING | POSITIONAL if encloses else ["length", "position"]))


def _urls(inner: Sequence[HeapObject]) -> Iterator[tuple[str, Node]]:
    for thing in inner:
        if isinstance(thing, Record) and block_type(thing) == "url" and (cell := thing.fields.get("url")):
            origins = origins_of(cell.value)
            if not of_kind(origins, CHANGING | {"input"}):
                yield "".join(cell.value.strings or sorted(literals(origins))), cell.site or thing.node


def mark_sent(value: Value, tick: int) -> None:
    for item in elements(value):
        for message in item.value.each(HeapObject):
            message.root.is_turn = True
        for thing in things(item.value, 6):
            for earlier in thing.lineage():
                earlier.sent = earlier.sent or tick
