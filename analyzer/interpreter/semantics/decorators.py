"""Runs function definitions. The project's own decorators are applied; external ones are recorded by import name."""

from dataclasses import replace

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import calls, classes
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Function, Unknown, Value, just
from prefixlint.analyzer.interpreter.values.frames import Arguments, cell_to_write

PLAIN = ("builtins.", "functools.", "abc.", "typing.", "typing_extensions.", "contextlib.")
"""Decorators from these modules register nothing, so they do not make a function a handler."""


def run_def(machine: Machine, node: ir.FunctionDef) -> None:
    accessors = {decorator.text for decorator in node.decorators.kids if isinstance(decorator, ir.Attribute)} & {
        "setter",
        "deleter",
    }
    function = written = calls.define(machine, node).each(Function)[0]
    for decorator in reversed(node.decorators.kids) if not accessors else ():
        function = _apply(machine, decorator, function, written)
    if "deleter" not in accessors and "typing.overload" not in function.marks:
        machine.heap.write(
            cell_to_write(machine.frame, node.text + classes.SETTER * bool(accessors)), just(function), None
        )


def _apply(machine: Machine, decorator: Node, function: Function, written: Function) -> Function:
    maker = decorator.callee if isinstance(decorator, ir.Call) else decorator
    found = machine.eval(maker)
    if outside := found.only(Unknown):
        function = replace(function, marks=function.marks | {outside.name})
        if outside.name.startswith(PLAIN) or outside.name in calls.CACHES:
            return function
        for owner in machine.eval(maker.owner).each(Unknown) if isinstance(maker, ir.Attribute) else ():
            machine.world.decorated.setdefault(owner, []).append((decorator, function))
    elif wrapper := _wrapper(
        machine, machine.eval(decorator) if maker is not decorator else found, function, decorator
    ):
        return replace(wrapper, marks=function.marks, wrapped=written)
    if not isinstance(machine.frame.node, ir.ClassDef):
        machine.world.handlers[written.node] = function
    return function


def _is_async(function: ir.Function) -> bool:
    start = function.decorators.end if isinstance(function, ir.FunctionDef) else function.start
    return function.source.text[start : function.params.start].lstrip().startswith("async")


def _wrapper(machine: Machine, decorator: Value, function: Function, node: Node) -> Function | None:
    made = machine.call(decorator, Arguments(node, [just(function)])).each(Function)
    # A decorator that supports both sync and async functions has a wrapper for each.
    is_async = _is_async(function.node)
    wrappers = sorted(
        (candidate for candidate in made if candidate != function),
        key=lambda wrapper: ("async def" in wrapper.node.code) != is_async,
    )
    return wrappers[0] if wrappers else None
