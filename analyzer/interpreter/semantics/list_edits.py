"""Changing lists in place."""

from collections.abc import Iterable, Sequence

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import lists
from prefixlint.analyzer.interpreter.semantics.changes import altered
from prefixlint.analyzer.interpreter.semantics.machine import Iteration, Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    HeapObject,
    Item,
    Items,
    ListObject,
    Record,
    Text,
    Value,
    just,
    latest,
    text,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import elements, field, holds_old, is_message, is_old, origins_of
from prefixlint.analyzer.model import Cut
from prefixlint.analyzer.origins import NO_ORIGINS, UNORDERED, Origins, of_kind, without

MAX_FILTERS = 60
MAX_ALIKE = 14
"""More items than this from one place in a loop share the last slot."""
ADDERS = frozenset({"append", "extend", "insert", "appendleft"})
METHODS = ADDERS | {"pop", "popleft", "remove", "clear", "copy", "sort", "reverse"}


def store(
    machine: Machine, listing: ListObject, items: Iterable[Item], site: Node, taint: Origins | None = None
) -> None:
    machine.budget.steps += len(listing.items)
    new = Items(lists.capped(machine, list(items)), listing.taint if taint is None else taint)
    if not is_old(listing):
        listing.root.prepared_by.add(site)
    elif not lists.holds_messages(listing.items):
        before, after = (ListObject(site, machine.tick(), side) for side in (listing.items, new.items))
        altered(machine, listing, site, just(before), just(after))
    machine.heap.write(listing.cell, new, site)


def add(machine: Machine, listing: ListObject, new: Sequence[Item], site: Node, at: int | None = None) -> None:
    """Add items to a list. Items added in a loop inherit the cuts and the unreliable order of the loop's item."""
    taint = listing.taint
    for iteration in machine.iterations:
        if iteration.born > listing.born and not iteration.drives:
            taint |= iteration.order
            loop = iteration.node if iteration.subject else None
            new = [
                item.but(
                    cuts=latest(item.cuts, iteration.item.cuts),
                    loop=item.loop or loop,
                    first_loop=item.first_loop or iteration.item.first_loop or loop,
                )
                for item in new
            ]
            new = [_rendered(item, iteration) for item in new] if iteration.subject and iteration.over_turns else new
            tests = [guard for guard in machine.heap.guards if guard.tick > iteration.born and guard.causes]
            listing.filters = tuple(dict.fromkeys((*listing.filters, *tests)))[-MAX_FILTERS:]
    items = list(listing.items)
    alike = (
        [n for n, item in enumerate(items) if item.placed is site]
        if machine.iterations and len(items) > MAX_ALIKE
        else []
    )
    if len(alike) > MAX_ALIKE and not lists.holds_messages(new):
        last = items[alike[-1]]
        items[alike[-1]] = last.but(value=union([last.value, *(item.value for item in new)]), maybe=True)
    else:
        items[slice(len(items) if at is None else at, at)] = new
    if listing.maxlen:
        items = lists.marked(items, Cut("tail", listing.maxlen, machine.tick()))
    if lists.holds_messages(new) and of_kind(origins_of(*(item.value for item in new), depth=4), ["reply"]):
        machine.heap.write(machine.unanswered, NONE, None)
        machine.budget.widen()
    store(machine, listing, items, site, taint)


def _rendered(item: Item, iteration: Iteration) -> Item:
    """Give a copy of the loop's message the original's place, where edits are reported. Mark other items as derived."""
    roots = {thing.root for thing in item.value.each(HeapObject)}
    is_copy = any(thing.root in roots for thing in iteration.item.value.each(HeapObject))
    return item.but(placed=iteration.item.placed or item.placed) if is_copy else item.but(is_derived=True)


def extend(machine: Machine, listing: ListObject, value: Value, site: Node) -> None:
    source = lists.flatten(machine, value, site)
    add(machine, listing, [item if holds_old([item]) else item.but(placed=site) for item in source.items], site)
    machine.heap.write(listing.cell, Items(listing.items, listing.taint | source.taint), site)


def remove_at(machine: Machine, listing: ListObject, index: int | None, site: Node) -> Value:
    items = list(listing.items)
    found = lists.places(items, index)
    removed = union(items[at].value for at in found)
    if index is not None and index < 0 and field(removed, "role").constant == "assistant":
        machine.use(listing, "undoes", site)
    # Turns may be grouped, so that a tool call is cut along with its results.
    is_exact = index is not None and found and not holds_old([items[found[0]], *elements(items[found[0]].value)])
    if is_exact and listing.born < machine.last_request and not lists.holds_messages(items) and index != -1:
        items[found[0]] = items[found[0]].but(maybe=True)  # The real list may be longer than the traced one.
    elif found and (index == -1 or is_exact):
        del items[found[0]]
    elif index is None or index >= 0:
        if index != 0 and _repairs(site):
            return removed
        items = lists.marked(items, Cut("tail", site, machine.tick()))
    elif found:
        del items[found[0]]
    store(machine, listing, items, site)
    return removed


def _repairs(site: Node) -> bool:
    """Whether it joins neighbours of one role, or drops a tool call that has no result, whatever the history's size.

    Either does the same to a message before its first request as before each later one.
    """
    branch = site.inside((ir.If, ir.While, ir.For, ir.FunctionDef))
    if not isinstance(branch, ir.If) or any(branch.test.spelling("len")):
        return False
    pairs_ids = any(next(iter(site.scope.spelling(key)), None) for key in ("tool_use_id", "tool_call_id"))
    return pairs_ids or len(list(branch.test.spelling("role"))) > 1


def remove_value(machine: Machine, listing: ListObject, value: Value, site: Node) -> None:
    rest = [item for item in listing.items if item.value.atoms != value.atoms]
    is_turn = any(is_message(thing) for thing in value.each(HeapObject))
    if len(rest) < len(listing.items) and not (is_turn and listing.items[-1].value.atoms != value.atoms):
        store(machine, listing, rest, site)
    else:
        store(machine, listing, lists.marked(listing.items, Cut("filter", site, machine.tick())), site)


def set_item(machine: Machine, listing: ListObject, key: Value, value: Value, site: Node) -> None:
    items = list(listing.items)
    index = lists.position(key)
    found = lists.places(items, index, exact=True)[-MAX_ALIKE:]
    for at in found:
        _stand_in(machine, items[at].value, value, site, selective=index is None)
        new = value if len(found) == 1 else union([items[at].value, value])
        items[at] = items[at].but(value=new, placed=site)
    before = listing.items
    store(machine, listing, items, site)
    if any(
        iteration.item.cuts and not iteration.drives for iteration in machine.iterations
    ) and not lists.holds_messages(items):
        # A loop over a slice sees every block, though the program replaces only some.
        altered(machine, listing, site, union(before[at].value for at in found), value)
        either = (old.but(value=union([old.value, new.value])) for old, new in zip(before, items, strict=True))
        machine.heap.write(listing.cell, Items(tuple(either), listing.taint), site)


def _stand_in(machine: Machine, old: Value, new: Value, site: Node, selective: bool) -> None:
    """Treat a message that replaces another in a list as a changed version of it."""
    for before in old.each(Record)[:1]:
        for after in new.each(Record):
            if after.source and after.sent == machine.last_request:
                continue  # It is stored in the form in which it has just been sent.
            if after is not before and "role" in after.fields and (after.sent or not after.source):
                after.source = after.source or (before if after not in before.lineage() else None)
                altered(machine, after, site, just(before), just(after), selective or bool(before.sent))


def set_slice(machine: Machine, listing: ListObject, target: ir.Subscript, value: Value | None, site: Node) -> None:
    """Assign to a slice or, with no value, delete it."""
    lower, upper, _ = target.key.kids
    new = list(lists.flatten(machine, value, site).items) if value else []
    start = 0 if isinstance(lower, ir.Empty) else lists.position(machine.eval(lower))
    stop = None if isinstance(upper, ir.Empty) else machine.eval(upper).constant
    items = list(listing.items)
    if isinstance(upper, ir.Empty):
        if start is not None and start < -1:
            machine.use(listing, "undoes", site)
        kept = (
            items[:start] if start is not None else lists.marked(items, Cut("head", site, machine.tick(), lower.code))
        )
        store(machine, listing, [*kept, *new], site)
    elif start is not None and stop == start:
        add(machine, listing, [item.but(placed=site) for item in new], site, start)
    else:
        store(machine, listing, [*new, *lists.marked(items, Cut("tail", site, machine.tick()))], site)


def method(machine: Machine, listing: ListObject, name: str, arguments: Arguments) -> Value:
    site, first = arguments.node, arguments.get(0)
    match name:
        case "append" | "add":
            add(machine, listing, [Item(first, site)], site)
        case "extend" | "update":
            extend(machine, listing, first, site)
        case "appendleft":
            add(machine, listing, [Item(first, site)], site, 0)
        case "insert":
            add(machine, listing, [Item(arguments.get(1), site)], site, lists.position(first) or 0)
        case "pop" | "popleft":
            return remove_at(machine, listing, lists.position(first) if first.atoms else -(name == "pop"), site)
        case "remove" | "discard":
            remove_value(machine, listing, first, site)
        case "clear":
            store(machine, listing, [], site, NO_ORIGINS)
        case "copy":
            return just(lists.flatten(machine, just(listing), site))
        case "sort":
            store(machine, listing, listing.items, site, without(listing.taint, UNORDERED))
        case "reverse":
            store(machine, listing, reversed(listing.items), site)
        case "index" if places := [at for at, item in enumerate(listing.items) if item.value.atoms == first.atoms]:
            return just(Text(NO_ORIGINS, places[0], listing))
        case "union" | "difference" | "intersection":
            return lists.concatenate(machine, site, [listing, lists.flatten(machine, first, site)])
        case _:
            return text(origins_of(just(listing), *arguments.values, depth=2))
    return NONE
