"""Resolves a call on the call chain to a function, when the abstract values leave the callee open."""

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import classes, instances
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Function, Unknown, Value, just
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import holds_conversation, known_lists


def leads(machine: Machine, function: Node) -> bool:
    """Whether the function is on the call chain. A nested function is on it only if it contains a step of the chain."""
    unit, chain = ir.top_level(function), machine.chain
    if unit is function or unit not in chain.callers:
        return unit in chain.callers
    return any(function.contains(use) for use in chain.steps.get(unit, ()))


def toward_request(machine: Machine, use: Node, found: Value) -> Value:
    """Resolve a callee toward a request: to Claude's adapter among several, or to the chain's method for an unknown."""
    functions = found.each(Function)
    if leading := [function for function in functions if leads(machine, (function.wrapped or function).node)]:
        best = min(leading, key=lambda method: machine.chain.rank(ir.top_level((method.wrapped or method).node)))
        # Objects that share the method are agents to choose among, and each brings its own prompt and tools.
        agents = [other for other in leading if other.node is best.node and other.wrapped == best.wrapped]
        return Value(tuple(agents), found.taint) if len(agents) > 1 else just(best)
    is_open = any(unknown.name.startswith("?") for unknown in found.each(Unknown)) or not found.atoms
    if not is_open and not (functions and all(instances.is_abstract(function.node) for function in functions)):
        return found
    for target in machine.chain.targets[use]:
        is_running = any(frame.node is target for frame in machine.stack)
        if isinstance(use, ir.Attribute) and not is_running and (bound := instances.bound(machine, target)):
            machine.seen.assumed.add(assumptions.DISPATCH)
            return bound
    return found


def handed_on(machine: Machine, arguments: Arguments) -> Value | None:
    """Call `send(request)` for `executor.run(send, request)`, when the trace did not see the executor call it."""
    call, first = arguments.node, arguments.get(0).only(Function)
    if (
        not first
        or len(arguments.positional) < 2
        or not isinstance(call, ir.Call)
        or call.arguments[0] not in machine.chain.targets
    ):
        return None
    if isinstance(call.statement, ir.Expr):  # Its result is not used, so this only registers the function.
        return None
    machine.seen.assumed.add(assumptions.HANDED_ON)
    return machine.call(just(first), Arguments(call, arguments.positional[1:]))


def call_plugin(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    """Run `history = process(history)` for an unknown `process`, trying each class that its annotation allows."""
    call, history = arguments.node, arguments.get(0)
    statement = call.statement
    is_pass = (
        isinstance(call, ir.Call)
        and isinstance(statement, ir.Assign)
        and [statement.target.code] == [argument.code for argument in call.arguments[:1]]
    )
    if not is_pass or not callee.name.startswith("?") or not known_lists(history) or not holds_conversation(history):
        return None
    allowed = (
        [cls for cls in classes.allowed(machine, *callee.declared) if "__call__" in cls.body.cells]
        if callee.declared
        else []
    )
    if not allowed:
        machine.seen.escapes[call] = None
        return history
    machine.seen.assumed.add(assumptions.DISPATCH)
    return machine.each(
        call, Value(()), allowed, lambda cls: machine.call(just(instances.instance(machine, cls, call)), arguments)
    )
