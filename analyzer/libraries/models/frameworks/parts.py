"""What the models of agent frameworks have in common."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import lists
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    UNSET,
    Cell,
    Function,
    Item,
    Listing,
    Native,
    Record,
    Unknown,
    Value,
    just,
    text,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import elements, field, was_sent
from prefixlint.analyzer.model import Cut

Method = Callable[[Arguments], Value]
AGENT = "agent"
"""The name of what a model leaves out of an object that keeps a history."""
MODEL_NAMES = ("model", "model_id", "model_name")


def last_name(made: Unknown) -> str:
    return made.name.removesuffix("()").rpartition(".")[2]


def require_known(machine: Machine, call: Node, given: Mapping[str, Value], known: str) -> None:
    """An argument that a model does not name in `known` may do anything to a request, so the trail is lost there."""
    if any(name not in known.split() and value.atoms and value != NONE for name, value in given.items()):
        lose_trail(machine, call)


def lose_trail(machine: Machine, call: Node) -> None:
    machine.seen.unmodelled[call if isinstance(call, ir.Call) else call.inside(ir.Call) or call.statement] = None


def actor(machine: Machine, node: Node, methods: dict[str, Method], **fields: Value) -> Record:
    """An object of a library with these methods. The rest of it is unknown."""
    record = machine.record(node, "sdk", **{name: just(Native(run)) for name, run in methods.items()}, **fields)
    record.rest = machine.unknown(node, name=AGENT if methods else "framework")
    return record


def hosted(machine: Machine, agent: Record, converse: Callable[[Value], object]) -> None:
    """If the trace never runs this agent, a server is taken to, with one question after another."""

    def turn() -> None:
        machine.seen.assumed.add(assumptions.HOSTED)
        converse(text(machine.fresh("typed", agent.node)))

    machine.world.hosted[agent] = turn


def begin(machine: Machine, agent: Record) -> None:
    """The agent's requests count for the site that built it."""
    machine.world.started.add(agent)
    machine.site = agent.node.callee if isinstance(agent.node, ir.Call) else None


def model_of(given: Value) -> Value:
    """A name, or a model object that was given one."""
    made = [one for one in given.each(Unknown) if one.name.endswith("()") and one.settings]
    keys = [(one, key) for one in made for key in (*MODEL_NAMES, last_name(one))]
    named = union(one.settings.get(key, UNSET) for one, key in keys)
    return named if named.atoms else given


def read(value: Value, *keys: str) -> Value:
    """A field, with the branches that picked its owner if they make a difference to it."""
    found = field(value, *keys)
    differs = len({field(just(one), *keys).atoms for one in value.atoms}) > 1
    return found.tainted(value.taint) if differs else found


def members(given: Value) -> list[Value]:
    """Each thing in a list of tools or plug-ins."""
    return [just(atom) for item in elements(given) for atom in item.value.atoms]


def items(machine: Machine, value: Value, node: Node) -> tuple[Item, ...]:
    return lists.flatten(machine, value, node).items


def extended(machine: Machine, history: Value, node: Node, *added: Value) -> Value:
    source = lists.flatten(machine, history, node)
    result = Listing(
        node, machine.tick(), lists.capped(machine, [*source.items, *(Item(one, _place(one, node)) for one in added)])
    )
    result.filters = source.filters
    return just(result)


def _place(message: Value, otherwise: Node) -> Node:
    return next((one.node for one in message.each(Record)), otherwise)


def windowed(machine: Machine, history: Value, site: Node, summary: Value = UNSET) -> Value:
    """The history once a library has cut it, behind its summary if it makes one."""
    kept = items(machine, history, site)
    if not any(was_sent(one) for item in kept for one in item.value.each(Record)):
        return history
    marked = lists.marked(kept, Cut("tail", site, machine.tick()))
    return machine.listing(site, [*([Item(summary, site)] if summary.atoms else []), *marked])


def call_with(machine: Machine, hook: Value, node: Node, *given: Value, **named: Value) -> Value:
    """A framework passes a hook as many of the arguments as it takes."""
    functions = hook.each(Function)
    count = min((len(one.node.params.each) - bool(one.receiver) for one in functions), default=len(given))
    return machine.call(hook, Arguments(node, list(given[:count]), named))


def hook(machine: Machine, plugin: Value, node: Node, *names: str) -> Value | None:
    """The plug-in's method of one of these names, or the plug-in itself if such a decorator made it of a function."""
    for function in plugin.each(Function):
        if any(mark.rpartition(".")[2] in names for mark in function.marks):
            return just(replace(function, marks=frozenset()))
    found = (machine.method(record, name, node) for record in plugin.each(Record) for name in names)
    return next(filter(None, found), None)


def handed_on(machine: Machine, request: Value, node: Node, run: Callable[[Value], object]) -> Value:
    """What a hook that wraps the call to the model passes to its `handler`."""
    passed = Cell(request, machine.tick())

    def handler(arguments: Arguments) -> Value:
        machine.heap.write(passed, arguments.get(0, "request"), arguments.node)
        return machine.config(node)

    run(just(Native(handler)))
    value: Value = passed.value
    return value
