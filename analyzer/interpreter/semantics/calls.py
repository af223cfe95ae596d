"""Calls to the project's own functions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from prefixlint.analyzer.frontend.memo import memoized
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
    ListObject,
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
    holds_conversation,
    holds_history,
    known_lists,
    origins_of,
    was_sent,
)
from prefixlint.analyzer.locator import recovery
from prefixlint.analyzer.locator.clients import wraps_client
from prefixlint.analyzer.locator.mutators import MUTATING

MAX_DEPTH = 60
MAX_REENTRIES = 6
"""The limit on recursive calls along the call chain. Agents that start agents would otherwise multiply the work."""
MAX_TURNS = 4
"""After a call has taken this many whole turns of a conversation in one round, its last result is reused."""
MAX_SELF_CONTAINED_RUNS = 2
"""How often a costly function with its own conversation, such as a sub-agent, runs in one call of an entry point."""
COSTLY_CALL_STEPS = 15_000
CACHES = frozenset(
    {"functools.cache", "functools.lru_cache", "functools.cached_property", "async_lru.alru_cache", "cachetools.cached"}
    | {"streamlit.cache_resource", "streamlit.cache_data", "django.utils.functional.cached_property"}
)
CONTEXTS = frozenset({"contextlib.contextmanager", "contextlib.asynccontextmanager"})


def define(machine: Machine, node: ir.Function) -> Value:
    parameters = node.params.declared
    defaults = tuple(
        UNSET if isinstance(parameter.default, ir.Empty) else machine.eval(parameter.default)
        for parameter in parameters
    )
    return just(Function(node, capture(machine.frame), defaults))


def evaluate(machine: Machine, node: ir.Call, consumer: Callable[[Value], None] | None = None) -> Value:
    if recovery.wrapper_of(node) or wraps_client(machine.program, node):
        return machine.eval(node.last)
    function = node.callee
    if (
        isinstance(function, ir.Attribute)
        and isinstance(function.owner, ir.Call)
        and function.owner.callee.text == "super"
    ):
        callee = classes.parent(machine, function.text, function)
    else:
        callee = machine.eval(function)
    arguments = Arguments(node, consumer=consumer)
    for kid in node.arguments:
        if isinstance(kid, ir.Keyword):
            arguments.named[kid.text] = _argument(machine, kid.value)
        elif isinstance(kid, ir.Star):
            arguments.positional += [item.value for item in lists.flatten(machine, machine.eval(kid.value), kid).items]
        elif isinstance(kid, ir.DoubleStar):
            spread(machine, arguments, machine.eval(kid.value), kid)
        else:
            arguments.positional.append(_argument(machine, kid))
    before = len(machine.requests)
    result = machine.call(callee, arguments) if machine.heap.alive else UNSET
    return (len(machine.requests) == before and machine.heap.alive and dispatch.handed_on(machine, arguments)) or result


def _argument(machine: Machine, node: Node) -> Value:
    value = machine.eval(node)
    for listing in known_lists(value):
        machine.use(listing, "argument", node)
    if value.each(Text) and _is_added(node):
        return union(
            just(replace(atom, origins=spliced(machine, just(atom), node))) if isinstance(atom, Text) else just(atom)
            for atom in value.atoms
        ).tainted(value.taint)
    return value


def _is_added(argument: Node) -> bool:
    """Whether the argument enters a prompt here, as in `builder.add(title, notes)`, though it is joined later."""
    call = argument.parent
    if not isinstance(argument, ir.Name) or not isinstance(call, ir.Call) or not isinstance(call.parent, ir.Expr):
        return False
    return isinstance(call.receiver, ir.Name) and call.receiver.text != "self" and call.callee.text not in MUTATING


def spread(machine: Machine, arguments: Arguments, value: Value, node: Node) -> None:
    merged = machine.record(node)
    dicts.merge(machine, merged, value, node)
    for key, cell in merged.fields.items():
        if any(not record.get(key).atoms for record in value.each(Record)):
            cell.value = union([cell.value, NONE])
    arguments.open = arguments.open or merged.rest
    arguments.named.update({"**" if key is ANY_KEY else str(key): entry for key, entry in merged.entries()})


def invoke(machine: Machine, function: Function, arguments: Arguments) -> Value:
    node = function.node
    on_chain = dispatch.leads(machine, (function.wrapped or function).node)
    # One wrapper around two functions is no recursion.
    depth = len(
        {
            frame
            for frame in machine.stack
            if frame.node is node and frame.function and frame.function.wrapped == function.wrapped
        }
    )
    machine.budget.runs["reentry"][node] += bool(depth and on_chain)
    if depth >= _recursion_limit(machine, arguments) or (
        depth and machine.budget.runs["reentry"][node] > MAX_REENTRIES
    ):
        # A function that recurses into data is taken to give that data back.
        return next(iter(arguments.positional), None) or detours.unfollowed(machine, function, arguments)
    if len(machine.stack) > MAX_DEPTH:
        machine.seen.bounded += [arguments.node] if on_chain or holds_history(union(arguments.values)) else []
        return detours.unfollowed(machine, function, arguments)
    follow = partial(_lead if on_chain else _detour, machine, function, arguments)
    if function.marks.isdisjoint(CACHES):
        return follow()
    key = function, origins_of(*arguments.values)
    if key not in machine.world.memo:
        machine.world.memo[key] = follow()
    return machine.world.memo[key]


def _detour(machine: Machine, function: Function, arguments: Arguments) -> Value:
    return detours.follow(
        machine, function, arguments, partial(_run, machine, function, arguments, machine.frame.detour + 1)
    )


def _lead(machine: Machine, function: Function, arguments: Arguments) -> Value:
    site, before = arguments.node, len(machine.requests)
    if machine.budget.runs["turn"][site] >= MAX_TURNS:
        return machine.world.memo["turn", site]
    is_self_contained = not holds_conversation(union(arguments.values))
    if is_self_contained and machine.budget.runs["self-contained"][function.node] >= MAX_SELF_CONTAINED_RUNS:
        return machine.world.memo["self-contained", function.node]
    steps = machine.budget.steps
    with machine.budget.exempt():
        result = _run(machine, function, arguments, 0)
    if (
        is_self_contained
        and machine.budget.steps - steps > COSTLY_CALL_STEPS
        and any(request.replays for request in machine.requests[before:])
    ):
        machine.budget.runs["self-contained"][function.node] += 1
        machine.world.memo["self-contained", function.node] = result
    is_whole_turn = len(machine.requests) > before and machine.requests[-1].replays and machine.unanswered.value == NONE
    if is_whole_turn and isinstance(site, ir.Call) and not result.each(Record) and not result.each(ListObject):
        machine.budget.runs["turn"][site] += 1
        machine.world.memo["turn", site] = result
    return result


@memoized
def is_generator(function: Node) -> bool:
    return "yield" in function.code and any(
        isinstance(node, (ir.Yield, ir.YieldFrom)) for node in function.walk(into_scopes=False)
    )


def _recursion_limit(machine: Machine, arguments: Arguments) -> int:
    """How deep a call may recurse. A walk over known data ends by itself; five levels span a whole history."""
    atoms = arguments.get(0).atoms
    if atoms and all(isinstance(atom, (ListObject, Record)) and was_sent(atom) for atom in atoms):
        return 5
    return 1 if machine.frame.detour > 2 else 2


def _run(machine: Machine, function: Function, arguments: Arguments, detour: int) -> Value:
    node, heap = function.node, machine.heap
    frame = Frame(node, machine.tick(), function.closure, function=function, call=arguments.node, detour=detour)
    _bind(machine, frame, function, arguments)
    frame.exit = heap.open()
    frame.exit.ends = frame
    if is_generator(node):
        frame.yields = ListObject(node, machine.tick())
        # What a loop does between two yields matters only if the generator makes requests.
        frame.consumer = arguments.consumer if not detour else None
    machine.seen.executed.add(node)
    machine.stack.append(frame)
    try:
        if isinstance(node, ir.Lambda):
            heap.write(frame.result, machine.eval(node.body), node)
        else:
            machine.run(node.body)
            if heap.alive:
                heap.write(frame.result, NONE, None)
    finally:
        machine.stack.pop()
    if not heap.alive and not frame.exit.outcomes and not frame.consumer:
        heap.rewind(frame.exit)  # It only raises, as an abstract method does.
        return detours.unfollowed(machine, function, arguments)
    machine.close(frame.exit)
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


def _bind(machine: Machine, frame: Frame, function: Function, arguments: Arguments) -> None:
    positional = [*([just(function.receiver)] if function.receiver else []), *arguments.positional]
    named = dict(arguments.named)
    for parameter, default in zip(function.node.params.declared, function.defaults, strict=True):
        if isinstance(parameter, ir.StarParameter):
            value, positional = machine.list_of(parameter, positional), []
        elif isinstance(parameter, ir.DoubleStarParameter):
            rest = Record(parameter, machine.tick(), "dict", named)
            rest.rest, value = arguments.open, just(rest)
        elif isinstance(parameter, ir.PositionalParameter) and positional:
            value = positional.pop(0)
        else:
            is_open = arguments.has_unknown_names
            value = named.pop(parameter.text, classes.overridable(default, parameter) if is_open else default)
        is_injected = any(unknown.name.endswith("Depends()") for unknown in value.each(Unknown))
        frame.cell(parameter.text).value = (
            value if value.atoms and not is_injected else _absent(machine, parameter, arguments)
        )
        classes.declare(frame.cell(parameter.text).value, parameter.annotation, function.closure)


def _absent(machine: Machine, parameter: ir.Parameter, arguments: Arguments) -> Value:
    if arguments.open:
        return just(dicts.child(arguments.open, parameter.text, parameter))
    return machine.config(parameter, f"?.{parameter.text}")
