"""Finds code that nothing traced has called, but that can change what a conversation sends."""

from collections.abc import Iterable

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index import writers
from prefixlint.analyzer.index.names import units
from prefixlint.analyzer.interpreter.semantics.machine import Machine

MAX_LEVELS = 3
MAX_MUTATORS = 60


def mutators(m: Machine) -> list[Node]:
    """Handlers and public functions that write to state which the trace read, themselves or through helpers."""
    code, handlers, state = m.program.code, list(m.world.handlers), m.seen.state_read
    trees = [frame.node for frame in m.world.modules.values() if frame.node.source.path in m.seen.state_homes]
    code.enter(*handlers)
    found = {unit for unit in handlers if writers.writes(unit, state, m.world.saved)}
    found.update(code.units("writing", trees, _lines(state), _lines(m.world.saved)))
    names: set[str] = set()
    for _ in range(MAX_LEVELS):
        if new := {unit.text for unit in found} - names:
            names |= new
            found.update(unit for unit in handlers if writers.called(unit) & new)
            found.update(code.units("calling", trees, _lines(new)))
    defined = dict.fromkeys([*(unit for tree in trees for unit in units(tree)), *handlers])
    chosen = [unit for unit in defined if unit in found and unit not in m.seen.executed and _is_entry(m, unit, trees)]
    return chosen[:MAX_MUTATORS]


def _lines(names: Iterable[str]) -> str:
    return "\n".join(sorted(filter(str.isidentifier, names)))


def _is_entry(m: Machine, unit: Node, trees: list[Node]) -> bool:
    if unit in m.world.handlers:
        return True
    if unit.text.startswith("_") or unit in m.program.chain.units or unit.text == "main":
        return False
    is_named = any(user is not unit for user in m.program.code.units("naming", trees, unit.text))
    return not is_named and not m.program.code.is_used(unit)
