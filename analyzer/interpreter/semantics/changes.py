"""Marks changes to things that a request has already carried."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Listing, Mark, Record, Thing, Value
from prefixlint.analyzer.interpreter.values.inspect import block_type, is_old, is_thinking, substance, things, was_sent
from prefixlint.analyzer.model import Change


def altered(machine: Machine, thing: Thing, site: Node, old: Value, new: Value, selective: bool = False) -> None:
    """Part of `thing` goes from `old` to `new`."""
    if not is_old(thing):
        thing.root.prepared_by.add(site)
        return
    is_sliced = any(turn.item.cuts and not turn.drives for turn in machine.passes)
    same_text = substance(old) == substance(new) and not (is_sliced and _shortens(site))
    less_thinking = _thinking(new) < _thinking(old)
    rebuilt = [one for one in things(new, 3) if isinstance(one, Listing) and one.born > machine.last_request]
    filters = tuple(guard for listing in rebuilt for guard in listing.one_sided_filters)
    # Content from outside has blocks of unknown types, so only the test shows what a filter takes out.
    less_thinking |= bool(filters) and all(_asks_for_thinking(guard.node) for guard in filters)
    is_cut = any(item.cuts for listing in rebuilt for item in listing.items)
    # A list that may have lost items has the same origins as before.
    if same_text and not less_thinking and (not (filters or is_cut) or _gains_marker(machine, new)):
        return
    slices = frozenset(cut.node for turn in machine.passes if not turn.drives for cut in turn.item.cuts)
    in_place = bool(thing.sent)
    repeats = not (in_place and was_sent(thing)) or site in thing.root.prepared_by
    # A message class's own `replace` or the like is not the edit: its caller is.
    own = thing.cls.node if isinstance(thing, Record) and thing.cls else None
    site = next((one for one in (site, *reversed(machine.calls)) if not own or not own.contains(one)), site)
    change = Change(
        site, machine.tick(), block_type(thing) or "message", same_text and less_thinking, in_place, machine.calls
    )
    mark = Mark(change, repeats and not selective, machine.heap.guards + filters, slices)
    earlier = (one for one in thing.changes.value.each(Mark) if one.change.node is not site)
    machine.heap.write(thing.changes, Value((*earlier, mark)), None)


def _asks_for_thinking(test: Node) -> bool:
    """By a block's type, a field or one of the SDK's classes, and not by what a variable is called."""
    words = (node.text for node in test.walk() if not isinstance(node, ir.Name) or node.text.endswith("Block"))
    return any("thinking" in word.lower() for word in words)


def _gains_marker(machine: Machine, value: Value) -> bool:
    """Blocks are taken apart and joined again to put a cache marker on one of them."""
    blocks = (thing for thing in things(value, 2) if isinstance(thing, Record) and thing.born > machine.last_request)
    return any("cache_control" in block.fields for block in blocks)


def _thinking(value: Value) -> int:
    return sum(is_thinking(thing) for thing in things(value, 2))


def _shortens(site: Node) -> bool:
    """Text that may have been shortened before has the same origins as text that is shortened now."""
    return isinstance(site, ir.Assign) and any(isinstance(node, ir.Slice) for node in site.value.walk())
