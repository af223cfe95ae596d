"""Runs loops. A loop that makes requests repeats until a request has been followed by two more."""

from collections.abc import Callable, Sequence
from functools import partial

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import calls, conditions, dicts, list_edits, lists
from prefixlint.analyzer.interpreter.semantics.machine import Iteration, Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    HeapObject,
    Item,
    ListObject,
    Record,
    Text,
    Unknown,
    Value,
    just,
    text,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments, Frame
from prefixlint.analyzer.interpreter.values.heap import Junction
from prefixlint.analyzer.interpreter.values.inspect import contents, holds_old, origins_of
from prefixlint.analyzer.model import Request
from prefixlint.analyzer.origins import UNORDERED, of_kind, without

MAX_ROUNDS = 3
MAX_PASSES = 40
MAX_FULL_RUNS = 3
Body = Callable[[Value], None]


def goes_again(rounds: int, made: Sequence[Request]) -> bool:
    """Whether to run another round. The second request first sends a reply, so only a third can show an edit to it."""
    if not made or rounds >= MAX_ROUNDS:
        return False
    # A tool loop may replay several replies of this round, and then keep only its final text.
    return rounds < 2 or 1 in (_most_replies(made, made[-1].tick), _most_replies(made, made[0].tick))


def _most_replies(made: Sequence[Request], before: int) -> int:
    histories = (history for request in made for history in request.histories)
    slots = (
        {message.slot for message in history if any(tick < before for tick in message.replies)} for history in histories
    )
    return max(map(len, slots), default=0)


def _repeats(machine: Machine, loop: Node, rounds: int, made: Sequence[Request]) -> bool:
    """Whether to repeat a loop. After a few full runs it shows nothing new, and from then on runs only once."""
    machine.budget.runs["loop"][loop] += bool(made) and rounds == 1
    if not any(frame.loops for frame in machine.stack):
        machine.budget.forget("turn")
    return machine.budget.runs["loop"][loop] <= MAX_FULL_RUNS and goes_again(rounds, made)


def stepper(value: Value) -> Value | None:
    """The `__next__` of an iterator that makes a request for each item."""
    return next((record.get("__next__") for record in value.each(Record) if "__next__" in record.fields), None)


def iterate(machine: Machine, node: Node, value: Value, body: Body) -> None:
    if step := stepper(value):
        for _ in range(MAX_ROUNDS):
            if machine.heap.alive:
                body(machine.call(step, Arguments(node)))
        return
    options = lists.as_lists(machine, value, node)
    # Drop a history's taint: which turns it has does not decide what is extracted from it, such as a system prompt.
    value = Value(value.atoms) if any(holds_old(option.items) for option in options) else value
    machine.each(node, value, options, lambda listing: _through(machine, node, listing, body))


def _through(machine: Machine, node: Node, listing: ListObject, body: Body) -> None:
    machine.use(listing, "iterates", node)
    items, rounds = listing.items[-MAX_PASSES:], 0
    for item in items:
        made = _visit(machine, node, listing, item, body)
        rounds += bool(made)
        if made and not _repeats(machine, node, rounds, made):
            return
    stands_for_many = len(items) == 1 and (items[0].maybe or listing.kind == "range")
    while stands_for_many and machine.heap.alive and goes_again(rounds, made):
        made = _visit(
            machine, node, listing, Item(_next(machine, node, listing, items[0].value), maybe=items[0].maybe), body
        )
        rounds += 1


def _next(machine: Machine, node: Node, listing: ListObject, first: Value) -> Value:
    """Synthesize another element of a list whose contents are unknown."""
    if listing.kind == "range":
        return text(machine.fresh("counter", node))
    if pair := first.only(ListObject):
        parts = [item.value for item in pair.items]
        counter = [text(machine.fresh("counter", node))] if listing.kind == "enumerate" else []
        return machine.list_of(node, [*counter, *(_next(machine, node, pair, part) for part in parts[len(counter) :])])
    origins = origins_of(first, depth=1)
    kind = "typed" if of_kind(origins, ["typed"]) else "input"
    element = machine.unknown(node, without(origins, [kind]) | machine.fresh(kind, node, node.brief()))
    return just(element)


def _visit(machine: Machine, node: Node, listing: ListObject, item: Item, body: Body) -> Sequence[Request]:
    """Run the body for one item, and return the requests that it made."""
    before = len(machine.requests)
    order = frozenset(of_kind(listing.taint, UNORDERED))
    is_turn = holds_old(listing.items) and not _are_blocks(listing)
    loop = node.parent
    asks = bool(
        isinstance(loop, ir.For) and any(map(loop.body.contains, machine.chain.steps.get(ir.top_level(node), ())))
    )

    def run(value: Value) -> None:
        group = value.only(ListObject)
        for part in [member.value for member in group.items] if group and group.kind == "group" else [value]:
            if machine.heap.alive:
                machine.iterations.append(Iteration(node, item, _subject(part), machine.tick(), order, is_turn, asks))
                try:
                    body(part)
                finally:
                    machine.iterations.pop()

    is_split = bool(item.value.each(Record)) and len(item.value.each(HeapObject)) > 1
    options = [Value((atom,), item.value.taint) for atom in item.value.atoms] if is_split else [item.value]
    visit = partial(machine.each, node, Value(item.value.atoms) if is_turn else item.value, options, run)
    if machine.heap.alive and item.maybe:
        machine.maybe(
            machine.guard(node, iterations=frozenset(() if is_turn else of_kind(listing.taint, ["choice"]))), visit
        )
    elif machine.heap.alive:
        visit()
    return machine.requests[before:]


def _are_blocks(listing: ListObject) -> bool:
    return any(
        "type" in record.fields and "role" not in record.fields
        for record in contents(listing).each(Record)
        if not record.cls
    )


def _subject(value: Value) -> HeapObject | None:
    pair = value.only(ListObject)
    if pair and pair.items:
        value = contents(pair)
    return next((atom for atom in value.atoms if isinstance(atom, (Record, Unknown))), None)


def _run_body(machine: Machine, block: Node, exits: Junction) -> None:
    frame, again = machine.frame, machine.heap.open()
    frame.loops.append((exits, again))
    try:
        machine.run(block)
    finally:
        frame.loops.pop()
    machine.close(again)


def run_for(machine: Machine, node: ir.For) -> None:
    frame, exits = machine.frame, machine.heap.open()

    def body(element: Value) -> None:
        if not machine.heap.alive:
            return
        machine.stack.append(frame)  # A generator calls this from its own frame.
        try:
            machine.assign(node.target, element, node.target)
            _run_body(machine, node.body, exits)
        finally:
            machine.stack.pop()

    consume(machine, node.iterable, body)
    machine.run(node.otherwise)
    machine.close(exits)


def consume(machine: Machine, iterable: Node, body: Body) -> None:
    value = calls.evaluate(machine, iterable, body) if isinstance(iterable, ir.Call) else machine.eval(iterable)
    iterate(machine, iterable, value, body)


def run_while(machine: Machine, node: ir.While) -> None:
    test, block, otherwise = node.kids
    exits = machine.heap.open()
    if indexes := _indexes(machine, test):
        iterate(machine, test, indexes, lambda index: _count(machine, node, index, exits))
        machine.close(exits)
        return
    is_endless = isinstance(test, (ir.Name, ir.Number)) and test.text in ("True", "1")
    for rounds in range(1, MAX_ROUNDS + 1):
        before = len(machine.requests)
        if not is_endless:
            conditions.decide(machine, test, lambda: None, lambda: machine.heap.leave(exits))
        if machine.heap.alive:
            _run_body(machine, block, exits)
        if not machine.heap.alive or not _repeats(machine, node, rounds, machine.requests[before:]):
            break
    if is_endless and exits.outcomes and len(machine.requests) > before:
        machine.heap.alive = False  # `while True` ends only at an explicit exit.
    machine.close(exits)
    machine.run(otherwise)


def _indexes(machine: Machine, test: Node) -> Value | None:
    """The indexes that `while i < len(history)` visits, so that it can run as a `for` loop over them."""
    if not isinstance(test, ir.Compare) or test.text != "LessThan" or not isinstance(test.left, ir.Name):
        return None
    if not isinstance(test.right, ir.Call) or test.right.callee.text != "len":
        return None
    length = machine.eval(test.right).only(Text)
    source = length and length.counted
    if not source or not lists.holds_messages(source.items) or machine.eval(test.left).constant != 0:
        return None
    return machine.listing(test, lists.indexes(machine, source, test))


def _count(machine: Machine, loop: ir.While, index: Value, exits: Junction) -> None:
    machine.assign(loop.test.first, index, loop.test)
    _run_body(machine, loop.body, exits)


def comprehension(machine: Machine, node: ir.Comprehension) -> Value:
    result = machine.record(node) if node.text == "dict" else ListObject(node, machine.tick())
    machine.stack.append(
        Frame(node, machine.tick(), machine.frame, function=machine.frame.function, detour=machine.frame.detour)
    )
    try:
        _clauses(machine, node, node.clauses, result)
    finally:
        frame = machine.stack.pop()
        frame.finished = not frame.captured
    machine.heap.alive = True
    if node.text == "set" and isinstance(result, ListObject):
        return as_set(machine, result, node)
    return just(result)


def _clauses(
    machine: Machine, node: ir.Comprehension, clauses: Sequence[ir.Clause], result: Record | ListObject
) -> None:
    if not clauses:
        element = node.element
        if isinstance(result, ListObject):
            list_edits.add(machine, result, [Item(machine.eval(element), node)], node)
        else:
            dicts.write(machine, [result], dicts.key_of(machine.eval(element.first)), machine.eval(element.last), node)
        return
    target, iterable, *tests = clauses[0].kids

    def passing(remaining: Sequence[Node]) -> None:
        if remaining:
            conditions.decide(machine, remaining[0], lambda: passing(remaining[1:]), lambda: None)
        else:
            _clauses(machine, node, clauses[1:], result)

    def body(element: Value) -> None:
        machine.assign(target, element, target)
        passing(tests)

    value = machine.eval(iterable)
    if isinstance(result, Record) and (source := value.only(ListObject)) and isinstance(source.source, Record):
        result.source = source.source  # `{k: v for k, v in block.items() if ...}` is a copy of the block.
    iterate(machine, iterable, value, body)


def chained(machine: Machine, lists_of: Value, node: Node) -> Value:
    """Concatenate the lists in a list."""
    result = ListObject(node, machine.tick())
    iterate(machine, node, lists_of, lambda part: list_edits.extend(machine, result, part, node))
    return just(result)


def as_set(machine: Machine, listing: ListObject, node: Node) -> Value:
    is_ordered = len(listing.items) == 1 and not listing.items[0].maybe
    result = ListObject(
        node, machine.tick(), listing.items, listing.taint | (set() if is_ordered else machine.fresh("set", node))
    )
    result.kind = "set"
    return just(result)
