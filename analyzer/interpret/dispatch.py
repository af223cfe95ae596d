"""Picks the function for a call that the index has put on the way to a request, where the values leave that open."""

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.index.names import unit_of
from prefixlint.analyzer.interpret import instances
from prefixlint.analyzer.interpret.machine import Machine
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.values.atoms import Function, Unknown, Value


def leads(m: Machine, function: Node) -> bool:
    """A function inside one of the chain is on it if it has a call that is."""
    unit, chain = unit_of(function), m.program.chain
    if unit is function or unit not in chain.units:
        return unit in chain.units
    return any(function.contains(use) for use in chain.steps.get(unit, ()))


def toward_request(m: Machine, use: Node, found: Value) -> Value:
    """Of several vendors' adapters, Claude's. Of an object that was not seen being made, the method on the chain."""
    functions = found.each(Function)
    if leading := [one for one in functions if leads(m, (one.wrapped or one).node)]:
        return Value((min(leading, key=lambda one: m.program.chain.rank(unit_of((one.wrapped or one).node))),))
    is_open = any(one.name.startswith("?") for one in found.each(Unknown)) or not found.atoms
    if not is_open and not (functions and all(instances.is_abstract(one.node) for one in functions)):
        return found
    for target in m.program.chain.targets[use]:
        is_running = any(frame.node is target for frame in m.stack)
        if target.inside("class") and not is_running and (bound := instances.bound(m, target)):
            m.seen.assumed.add(assumptions.DISPATCH)
            return bound
    return found
