"""Marks changes to things that a request has already carried."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import HeapObject, ListObject, Mark, Record, Value
from prefixlint.analyzer.interpreter.values.inspect import (
    block_type,
    content_origins,
    is_old,
    is_thinking,
    things,
    was_sent,
)
from prefixlint.analyzer.model import Change


def altered(machine: Machine, thing: HeapObject, site: Node, old: Value, new: Value, selective: bool = False) -> None:
    """Record that a part of `thing` changes from `old` to `new`, and mark it if a request may have carried it."""
    if not is_old(thing):
        thing.root.prepared_by.add(site)
        return
    is_sliced = any(iteration.item.cuts and not iteration.drives for iteration in machine.iterations)
    same_text = content_origins(old) == content_origins(new) and not (is_sliced and _shortens(site))
    less_thinking = _thinking(new) < _thinking(old)
    rebuilt = [thing for thing in things(new, 3) if isinstance(thing, ListObject) and thing.born > machine.last_request]
    filters = tuple(guard for listing in rebuilt for guard in listing.one_sided_filters)
    # Content from outside has blocks of unknown types, so only the test shows what a filter takes out.
    less_thinking |= bool(filters) and all(_asks_for_thinking(guard.node) for guard in filters)
    is_cut = any(item.cuts for listing in rebuilt for item in listing.items)
    # A list that may have lost items has the same origins as before.
    if same_text and not less_thinking and (not (filters or is_cut) or _gains_marker(machine, new)):
        return
    slices = frozenset(
        cut.node for iteration in machine.iterations if not iteration.drives for cut in iteration.item.cuts
    )
    in_place = bool(thing.sent)
    repeats = not (in_place and was_sent(thing)) or site in thing.root.prepared_by
    # A message class's own `replace` or the like is not the edit: its caller is.
    own = thing.cls.node if isinstance(thing, Record) and thing.cls else None
    site = next((place for place in (site, *reversed(machine.calls)) if not own or not own.contains(place)), site)
    change = Change(
        site, machine.tick(), block_type(thing) or "message", same_text and less_thinking, in_place, machine.calls
    )
    mark = Mark(change, repeats and not selective, machine.heap.guards + filters, slices)
    earlier = (earlier_mark for earlier_mark in thing.changes.value.each(Mark) if earlier_mark.change.node is not site)
    machine.heap.write(thing.changes, Value((*earlier, mark)), None)


def _asks_for_thinking(test: Node) -> bool:
    """Whether a test looks for thinking by block type, field or SDK class. Variable names do not count."""
    words = (node.text for node in test.walk() if not isinstance(node, ir.Name) or node.text.endswith("Block"))
    return any("thinking" in word.lower() for word in words)


def _gains_marker(machine: Machine, value: Value) -> bool:
    """Whether a new block has `cache_control`, which suggests that the list was rebuilt only to add that marker."""
    blocks = (thing for thing in things(value, 2) if isinstance(thing, Record) and thing.born > machine.last_request)
    return any("cache_control" in block.fields for block in blocks)


def _thinking(value: Value) -> int:
    return sum(is_thinking(thing) for thing in things(value, 2))


def _shortens(site: Node) -> bool:
    """Whether the statement assigns a slice. Origins cannot tell text shortened now from text shortened earlier."""
    return isinstance(site, ir.Assign) and any(isinstance(node, ir.Slice) for node in site.value.walk())
