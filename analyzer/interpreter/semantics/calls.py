"""Calls to the project's own functions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from prefixlint.analyzer.frontend.memo import remembered
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import classes, detours, dicts, dispatch, lists
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.semantics.text import spliced
from prefixlint.analyzer.interpreter.values.atoms import (
    ANY_KEY,
    NONE,
    UNSET,
    Function,
    Listing,
    Record,
    Text,
    Unknown,
    Value,
    just,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments, Frame, capture
from prefixlint.analyzer.interpreter.values.inspect import (
    contents,
    holds_history,
    holds_talk,
    known_lists,
    origins_of,
    was_sent,
)
from prefixlint.analyzer.locator import recovery
from prefixlint.analyzer.locator.clients import wraps_client
from prefixlint.analyzer.locator.mutators import MUTATING

MAX_DEPTH = 60
MAX_REENTRIES = 6
"""Agents that start agents would otherwise multiply the work by each way of doing so."""
MAX_TURNS = 4
"""A call that has taken this many whole turns of a conversation in one round has shown what it does."""
MAX_ERRANDS = 2
"""The same for a costly function with a conversation of its own, such as a sub-agent, in one call of an entry point."""
COSTLY_ERRAND = 15_000
CACHES = frozenset(
    {"functools.cache", "functools.lru_cache", "functools.cached_property", "async_lru.alru_cache", "cachetools.cached"}
    | {"streamlit.cache_resource", "streamlit.cache_data", "django.utils.functional.cached_property"}
)
CONTEXTS = frozenset({"contextlib.contextmanager", "contextlib.asynccontextmanager"})


def define(m: Machine, node: ir.Function) -> Value:
    parameters = node.params.each
    defaults = tuple(UNSET if isinstance(one.default, ir.Empty) else m.eval(one.default) for one in parameters)
    return just(Function(node, capture(m.frame), defaults))


def evaluate(m: Machine, node: ir.Call, consumer: Callable[[Value], None] | None = None) -> Value:
    if recovery.wrapper_of(node) or wraps_client(m.program, node):
        return m.eval(node.last)
    function = node.callee
    if (
        isinstance(function, ir.Attribute)
        and isinstance(function.owner, ir.Call)
        and function.owner.callee.text == "super"
    ):
        callee = classes.parent(m, function.text, function)
    else:
        callee = m.eval(function)
    arguments = Arguments(node, consumer=consumer)
    for kid in node.arguments:
        if isinstance(kid, ir.Keyword):
            arguments.named[kid.text] = _argument(m, kid.value)
        elif isinstance(kid, ir.Star):
            arguments.positional += [item.value for item in lists.flatten(m, m.eval(kid.value), kid).items]
        elif isinstance(kid, ir.DoubleStar):
            spread(m, arguments, m.eval(kid.value), kid)
        else:
            arguments.positional.append(_argument(m, kid))
    before = len(m.requests)
    result = m.call(callee, arguments) if m.heap.alive else UNSET
    return (len(m.requests) == before and m.heap.alive and dispatch.handed_on(m, arguments)) or result


def _argument(m: Machine, node: Node) -> Value:
    value = m.eval(node)
    for listing in known_lists(value):
        m.use(listing, "argument", node)
    if value.each(Text) and _is_added(node):
        return union(
            just(replace(one, origins=spliced(m, just(one), node))) if isinstance(one, Text) else just(one)
            for one in value.atoms
        ).tainted(value.taint)
    return value


def _is_added(argument: Node) -> bool:
    """`builder.add(title, notes)` is where `notes` goes into a prompt, though the builder joins the parts later."""
    call = argument.parent
    if not isinstance(argument, ir.Name) or not isinstance(call, ir.Call) or not isinstance(call.parent, ir.Expr):
        return False
    return isinstance(call.receiver, ir.Name) and call.receiver.text != "self" and call.callee.text not in MUTATING


def spread(m: Machine, arguments: Arguments, value: Value, node: Node) -> None:
    merged = m.record(node)
    dicts.merge(m, merged, value, node)
    for key, cell in merged.fields.items():
        if any(not record.get(key).atoms for record in value.each(Record)):
            cell.value = union([cell.value, NONE])
    arguments.open = arguments.open or merged.rest
    arguments.named.update({"**" if key is ANY_KEY else str(key): one for key, one in merged.entries()})


def invoke(m: Machine, function: Function, arguments: Arguments) -> Value:
    node = function.node
    on_chain = dispatch.leads(m, (function.wrapped or function).node)
    # One wrapper around two functions is no recursion.
    depth = len(
        {one for one in m.stack if one.node is node and one.function and one.function.wrapped == function.wrapped}
    )
    m.budget.runs["reentry", node] += bool(depth and on_chain)
    if depth >= _recursion_limit(m, arguments) or (depth and m.budget.runs["reentry", node] > MAX_REENTRIES):
        # A function that recurses into data is taken to give that data back.
        return next(iter(arguments.positional), None) or detours.unfollowed(m, function, arguments)
    if len(m.stack) > MAX_DEPTH:
        m.seen.bounded += [arguments.node] if on_chain or holds_history(union(arguments.values)) else []
        return detours.unfollowed(m, function, arguments)
    follow = partial(_lead if on_chain else _detour, m, function, arguments)
    if function.marks.isdisjoint(CACHES):
        return follow()
    key = function, origins_of(*arguments.values)
    if key not in m.world.memo:
        m.world.memo[key] = follow()
    return m.world.memo[key]


def _detour(m: Machine, function: Function, arguments: Arguments) -> Value:
    return detours.follow(m, function, arguments, partial(_run, m, function, arguments, m.frame.detour + 1))


def _lead(m: Machine, function: Function, arguments: Arguments) -> Value:
    site, before = arguments.node, len(m.requests)
    if m.budget.runs["turn", site] >= MAX_TURNS:
        return m.world.memo["turn", site]
    is_errand = not holds_talk(union(arguments.values))
    if is_errand and m.budget.runs["errand", function.node] >= MAX_ERRANDS:
        return m.world.memo["errand", function.node]
    steps = m.budget.steps
    with m.budget.exempt():
        result = _run(m, function, arguments, 0)
    if is_errand and m.budget.steps - steps > COSTLY_ERRAND and any(one.replays for one in m.requests[before:]):
        m.budget.runs["errand", function.node] += 1
        m.world.memo["errand", function.node] = result
    is_whole_turn = len(m.requests) > before and m.requests[-1].replays and m.unanswered.value == NONE
    if is_whole_turn and isinstance(site, ir.Call) and not result.each(Record) and not result.each(Listing):
        m.budget.runs["turn", site] += 1
        m.world.memo["turn", site] = result
    return result


@remembered
def is_generator(function: Node) -> bool:
    return "yield" in function.code and any(
        isinstance(node, (ir.Yield, ir.YieldFrom)) for node in function.walk(into_scopes=False)
    )


def _recursion_limit(m: Machine, arguments: Arguments) -> int:
    """A walk down known data ends by itself; five levels reach from a history to a block's fields."""
    atoms = arguments.get(0).atoms
    if atoms and all(isinstance(one, (Listing, Record)) and was_sent(one) for one in atoms):
        return 5
    return 1 if m.frame.detour > 2 else 2


def _run(m: Machine, function: Function, arguments: Arguments, detour: int) -> Value:
    node, heap = function.node, m.heap
    frame = Frame(node, m.tick(), function.closure, function=function, call=arguments.node, detour=detour)
    _bind(m, frame, function, arguments)
    frame.exit = heap.open()
    frame.exit.ends = frame
    if is_generator(node):
        frame.yields = Listing(node, m.tick())
        # What a loop does between two yields matters only if the generator makes requests.
        frame.consumer = arguments.consumer if not detour else None
    m.seen.executed.add(node)
    m.stack.append(frame)
    try:
        if isinstance(node, ir.Lambda):
            heap.write(frame.result, m.eval(node.body), node)
        else:
            m.run(node.body)
            if heap.alive:
                heap.write(frame.result, NONE, None)
    finally:
        m.stack.pop()
    if not heap.alive and not frame.exit.outcomes and not frame.consumer:
        heap.rewind(frame.exit)  # It only raises, as an abstract method does.
        return detours.unfollowed(m, function, arguments)
    m.close(frame.exit)
    frame.finished = not frame.captured
    heap.compact(frame.exit)
    return _result(frame, function)


def _result(frame: Frame, function: Function) -> Value:
    if not frame.yields:
        returned: Value = frame.result.value
        return returned
    if function.marks & CONTEXTS:
        return contents(frame.yields)
    return just(frame.yields)


def _bind(m: Machine, frame: Frame, function: Function, arguments: Arguments) -> None:
    positional = [*([just(function.receiver)] if function.receiver else []), *arguments.positional]
    named = dict(arguments.named)
    for parameter, default in zip(function.node.params.each, function.defaults, strict=True):
        if isinstance(parameter, ir.StarParameter):
            value, positional = m.list_of(parameter, positional), []
        elif isinstance(parameter, ir.DoubleStarParameter):
            rest = Record(parameter, m.tick(), "dict", named)
            rest.rest, value = arguments.open, just(rest)
        elif isinstance(parameter, ir.PositionalParameter) and positional:
            value = positional.pop(0)
        else:
            is_open = arguments.has_unknown_names
            value = named.pop(parameter.text, classes.overridable(default, parameter) if is_open else default)
        is_injected = any(one.name.endswith("Depends()") for one in value.each(Unknown))
        frame.cell(parameter.text).value = (
            value if value.atoms and not is_injected else _absent(m, parameter, arguments)
        )
        classes.declare(frame.cell(parameter.text).value, parameter.annotation, function.closure)


def _absent(m: Machine, parameter: ir.Parameter, arguments: Arguments) -> Value:
    if arguments.open:
        return just(dicts.child(arguments.open, parameter.text, parameter))
    return m.config(parameter, f"?.{parameter.text}")
