"""Widens the result of a function that transforms a history, so that chained calls do not multiply message versions.

One version of each message is kept, with the change marks of all versions, so cuts and changes stay visible.
"""

from collections import defaultdict

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import dicts
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values import halves
from prefixlint.analyzer.interpreter.values.atoms import (
    HeapObject,
    Item,
    ListObject,
    Mark,
    Record,
    Unknown,
    Value,
    just,
    latest,
    union,
)
from prefixlint.analyzer.interpreter.values.inspect import has_thinking, known_lists, things

MAX_VERSIONS = 2
Versions = list[tuple[Item, HeapObject]]


def widened(machine: Machine, given: ListObject, result: Value, began: int, node: Node) -> Value:
    outputs = known_lists(result)
    versions: dict[HeapObject, Versions] = defaultdict(list)
    for item in (item for output in outputs for item in output.items):
        for thing in item.value.each(HeapObject):
            versions[thing.root].append((item, thing))
    old = {thing.root for item in given.items for thing in item.value.each(HeapObject)}
    repairs = {root for root, found in versions.items() if root.born > began and _is_repair(found)}
    is_messy = repairs or any(len({thing for _, thing in found}) > MAX_VERSIONS for found in versions.values())
    if (
        old.isdisjoint(versions)
        or not (is_messy or len(outputs) > 1)
        or any(isinstance(root, ListObject) for root in versions)
    ):
        return result
    starts = set[str]().union(*(halves.lossless_starts(output.items, machine.last_request) for output in outputs))
    kept = [slot for item in given.items if (slot := _slot(machine, item, versions, starts))]
    ahead, behind = _added(outputs, old, repairs)
    joined = ListObject(
        node, machine.tick(), [*ahead, *kept, *behind], given.taint.union(*(output.taint for output in outputs))
    )
    joined.filters = next((output.filters for output in outputs if output.filters and len(outputs) == 1), ())
    return just(joined)


def _is_repair(found: Versions) -> bool:
    """Whether a loop adds the message only sometimes. Such a repair depends only on what the history holds."""
    return all(item.maybe and thing.node.inside(ir.For) for item, thing in found)


def _slot(machine: Machine, item: Item, versions: dict[HeapObject, Versions], starts: set[str]) -> Item | None:
    groups = [found for thing in item.value.each(HeapObject) if (found := versions.get(thing.root))]
    if not groups:
        return None
    # A head that was copied, with the rest put behind it, has lost nothing.
    made = (cut for found in groups for version, _ in found for cut in version.cuts if cut.kind != "head")
    cuts = latest(item.cuts, halves.without_halves(made, starts))
    value = union(
        just(representative)
        for found in groups
        for representative in _representatives(machine, [thing for _, thing in found])
    )
    return item.but(value=value, cuts=cuts)


def _representatives(machine: Machine, found: list[HeapObject]) -> list[HeapObject]:
    """Keep one version with thinking and one without, since a cut is harmless only if the thinking is stripped."""
    by_thinking: dict[bool, list[HeapObject]] = defaultdict(list)
    for thing in dict.fromkeys(found):
        by_thinking[has_thinking(just(thing))].append(thing)
    return [_merged(machine, group) for group in by_thinking.values()]


def _merged(machine: Machine, group: list[HeapObject]) -> HeapObject:
    chosen = min(group, key=lambda thing: (len(_marks(thing)), thing.born))
    missing = {mark: None for thing in group for mark in _marks(thing) if mark not in _marks(chosen)}
    if not missing or not isinstance(chosen, (Record, Unknown)):
        return chosen
    copy = dicts.copy(machine, chosen, chosen.node, chosen.kind if isinstance(chosen, Record) else "dict")
    copy.cls = chosen.cls if isinstance(chosen, Record) else None
    copy.changes.value = Value(tuple(missing))
    return copy


def _marks(thing: HeapObject) -> list[Mark]:
    return [
        mark
        for part in things(just(thing), 4)
        for version in part.lineage()
        for mark in version.changes.value.each(Mark)
    ]


def _added(outputs: list[ListObject], old: set[HeapObject], repairs: set[HeapObject]) -> tuple[list[Item], list[Item]]:
    """The new messages ahead of the old ones, and those behind them."""
    sides: tuple[dict[Node, Item], dict[Node, Item]] = {}, {}
    for output in outputs:
        last_old = max((at for at, item in enumerate(output.items) if not old.isdisjoint(_roots(item))), default=-1)
        for at, item in enumerate(output.items):
            if new := [
                thing for thing in item.value.each(HeapObject) if thing.root not in old and thing.root not in repairs
            ]:
                added = item.but(value=just(new[-1]), maybe=item.maybe or len(outputs) > 1)
                sides[at > last_old].setdefault(new[-1].root.node, added)
    return list(sides[0].values()), list(sides[1].values())


def _roots(item: Item) -> set[HeapObject]:
    return {thing.root for thing in item.value.each(HeapObject)}
