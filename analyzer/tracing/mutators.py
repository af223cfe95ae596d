"""Finds code that nothing traced has called, but that can change what a conversation sends."""

import re
from collections.abc import Iterable
from functools import lru_cache

from prefixlint.analyzer.index.names import mentions, unit_of, units
from prefixlint.analyzer.interpret.machine import Machine
from prefixlint.analyzer.slicing.effects import MUTATING
from prefixlint.analyzer.syntax.node import Node

WRITES = re.compile(r"\s*(?:insert[\w\s]*?into|update)\s+(\w+)", re.I)
CALLED = re.compile(r"(\w+)\s*\(")
MAX_LEVELS = 3
MAX_MUTATORS = 60


def mutators(m: Machine) -> list[Node]:
    """Handlers and public functions that write to state which the trace read, themselves or through helpers."""
    trees = [frame.node for frame in m.world.modules.values() if frame.node.source.path in m.seen.state_homes]
    defined = list(dict.fromkeys([*(unit for tree in trees for unit in units(tree)), *m.world.handlers]))
    unrun = (unit for unit in defined if unit.text != "__init__")
    found = {unit for unit in unrun if _written(unit) & m.seen.state_read or _stores(m, unit)}
    mentioned = {unit: _mentioned(unit) for unit in defined} if found else {}
    for _ in range(MAX_LEVELS):
        names = {unit.text for unit in found}
        found |= {unit for unit, called in mentioned.items() if called & names}
    chosen = [unit for unit in defined if unit in found and unit not in m.seen.executed and _is_entry(m, unit, trees)]
    return chosen[:MAX_MUTATORS]


def _is_entry(m: Machine, unit: Node, trees: Iterable[Node]) -> bool:
    if unit in m.world.handlers:
        return True
    if unit.text.startswith("_") or unit in m.program.chain.units or unit.text == "main":
        return False
    is_named = any(unit_of(use) is not unit for tree in trees for use in mentions(unit.text, tree))
    return not is_named and not m.program.code.is_used(unit)


def _stores(m: Machine, unit: Node) -> bool:
    """Whether it writes to a table that the trace read."""
    if not any(table in unit.code for table in m.world.saved):
        return False
    statements = (WRITES.match(node.text) for node in unit.walk() if node.kind == "str")
    return any(match[1] in m.world.saved for match in statements if match)


@lru_cache(maxsize=20_000)
def _mentioned(unit: Node) -> frozenset[str]:
    return frozenset(CALLED.findall(unit.body.code))


@lru_cache(maxsize=20_000)
def _written(unit: Node) -> frozenset[str]:
    names: set[str] = set()
    for node in unit.walk():
        if node.kind in ("global", "nonlocal"):
            names.update(kid.text for kid in node.kids)
        elif node.kind in ("assign", "augment", "delete") and node.first.kind in ("attr", "index"):
            names.add(_holder(node.first))
        elif node.kind == "call" and node.callee.kind == "attr" and node.callee.text in MUTATING:
            names.add(_holder(node.callee.owner))
    return frozenset(names - {""})


def _holder(target: Node) -> str:
    while target.kind == "index":
        target = target.owner
    return target.text if target.kind in ("name", "attr") else ""
