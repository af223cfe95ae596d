"""Finds code that nothing traced has called, but that can change what a conversation sends."""

import ast

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.lowering import all_lowered, lifted
from prefixlint.analyzer.frontend.facts.module import Module
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.locator.entry_points import uses_of
from prefixlint.analyzer.locator.mutators import with_callers, writers

MAX_LEVELS = 3
MAX_MUTATORS = 60


def mutators(machine: Machine) -> list[Node]:
    """Handlers and public functions that write to state which the trace read, themselves or through helpers."""
    homes = _state_homes(machine)
    handlers = {written: handler for handler in machine.world.handlers if (written := lifted(machine.project, handler))}
    modules = list(dict.fromkeys([*homes, *map(tree.module_of, handlers)]))
    found = with_callers(
        machine.program, writers(modules, machine.seen.state_read, machine.world.saved), modules, MAX_LEVELS
    )
    entries = [function for function in found if function in handlers or _is_unused(machine, function, homes)]
    entries.sort(key=lambda function: (modules.index(tree.module_of(function)), function.lineno))
    chosen = (node for node in all_lowered(machine.project, entries) if node not in machine.seen.executed)
    return [node for node in chosen if node in machine.world.handlers or node not in machine.chain.callers][
        :MAX_MUTATORS
    ]


def skipped_writers(machine: Machine, names: set[str]) -> list[Node]:
    """The writers of `names` that did not run to their end, if a call ran out of steps and so may have missed them."""
    found = writers(_state_homes(machine), names) if machine.seen.abandoned else ()
    functions = all_lowered(machine.project, sorted(set(map(tree.top_level, found)), key=tree.order))
    return [
        function
        for function in functions
        if function in machine.seen.abandoned or function not in machine.seen.executed
    ]


def _state_homes(machine: Machine) -> list[Module]:
    paths = (frame.node.source.path for frame in machine.world.modules.values())
    return [module for path in paths if path in machine.seen.state_homes and (module := machine.project.module(path))]


def _is_unused(machine: Machine, function: tree.Def, homes: list[Module]) -> bool:
    """Whether the function is public and has no use in the project, and so exists for outside code to call."""
    is_public = not function.name.startswith("_") and function.name != "main" and tree.top_level(function) is function
    if not is_public or tree.module_of(function) not in homes:
        return False
    named: list[ast.expr] = [
        use for module in homes for index in (module.names, module.attributes) for use in index.get(function.name, ())
    ]
    return all(tree.top_level(use) is function for use in named or uses_of(machine.program, function))
