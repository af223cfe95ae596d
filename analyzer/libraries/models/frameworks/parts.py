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
    ListObject,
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
"""The name of the `Unknown` that stands for the unmodelled members of an object that keeps a history."""
MODEL_NAMES = ("model", "model_id", "model_name")


def last_name(made: Unknown) -> str:
    return made.name.removesuffix("()").rpartition(".")[2]


def require_known(machine: Machine, call: Node, given: Mapping[str, Value], known: str) -> None:
    """Loses the trail at a call with an argument outside `known`, since it may do anything to a request."""
    if any(name not in known.split() and value.atoms and value != NONE for name, value in given.items()):
        lose_trail(machine, call)


def lose_trail(machine: Machine, call: Node) -> None:
    machine.seen.unmodelled[call if isinstance(call, ir.Call) else call.inside(ir.Call) or call.statement] = None


def actor(machine: Machine, node: Node, methods: dict[str, Method], **fields: Value) -> Record:
    """Builds a library object with these methods and fields. Its other members are unknown."""
    record = machine.record(node, "sdk", **{name: just(Native(run)) for name, run in methods.items()}, **fields)
    record.rest = machine.unknown(node, name=AGENT if methods else "framework")
    return record


def hosted(machine: Machine, agent: Record, converse: Callable[[Value], object]) -> None:
    """Registers an agent as hosted: if the trace never runs it, a server is assumed to ask it repeatedly."""

    def turn() -> None:
        machine.seen.assumed.add(assumptions.HOSTED)
        converse(text(machine.fresh("typed", agent.node)))

    machine.world.hosted[agent] = turn


def begin(machine: Machine, agent: Record) -> None:
    """Marks the agent as run, and attributes its requests to the site that built it."""
    machine.world.started.add(agent)
    machine.site = agent.node.callee if isinstance(agent.node, ir.Call) else None


def model_of(given: Value) -> Value:
    """The model's name, given either as a string or as a model object that was constructed with one."""
    made = [model for model in given.each(Unknown) if model.name.endswith("()") and model.settings]
    keys = [(model, key) for model in made for key in (*MODEL_NAMES, last_name(model))]
    named = union(model.settings.get(key, UNSET) for model, key in keys)
    return named if named.atoms else given


def read(value: Value, *keys: str) -> Value:
    """Reads a field. It carries the branch conditions that picked its owner only if they affect its value."""
    found = field(value, *keys)
    differs = len({field(just(atom), *keys).atoms for atom in value.atoms}) > 1
    return found.tainted(value.taint) if differs else found


def members(given: Value) -> list[Value]:
    """Each possible element of a list of tools or plug-ins."""
    return [just(atom) for item in elements(given) for atom in item.value.atoms]


def items(machine: Machine, value: Value, node: Node) -> tuple[Item, ...]:
    return lists.flatten(machine, value, node).items


def extended(machine: Machine, history: Value, node: Node, *added: Value) -> Value:
    source = lists.flatten(machine, history, node)
    result = ListObject(
        node,
        machine.tick(),
        lists.capped(machine, [*source.items, *(Item(message, _place(message, node)) for message in added)]),
    )
    result.filters = source.filters
    return just(result)


def _place(message: Value, otherwise: Node) -> Node:
    return next((record.node for record in message.each(Record)), otherwise)


def windowed(machine: Machine, history: Value, site: Node, summary: Value = UNSET) -> Value:
    """The history after a library has cut off its start, preceded by the summary if there is one."""
    kept = items(machine, history, site)
    if not any(was_sent(message) for item in kept for message in item.value.each(Record)):
        return history
    marked = lists.marked(kept, Cut("tail", site, machine.tick()))
    return machine.listing(site, [*([Item(summary, site)] if summary.atoms else []), *marked])


def call_with(machine: Machine, hook: Value, node: Node, *given: Value, **named: Value) -> Value:
    """Calls a hook with as many of the arguments as it takes, as the frameworks do."""
    functions = hook.each(Function)
    count = min(
        (len(function.node.params.declared) - bool(function.receiver) for function in functions), default=len(given)
    )
    return machine.call(hook, Arguments(node, list(given[:count]), named))


def hook(machine: Machine, plugin: Value, node: Node, *names: str) -> Value | None:
    """The plug-in's method with one of these names, or the plug-in itself if it is a function with such a decorator."""
    for function in plugin.each(Function):
        if any(mark.rpartition(".")[2] in names for mark in function.marks):
            return just(replace(function, marks=frozenset()))
    found = (machine.method(record, name, node) for record in plugin.each(Record) for name in names)
    return next(filter(None, found), None)


def handed_on(machine: Machine, request: Value, node: Node, run: Callable[[Value], object]) -> Value:
    """Runs a hook that wraps the model call, and returns the request that it passes to its `handler`."""
    passed = Cell(request, machine.tick())

    def handler(arguments: Arguments) -> Value:
        machine.heap.write(passed, arguments.get(0, "request"), arguments.node)
        return machine.config(node)

    run(just(Native(handler)))
    value: Value = passed.value
    return value
