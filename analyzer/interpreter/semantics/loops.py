"""Loops. One that makes requests goes round until a request has been followed by two more."""

from collections.abc import Callable, Sequence
from functools import partial

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import calls, conditions, dicts, list_edits, lists
from prefixlint.analyzer.interpreter.semantics.machine import Machine, Pass
from prefixlint.analyzer.interpreter.values.atoms import Item, Listing, Record, Text, Thing, Unknown, Value, just, text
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
    m.budget.runs["loop", loop] += bool(made) and rounds == 1
    if not any(frame.loops for frame in m.stack):
        m.budget.forget("turn")
    return m.budget.runs["loop", loop] <= MAX_FULL_RUNS and goes_again(rounds, made)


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
    # Which turns a history has decides nothing about what is picked out of it, such as its system prompt.
    value = Value(value.atoms) if any(holds_old(one.items) for one in options) else value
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
    is_turn = holds_old(listing.items) and not _are_blocks(listing)
    loop = node.parent
    asks = bool(isinstance(loop, ir.For) and any(map(loop.body.contains, m.chain.steps.get(ir.top_level(node), ()))))

    def run(value: Value) -> None:
        group = value.only(Listing)
        for part in [one.value for one in group.items] if group and group.kind == "group" else [value]:
            if m.heap.alive:
                m.passes.append(Pass(node, item, _subject(part), m.tick(), order, is_turn, asks))
                try:
                    body(part)
                finally:
                    m.passes.pop()

    is_split = bool(item.value.each(Record)) and len(item.value.each(Thing)) > 1
    options = [Value((atom,), item.value.taint) for atom in item.value.atoms] if is_split else [item.value]
    visit = partial(m.each, node, Value(item.value.atoms) if is_turn else item.value, options, run)
    if m.heap.alive and item.maybe:
        m.maybe(m.guard(node, passes=frozenset(() if is_turn else of_kind(listing.taint, ["choice"]))), visit)
    elif m.heap.alive:
        visit()
    return m.requests[before:]


def _are_blocks(listing: Listing) -> bool:
    return any(
        "type" in one.fields and "role" not in one.fields for one in contents(listing).each(Record) if not one.cls
    )


def _subject(value: Value) -> Thing | None:
    pair = value.only(Listing)
    if pair and pair.items:
        value = contents(pair)
    return next((atom for atom in value.atoms if isinstance(atom, (Record, Unknown))), None)


def _run_body(m: Machine, block: Node, exits: Junction) -> None:
    frame, again = m.frame, m.heap.open()
    frame.loops.append((exits, again))
    try:
        m.run(block)
    finally:
        frame.loops.pop()
    m.close(again)


def run_for(m: Machine, node: ir.For) -> None:
    frame, exits = m.frame, m.heap.open()

    def body(element: Value) -> None:
        if not m.heap.alive:
            return
        m.stack.append(frame)  # A generator calls this from its own frame.
        try:
            m.assign(node.target, element, node.target)
            _run_body(m, node.body, exits)
        finally:
            m.stack.pop()

    consume(m, node.iterable, body)
    m.run(node.otherwise)
    m.close(exits)


def consume(m: Machine, iterable: Node, body: Body) -> None:
    value = calls.evaluate(m, iterable, body) if isinstance(iterable, ir.Call) else m.eval(iterable)
    iterate(m, iterable, value, body)


def run_while(m: Machine, node: ir.While) -> None:
    test, block, otherwise = node.kids
    exits = m.heap.open()
    if indexes := _indexes(m, test):
        iterate(m, test, indexes, lambda index: _count(m, node, index, exits))
        m.close(exits)
        return
    is_endless = isinstance(test, (ir.Name, ir.Number)) and test.text in ("True", "1")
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


def _indexes(m: Machine, test: Node) -> Value | None:
    """`while i < len(history)` visits each message, as a `for` over its indexes does."""
    if not isinstance(test, ir.Compare) or test.text != "LessThan" or not isinstance(test.left, ir.Name):
        return None
    if not isinstance(test.right, ir.Call) or test.right.callee.text != "len":
        return None
    length = m.eval(test.right).only(Text)
    source = length and length.counted
    if not source or not lists.holds_messages(source.items) or m.eval(test.left).constant != 0:
        return None
    return m.listing(test, lists.indexes(m, source, test))


def _count(m: Machine, loop: ir.While, index: Value, exits: Junction) -> None:
    m.assign(loop.test.first, index, loop.test)
    _run_body(m, loop.body, exits)


def comprehension(m: Machine, node: ir.Comprehension) -> Value:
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


def _clauses(m: Machine, node: ir.Comprehension, clauses: Sequence[ir.Clause], result: Record | Listing) -> None:
    if not clauses:
        element = node.element
        if isinstance(result, Listing):
            list_edits.add(m, result, [Item(m.eval(element), node)], node)
        else:
            dicts.write(m, [result], dicts.key_of(m.eval(element.first)), m.eval(element.last), node)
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
