"""Reading lists: indexes, slices and concatenation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    ANY_KEY,
    Atom,
    Const,
    HeapObject,
    Item,
    ListObject,
    Record,
    Text,
    Unknown,
    Value,
    const,
    just,
    latest,
    text,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import elements, field, holds_old, is_message, origins_of, was_sent
from prefixlint.analyzer.model import Cut
from prefixlint.analyzer.origins import NO_ORIGINS, UNORDERED, Origin, of_kind, without

MAX_ITEMS = 120
KEPT_FIRST, KEPT_LAST = 4, 8


def view(machine: Machine, unknown: Unknown) -> ListObject:
    """An unknown value as a list: one element stands for all that it held before the trace began."""
    if not unknown.view:
        if unknown.table and unknown.payload:
            items = elements(unknown.payload)
        else:
            origins = without(unknown.origins, UNORDERED) | {Origin("untraced", 0, unknown.name, unknown.node)}
            element = machine.unknown(unknown.node, origins, unknown.name + "[]")
            element.is_element, element.parent = True, unknown
            if unknown.declared:
                inner = (node.key for node in unknown.declared[0].walk() if isinstance(node, ir.Subscript))
                element.declared = next(
                    ((argument, unknown.declared[1]) for argument in inner if not isinstance(argument, ir.Subscript)),
                    None,
                )
            items = [Item(just(element), unknown.node, maybe=True)]
        marked = (item.but(cuts=item.cuts + unknown.cuts) for item in items)
        unknown.view = ListObject(unknown.node, unknown.born, marked, frozenset(of_kind(unknown.origins, UNORDERED)))
    return unknown.view


def as_list(machine: Machine, atom: Atom, node: Node) -> ListObject | None:
    """The list of items that iterating over the atom gives."""
    if isinstance(atom, ListObject):
        return atom
    if isinstance(atom, Unknown):
        return view(machine, atom)
    if isinstance(atom, Text):
        return ListObject(node, machine.tick(), [Item(just(atom), node, maybe=True)])
    if isinstance(atom, Const) and isinstance(atom.value, (str, bytes)) and atom.value:
        return as_list(machine, Text(atom.origins), node)
    if isinstance(atom, Record) and atom.kind == "row":
        return ListObject(node, machine.tick(), [Item(value) for key, value in atom.entries() if isinstance(key, int)])
    if isinstance(atom, Record) and atom.kind == "dict":
        return ListObject(node, machine.tick(), [Item(key_value(atom, key), node) for key, _ in atom.entries()])
    if isinstance(atom, Record) and (events := atom.get("__iter__").only(ListObject)):
        return events
    if method := machine.method(atom, "__iter__", node):
        given = machine.call(method, Arguments(node))
        return flatten(
            machine, Value(tuple(returned for returned in given.atoms if not isinstance(returned, Record))), node
        )
    return None


def key_value(record: Record, key: object) -> Value:
    return text(origins_of(record.get(ANY_KEY), depth=1)) if key is ANY_KEY else const(key, record.node)


def as_lists(machine: Machine, value: Value, node: Node) -> list[ListObject]:
    return [listing for atom in value.atoms if (listing := as_list(machine, atom, node))]


def flatten(machine: Machine, value: Value, node: Node) -> ListObject:
    """One new list with the items of whichever list the value is."""
    result = ListObject(node, machine.tick())
    sources = as_lists(machine, value, node)
    machine.each(node, value, sources, lambda source: machine.heap.write(result.cell, source.cell.value, None))
    merged = ListObject(node, machine.tick(), result.items, result.taint | value.taint)
    merged.filters = next((source.filters for source in sources if source.filters), ())
    merged.source = sources[0] if len(sources) == 1 else None
    return merged


def concatenate(machine: Machine, node: Node, parts: Sequence[ListObject]) -> Value:
    items: list[Item] = []
    for number, part in enumerate(parts):
        ahead = not holds_old(part.items) and any(holds_old(later.items) for later in parts[number + 1 :])
        items += [item.but(placed=node) for item in part.items] if ahead else part.items
    result = ListObject(node, machine.tick(), items[-MAX_ITEMS:], NO_ORIGINS.union(*(part.taint for part in parts)))
    result.filters = next((part.filters for part in parts if part.filters), ())
    return just(result)


def capped(machine: Machine, items: list[Item]) -> tuple[Item, ...]:
    """Cap the length of a list. A long history shows nothing that a short one does not, so its middle is dropped."""
    if len(items) > KEPT_FIRST + KEPT_LAST and holds_messages(items):
        items = _widened(items)
    if len(items) > KEPT_FIRST + KEPT_LAST and holds_messages(items[KEPT_FIRST:-KEPT_LAST]):
        middle = items[KEPT_FIRST:-KEPT_LAST]
        dropped = [item for item in middle if holds_sent([item]) or len(middle) > KEPT_LAST]
        dropped += _stranded(items, {id(item) for item in dropped})
        machine.seen.forgotten.update(thing.root for item in dropped for thing in item.value.each(HeapObject))
        items = [item for item in items if not any(item is removed for removed in dropped)]
    return tuple(items[-MAX_ITEMS:])


def _widened(items: list[Item]) -> list[Item]:
    """Merge each run of three or more optional messages between replies into one slot."""
    merged: list[Item] = []
    for (is_optional, is_reply), run in groupby(items, lambda item: (item.maybe, _is_reply(item))):
        first, *rest = run
        if is_optional and not is_reply and len(rest) > 1:
            cuts = latest(first.cuts, *(item.cuts for item in rest))
            merged.append(first.but(value=union([first.value, *(item.value for item in rest)]), cuts=cuts))
        else:
            merged += [first, *rest]
    return merged


def _is_reply(item: Item) -> bool:
    return not {"assistant", "system"}.isdisjoint(field(item.value, "role").strings)


def _stranded(items: list[Item], dropped: set[int]) -> Iterator[Item]:
    """Yield the system messages next to dropped items, which would look misplaced if they were kept."""
    runs = [list(run) for _, run in groupby(items, _is_system)]
    for at, run in enumerate(runs):
        beside = [*(runs[at - 1][-1:] if at else []), *(following[0] for following in runs[at + 1 : at + 2])]
        if _is_system(run[0]) and any(id(item) in dropped for item in beside):
            yield from run


def _is_system(item: Item) -> bool:
    return "system" in field(item.value, "role").strings


def index_of(machine: Machine, source: ListObject, at: int, node: Node) -> Value:
    origins = machine.fresh("position", node)
    return text(origins) if any(map(_is_foreign, source.items)) else just(Text(origins, at, source))


def indexes(machine: Machine, source: ListObject, node: Node) -> list[Item]:
    return [item.but(value=index_of(machine, source, at, node)) for at, item in enumerate(source.items)]


def position(key: Value) -> int | None:
    index = key.only(Text)
    if index and index.counted and index.position is not None and index.position >= len(index.counted.items) - 1:
        return index.position - len(index.counted.items) if index.position < len(index.counted.items) else None
    number = index.position if index else key.constant
    return number if isinstance(number, int) else None


def places(items: Sequence[Item], index: int | None, exact: bool = False) -> list[int]:
    """Which items an index may mean, given that some may be absent."""
    if index is None:
        return list(range(len(items)))
    order = list(range(len(items)) if index >= 0 else reversed(range(len(items))))
    skip = index if index >= 0 else -index - 1
    found = order[skip : skip + 1]
    spare = 0 if exact else sum(items[at].maybe for at in order[: skip + 1])
    for at in order[skip + 1 :]:
        # Code that touches the last message means the one it has just added.
        if not spare or (index < 0 and holds_old([items[at]]) and not holds_old([items[found[0]]])):
            break
        if field(items[at].value, "type").constant == "compaction":
            break  # A compaction block opens a reply, and never ends one.
        found.append(at)
        spare -= not items[at].maybe
    return found


def item_at(machine: Machine, listing: ListObject, key: Value, node: Node) -> Value:
    index = position(key)
    if index != -1:
        machine.use(listing, "indexes", node)
    signatures = [field(item.value, "signature") for item in listing.items[:2]] if key.constant == 0 else []
    if (said := of_kind(origins_of(*signatures), ["reply"])) and _is_taken_for_text(node):
        machine.seen.first_blocks.update(dict.fromkeys((node, origin.tick - 1) for origin in said))
    found = places(listing.items, index, exact=bool(key.only(Text)))
    if not found and all(any(number.counted for number in item.value.each(Text)) for item in listing.items):
        found = list(range(len(listing.items)))  # A real history is longer than the traced one, and has more indexes.
    value = union(listing.items[at].value for at in found)
    return value.tainted(origins_of(key, depth=1)) if index is None and not holds_messages(listing.items) else value


@memoized
def _is_taken_for_text(block: Node) -> bool:
    """Whether code reads `blocks[0].text`, directly or through a variable, without checking the block's type."""
    statement = block.statement
    is_named = isinstance(statement, ir.Assign) and statement.value is block and isinstance(statement.target, ir.Name)
    code = statement.first.code if is_named else block.code
    reads = [
        node.parent
        for node in block.scope.walk(into_scopes=False)
        if isinstance(node, (ir.Name, ir.Subscript)) and node.parent and node.code == code
    ]
    words = {
        read.key.text
        if isinstance(read, ir.Subscript)
        else read.callee.text
        if isinstance(read, ir.Call)
        else read.text
        for read in reads
    }
    is_own = is_named or bool(block.parent and "text" in block.parent.code[len(code) :])
    return is_own and "text" in words and words.isdisjoint({"type", "isinstance", "hasattr"})


def holds_messages(items: Iterable[Item]) -> bool:
    return any(is_message(thing) for item in items for thing in item.value.each(Record))


def holds_sent(items: Iterable[Item]) -> bool:
    return any(was_sent(thing) for item in items for thing in item.value.each(HeapObject))


def marked(items: Sequence[Item], cut: Cut) -> list[Item]:
    cut = replace(cut, is_plain=all(map(_is_plain, items)))
    return [item.but(cuts=latest(item.cuts, [cut])) for item in items]


def _is_plain(item: Item) -> bool:
    is_in_tuple = item.placed and isinstance(item.placed.parent, ir.Tuple)
    known = [thing for thing in item.value.each(HeapObject) if not isinstance(thing, Unknown)]
    return not is_in_tuple and all(
        isinstance(thing, Record) and thing.kind == "dict" and ("content" in thing.fields or thing.rest)
        for thing in known
    )


def sliced(machine: Machine, listing: ListObject, node: ir.Subscript) -> Value:
    """Slice a list. A bound that the trace can follow is applied; any other keeps every item and marks it as cut."""
    lower, upper, step = node.key.kids
    items = list(listing.items)
    if not isinstance(upper, ir.Empty):
        items = _up_to(machine, items, upper, node)
    if not isinstance(lower, ir.Empty):
        items = _from(machine, items, lower, node)
    if not isinstance(step, ir.Empty) and machine.eval(step).constant == -1:
        items.reverse()
    if not isinstance(lower, ir.Empty) or not isinstance(upper, ir.Empty):
        machine.use(listing, "slices", node)
    result = ListObject(node, machine.tick(), items, listing.taint)
    result.source, result.filters = listing, listing.filters
    return just(result)


def _up_to(machine: Machine, items: list[Item], bound: Node, node: Node) -> list[Item]:
    value = machine.eval(bound)
    if position(value) == -1 and items and not _is_foreign(items[-1]):
        return marked(items[:-1], Cut("head", node, machine.tick(), bound.code))
    if value.constant in (0, 1) and not any(item.maybe for item in items[:1]):
        return items[: value.constant]
    return marked(items, Cut("tail" if _is_newest_first(items) else "head", node, machine.tick(), bound.code))


def _is_newest_first(items: list[Item]) -> bool:
    ages = [record.root.born for item in items for record in item.value.each(Record)[:1] if is_message(record)]
    return len(ages) > 1 and all(newer > older for newer, older in pairwise(ages))


def _from(machine: Machine, items: list[Item], bound: Node, node: Node) -> list[Item]:
    value = machine.eval(bound)
    start, length = position(value), value.only(Text)
    if length and length.counted and _starts_with(items, length.held):
        if start is None:
            return items[len(length.held) :]  # What was added since the length was taken.
        if length.held and length.position == len(length.held) - 1:
            return items[length.position :]  # Those items, plus the question that was last at that time.
    if start == -1 and (value.constant == -1 or not holds_old(items[:-1])):
        return items[-1:]
    if start is not None and start >= 0 and not holds_sent(items[:start]):
        return [item for at, item in enumerate(items) if at >= start or _is_foreign(item)]
    if value.constant == 1 and items and _is_foreign(items[0]):
        return items  # Assume that `[1:]` only skips a system message.
    return marked(items, Cut("tail", node, machine.tick(), bound.code))


def _starts_with(items: Sequence[Item], head: Sequence[Item]) -> bool:
    roots = [
        [{thing.root for thing in item.value.each(HeapObject)} for item in side[: len(head)]] for side in (items, head)
    ]
    return len(items) > len(head) and all(
        item_roots & head_roots for item_roots, head_roots in zip(*roots, strict=True)
    )


def _is_foreign(item: Item) -> bool:
    return any(unknown.is_element for unknown in item.value.each(Unknown))
