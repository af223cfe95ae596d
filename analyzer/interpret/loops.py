"""Loops. One that makes requests goes round until a request has been followed by two more."""

from collections.abc import Callable, Sequence
from functools import partial

from prefixlint.analyzer.interpret import conditions, dicts, list_edits, lists
from prefixlint.analyzer.interpret.machine import Arguments, Frame, Machine, Pass
from prefixlint.analyzer.model import Request
from prefixlint.analyzer.origins import UNORDERED, of_kind, without
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.values.atoms import Item, Listing, Record, Thing, Unknown, Value, just, text
from prefixlint.analyzer.values.heap import Junction
from prefixlint.analyzer.values.inspect import contents, origins_of

MAX_ROUNDS = 3
MAX_PASSES = 40
MAX_FULL_RUNS = 3
Body = Callable[[Value], None]


def goes_again(rounds: int, made: Sequence[Request]) -> bool:
    """A reply is first sent by the second request, so only a third can show an edit to it."""
    if not made or rounds >= MAX_ROUNDS:
        return False
    # A tool loop may replay several replies of this round, and then keep only its final text.
    return rounds < 2 or 1 in (_most_replies(made, made[-1].tick), _most_replies(made, made[0].tick))


def _most_replies(made: Sequence[Request], before: int) -> int:
    histories = (history for request in made for history in request.histories)
    slots = ({one.slot for one in history if any(tick < before for tick in one.replies)} for history in histories)
    return max(map(len, slots), default=0)


def _repeats(m: Machine, loop: Node, rounds: int, made: Sequence[Request]) -> bool:
    """A loop that has gone round in a few conversations has shown what it does, and from then on runs once."""
    m.loop_runs[loop] += bool(made) and rounds == 1
    return m.loop_runs[loop] <= MAX_FULL_RUNS and goes_again(rounds, made)


def stepper(value: Value) -> Value | None:
    """What gives the next item of an iterator that makes a request for each."""
    return next((one.get("__next__") for one in value.each(Record) if "__next__" in one.fields), None)


def iterate(m: Machine, node: Node, value: Value, body: Body) -> None:
    if step := stepper(value):
        for _ in range(MAX_ROUNDS):
            if m.heap.alive:
                body(m.call(step, Arguments(node)))
        return
    options = lists.as_lists(m, value, node)
    m.each(node, value, options, lambda listing: _through(m, node, listing, body))


def _through(m: Machine, node: Node, listing: Listing, body: Body) -> None:
    m.use(listing, "iterates", node)
    items, rounds = listing.items[-MAX_PASSES:], 0
    for item in items:
        made = _visit(m, node, listing, item, body)
        rounds += bool(made)
        if made and not _repeats(m, node, rounds, made):
            return
    stands_for_many = len(items) == 1 and (items[0].maybe or listing.kind == "range")
    while stands_for_many and m.heap.alive and goes_again(rounds, made):
        made = _visit(m, node, listing, Item(_next(m, node, listing, items[0].value), maybe=items[0].maybe), body)
        rounds += 1


def _next(m: Machine, node: Node, listing: Listing, first: Value) -> Value:
    """Another element of a list that is not known."""
    if listing.kind == "range":
        return text(m.fresh("counter", node))
    if pair := first.only(Listing):
        parts = [item.value for item in pair.items]
        counter = [text(m.fresh("counter", node))] if listing.kind == "enumerate" else []
        return m.list_of(node, [*counter, *(_next(m, node, pair, part) for part in parts[len(counter) :])])
    origins = origins_of(first, depth=1)
    kind = "typed" if of_kind(origins, ["typed"]) else "input"
    element = m.unknown(node, without(origins, [kind]) | m.fresh(kind, node, node.brief()))
    return just(element)


def _visit(m: Machine, node: Node, listing: Listing, item: Item, body: Body) -> Sequence[Request]:
    """Run the body for one item, and return the requests that it made."""
    before = len(m.requests)
    order = frozenset(of_kind(listing.taint, UNORDERED))

    def run(value: Value) -> None:
        group = value.only(Listing)
        for part in [one.value for one in group.items] if group and group.kind == "group" else [value]:
            if m.heap.alive:
                m.passes.append(Pass(node, item, _subject(part), m.tick(), order))
                try:
                    body(part)
                finally:
                    m.passes.pop()

    is_split = bool(item.value.each(Record)) and len(item.value.each(Thing)) > 1
    options = [Value((atom,), item.value.taint) for atom in item.value.atoms] if is_split else [item.value]
    visit = partial(m.each, node, item.value, options, run)
    if m.heap.alive and item.maybe:
        m.maybe(m.guard(node, passes=frozenset(of_kind(listing.taint, ["choice"]))), visit)
    elif m.heap.alive:
        visit()
    return m.requests[before:]


def _subject(value: Value) -> Thing | None:
    pair = value.only(Listing)
    if pair and pair.items:
        value = contents(pair)
    return next((atom for atom in value.atoms if isinstance(atom, Record | Unknown)), None)


def _run_body(m: Machine, block: Node, exits: Junction) -> None:
    frame, again = m.frame, m.heap.open()
    frame.loops.append((exits, again))
    try:
        m.run(block)
    finally:
        frame.loops.pop()
    m.close(again)


def run_for(m: Machine, node: Node) -> None:
    target, iterable, block, otherwise = node.kids
    value, exits = m.eval(iterable), m.heap.open()

    def body(element: Value) -> None:
        m.assign(target, element, target)
        _run_body(m, block, exits)

    iterate(m, iterable, value, body)
    m.run(otherwise)
    m.close(exits)


def run_while(m: Machine, node: Node) -> None:
    test, block, otherwise = node.kids
    exits = m.heap.open()
    is_endless = test.kind in ("name", "number") and test.text in ("True", "1")
    for rounds in range(1, MAX_ROUNDS + 1):
        before = len(m.requests)
        if not is_endless:
            conditions.decide(m, test, lambda: None, lambda: m.heap.leave(exits))
        if m.heap.alive:
            _run_body(m, block, exits)
        if not m.heap.alive or not _repeats(m, node, rounds, m.requests[before:]):
            break
    if is_endless and exits.outcomes and len(m.requests) > before:
        m.heap.alive = False  # It ends only where it says so.
    m.close(exits)
    m.run(otherwise)


def comprehension(m: Machine, node: Node) -> Value:
    result = m.record(node) if node.text == "dict" else Listing(node, m.tick())
    m.stack.append(Frame(node, m.tick(), m.frame, function=m.frame.function, detour=m.frame.detour))
    try:
        _clauses(m, node, node.clauses, result)
    finally:
        frame = m.stack.pop()
        frame.finished = not frame.captured
    m.heap.alive = True
    if node.text == "set" and isinstance(result, Listing):
        return as_set(m, result, node)
    return just(result)


def _clauses(m: Machine, node: Node, clauses: Sequence[Node], result: Record | Listing) -> None:
    if not clauses:
        element = node.element
        if isinstance(result, Listing):
            list_edits.add(m, result, [Item(m.eval(element), node)], node)
        else:
            dicts.write(m, [result], dicts.key_of(m.eval(element.key)), m.eval(element.value), node)
        return
    target, iterable, *tests = clauses[0].kids

    def passing(remaining: Sequence[Node]) -> None:
        if remaining:
            conditions.decide(m, remaining[0], lambda: passing(remaining[1:]), lambda: None)
        else:
            _clauses(m, node, clauses[1:], result)

    def body(element: Value) -> None:
        m.assign(target, element, target)
        passing(tests)

    value = m.eval(iterable)
    if isinstance(result, Record) and (source := value.only(Listing)) and isinstance(source.source, Record):
        result.source = source.source  # `{k: v for k, v in block.items() if ...}` is a copy of the block.
    iterate(m, iterable, value, body)


def chained(m: Machine, lists_of: Value, node: Node) -> Value:
    """The items of each list in a list."""
    result = Listing(node, m.tick())
    iterate(m, node, lists_of, lambda part: list_edits.extend(m, result, part, node))
    return just(result)


def as_set(m: Machine, listing: Listing, node: Node) -> Value:
    is_ordered = len(listing.items) == 1 and not listing.items[0].maybe
    result = Listing(node, m.tick(), listing.items, listing.taint | (set() if is_ordered else m.fresh("set", node)))
    result.kind = "set"
    return just(result)
