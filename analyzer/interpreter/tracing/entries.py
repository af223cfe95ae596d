"""Calls an entry point as its users might: many times, on the same objects."""

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import imports, instances
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Function, ListObject, Unknown, Value, just, text, union
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import (
    foreign_element,
    has_thinking,
    holds_history,
    known_lists,
    sent_messages,
    things,
)


def enter(machine: Machine, function: Function) -> Value:
    """Call an entry point once. A history that it returns, or leaves in an argument, is passed to the next call."""
    imports.next_request(machine)
    written, named = function.wrapped or function, {}
    for parameter, default in instances.parameters(written, is_bound=function.receiver is not None):
        kept = machine.world.memo.get(_memory(written, parameter))
        named[parameter] = (
            kept or instances.known(machine, written, parameter, default, 0) or _input(machine, parameter, default)
        )
    arguments = Arguments(written.node, [], {parameter.text: value for parameter, value in named.items()})
    for parameter in (
        declared for declared in written.node.params.declared if isinstance(declared, ir.DoubleStarParameter)
    ):
        arguments.open = machine.config(parameter, f"?.{parameter.text}").only(Unknown)
    result = machine.call(just(function), arguments)
    histories = [
        just(thing) for thing in things(result, 2) if isinstance(thing, ListObject) and sent_messages(thing.items)
    ]
    _note_echo(machine, result)
    for parameter, value in named.items():
        # An object that only carried a history in, such as an HTTP request's body, is not reused.
        if holds_history(value, 5) and (_is_list(value) or not _is_untouched(value)):
            machine.world.memo[_memory(written, parameter)] = (
                union(histories[:1]) if histories and _is_list(value) else value
            )
    return result


def _note_echo(machine: Machine, result: Value) -> None:
    """Record each history that is returned with thinking in it, as in a JSON response: the client posts it again."""
    wrapped = (value for unknown in result.each(Unknown) for value in unknown.settings.values())
    returned = (listing for thing in things(union([result, *wrapped]), 3) for listing in known_lists(just(thing)))
    for items in (listing.items for listing in returned):
        stored = next((item.placed for item in items if has_thinking(item.value)), None)
        for element in filter(None, map(foreign_element, sent_messages(items))) if stored else ():
            machine.seen.echoed[element.node] = stored or element.node


def _is_untouched(value: Value) -> bool:
    turns = (
        message for thing in things(value, 5) if isinstance(thing, ListObject) for message in sent_messages(thing.items)
    )
    return bool(value.each(Unknown)) and all(isinstance(turn, Unknown) for turn in turns)


def _is_list(value: Value) -> bool:
    return bool(value.each(ListObject)) or any(unknown.view for unknown in value.each(Unknown))


def _input(machine: Machine, parameter: ir.Parameter, default: Value) -> Value:
    # An object that the project's own code passes is a component of the program, not user input.
    is_part = ir.top_level(parameter) in machine.chain.called and parameter.annotation.text not in ("str", "")
    if is_part or assumptions.identifies_speaker(parameter.text):
        return machine.config(parameter, f"?.{parameter.text}")
    origins = machine.fresh("input", parameter, parameter.text)
    is_text = parameter.annotation.text == "str" and not default.atoms
    return text(origins) if is_text else just(machine.unknown(parameter, origins, f"?.{parameter.text}"))


def _memory(function: Function, parameter: Node) -> object:
    """The key under which an argument is kept. Same-named parameters in one module share it, and so one object."""
    return function.node.root, parameter.text
