"""Calls that lead to no request. Each gets a few steps, and one that needs more gives its summary instead.

If a summary then turns up in a request, the job starts again and follows that function further.
"""

from collections.abc import Callable

from prefixlint.analyzer.frontend.facts.lowering import lifted
from prefixlint.analyzer.frontend.facts.symbols import own_methods
from prefixlint.analyzer.frontend.facts.tree import class_of
from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import classes, widening
from prefixlint.analyzer.interpreter.semantics.budget import OutOfSteps
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    UNSET,
    Function,
    ListObject,
    Record,
    Unknown,
    Value,
    just,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import holds_conversation, known_lists, origins_of
from prefixlint.analyzer.origins import Origin

FEW_STEPS = 3_000
MANY_STEPS = 20_000
"""The allowance for a function that is passed messages or a reply, or that constructs an entry point's object."""
MOST_STEPS = 60_000
"""The allowance for a function that was skipped, and whose result then reached a request."""
MAX_TOOL_RUNS = 3
"""This many runs of a tool show whatever it does to the conversation."""


def follow(machine: Machine, function: Function, arguments: Arguments, run: Callable[[], Value]) -> Value:
    node, given = (function.wrapped or function).node, union(arguments.values)
    if function.receiver in machine.world.made_up and _gives_nothing(node) and _is_overridden(machine, node):
        return unfollowed(machine, function, arguments)
    history = next(
        (listing for listing in known_lists(given) if holds_conversation(just(listing)) and listing.items), None
    )
    if history and not machine.frame.detour and machine.heap.guards and _is_other_vendor(machine, arguments.node):
        machine.heap.alive = False
        return UNSET
    is_tool = not machine.frame.detour and not history and _is_tool_call(given) and not _builds_message(node)
    machine.budget.runs["tool"][node] += is_tool
    if is_tool and machine.budget.runs["tool"][node] > MAX_TOOL_RUNS:
        return unfollowed(machine, function, arguments)
    is_handed = not is_tool and (
        holds_conversation(given) or bool(function.receiver and holds_conversation(just(function.receiver)))
    )
    allowance = MANY_STEPS if is_handed or arguments.node is node else FEW_STEPS
    allowance = MOST_STEPS if node in machine.context.wanted else allowance
    began = machine.now
    result = _attempt(machine, node, allowance, run) if machine.context.costly.get(node, 0) < allowance else None
    if result is None:
        return _summary(machine, function, arguments, history)
    if is_tool and any(record.cls for record in result.each(Record)):
        # Which fields a tool's result has set depends on more than the trace sees.
        return union([result, unfollowed(machine, function, arguments)])
    return widening.widened(machine, history, result, began, arguments.node) if history else result


def _is_overridden(machine: Machine, method: Node) -> bool:
    written, symbols = lifted(machine.project, method), machine.program.symbols
    cls = written and class_of(written)
    return bool(cls and any(own_methods(heir, method.text) for heir in symbols.descendants(cls)[1:]))


def _gives_nothing(method: Node) -> bool:
    """Whether the method only returns an empty value, like a hook that subclasses are meant to override."""
    body = (
        [statement for statement in method.body.kids if not isinstance(statement, ir.Expr)]
        if isinstance(method, ir.FunctionDef)
        else []
    )
    return (
        len(body) == 1 and isinstance(body[0], ir.Return) and body[0].value.code in ("[]", "{}", "()", "None", "False")
    )


def _is_other_vendor(machine: Machine, call: Node) -> bool:
    """Whether the call mirrors one that leads to a request, but in another arm of an `if`."""
    statement = call.statement
    twins = (use.statement for use in machine.chain.steps.get(ir.top_level(call), ()) if use.scope is call.scope)
    return statement.inside(ir.If) is not None and any(
        twin.parent is not statement.parent and _shape(twin) == _shape(statement) != () for twin in twins
    )


def _shape(statement: Node) -> tuple[str, ...]:
    """The source text of a call statement's assignment target and first two arguments."""
    value = statement.last if isinstance(statement, (ir.Return, ir.Assign)) else statement
    call = value.value if isinstance(value, ir.Await) else value
    if not isinstance(call, ir.Call) or len(call.arguments) < 2:
        return ()
    return statement.first.code if isinstance(statement, ir.Assign) else "", *(
        argument.code for argument in call.arguments[:2]
    )


def _attempt(machine: Machine, node: Node, allowance: int, run: Callable[[], Value]) -> Value | None:
    """Run a call within `allowance` steps. If they run out, rewind the heap and return None."""
    start, depths = machine.heap.open(), (len(machine.stack), len(machine.iterations), len(machine.catchers))
    try:
        with machine.budget.within(allowance):
            return run()
    except OutOfSteps:
        if machine.budget.is_spent:
            raise
    del machine.stack[depths[0] :], machine.iterations[depths[1] :], machine.catchers[depths[2] :]
    machine.heap.rewind(start)
    machine.context.costly[node] = allowance
    return None


def _summary(machine: Machine, function: Function, arguments: Arguments, history: ListObject | None) -> Value:
    """The result assumed for a call that ran out of steps: the history that it was passed, or else an unknown."""
    written = (function.wrapped or function).node
    machine.seen.abandoned.add(written)
    machine.seen.bounded += [arguments.node] if history else []
    returns = written.returns.code.lower() if isinstance(written, ir.FunctionDef) else ""
    if history and (not returns or returns.startswith(("list", "sequence", "generator", "itera"))):
        return just(history)
    result = unfollowed(machine, function, arguments)
    for unknown in result.each(Unknown):
        unknown.origins |= {Origin("skipped", 0, function.node.text, (function.wrapped or function).node)}
    return result


def unfollowed(machine: Machine, function: Function, arguments: Arguments) -> Value:
    result = just(machine.unknown(arguments.node, origins_of(*arguments.values, depth=4)))
    if isinstance(function.node, ir.FunctionDef):
        classes.declare(result, function.node.returns.first, function.closure)
    return result


def _is_tool_call(given: Value) -> bool:
    inputs = (*given.each(Unknown), *(record.rest for record in given.each(Record) if record.rest))
    return any(unknown.name == "reply.input" for unknown in inputs)


@memoized
def _builds_message(function: Node) -> bool:
    return any(
        isinstance(node, ir.Str) and node.text in ("role", "tool_use", "tool_result") for node in function.walk()
    )
