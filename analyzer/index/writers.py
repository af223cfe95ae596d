"""Which names a function writes to and calls, as far as its own code shows."""

import re
from collections.abc import Collection
from functools import lru_cache

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index.names import mentions, unit_of, units

MUTATING = frozenset({"append", "extend", "insert", "pop", "popleft", "remove", "update", "add", "discard", "clear"})
WRITES = re.compile(r"\s*(?:insert[\w\s]*?into|update)\s+(\w+)", re.I)
CALLED = re.compile(r"\b(\w+)\s*\(")
WORD = re.compile(r"\w+")
GAP = r"(?:[\s\\)]|#.*\n)*"
DECLARES = re.compile(r"\b(?:global|nonlocal|del)\b")
CHANGED = re.compile(rf"\b(\w+)\b(?={GAP}(?:\[|\.{GAP}(?:{'|'.join(sorted(MUTATING))})\b))")
SET_FIELD = re.compile(rf"\.{GAP}(\w+)\b{GAP}[-+*/|&%^@<>]*=(?!=)")
ALIASED = re.compile(r"\.(\w+)[ \t)]*(?:[#;\r\n]|\Z)")


def writes(unit: Node, names: Collection[str], tables: Collection[str]) -> bool:
    is_written = not _maybe_written(unit).isdisjoint(names) and not _written(unit).isdisjoint(names)
    return is_written or _stores(unit, tables)


@lru_cache(maxsize=50_000)
def called(unit: Node) -> frozenset[str]:
    return frozenset(CALLED.findall(unit.code.partition(f"def {unit.text}")[2] or unit.code))


def writing(tree: Node, names: str, tables: str) -> list[list[int]]:
    """The addresses of the module's functions that write to any of these, which come one to a line."""
    wanted, stores = set(names.splitlines()), tables.splitlines()
    return [[*unit.address] for unit in units(tree) if unit.text != "__init__" and writes(unit, wanted, stores)]


def calling(tree: Node, names: str) -> list[list[int]]:
    wanted = set(names.splitlines())
    return [[*unit.address] for unit in units(tree) if not called(unit).isdisjoint(wanted)]


def naming(tree: Node, name: str) -> list[list[int]]:
    return [[*unit.address] for unit in dict.fromkeys(map(unit_of, mentions(name, tree)))]


def _stores(unit: Node, tables: Collection[str]) -> bool:
    code = unit.code
    if not any(table in code for table in tables) or not re.search("insert|update", code, re.I):
        return False
    statements = (WRITES.match(node.text) for node in unit.walk() if node.kind == "str")
    return any(match[1] in tables for match in statements if match)


@lru_cache(maxsize=50_000)
def _maybe_written(unit: Node) -> frozenset[str]:
    """At least the names of `_written`, by the text. Most functions of a large module then need not be parsed."""
    code = unit.code
    if DECLARES.search(code):
        return frozenset(WORD.findall(code))
    changed = CHANGED.findall(code)
    return frozenset(changed + SET_FIELD.findall(code) + (ALIASED.findall(code) if changed else []))


@lru_cache(maxsize=20_000)
def _written(unit: Node) -> frozenset[str]:
    """Fields and globals. One of its own variables stands for the field that it is given, whatever it is called."""
    nodes = list(unit.walk())
    declared = {kid.text for node in nodes if node.kind in ("global", "nonlocal") for kid in node.kids}
    bindings = [node for node in nodes if node.kind in ("assign", "declare") and node.first.kind == "name"]
    own = {node.first.text for node in bindings} | {node.text for node in nodes if "param" in node.kind}
    changed = [_holder(target) for target in map(_changed, nodes) if target]
    variables = {holder.text for holder in changed if holder.kind == "name"}
    aliased = (_holder(node.value) for node in bindings if node.first.text in variables)
    fields = {holder.text for holder in (*changed, *aliased) if holder.kind == "attr"}
    return frozenset(declared | fields | (variables - own))


def _changed(node: Node) -> Node | None:
    if node.kind in ("assign", "augment", "delete") and node.first.kind in ("attr", "index"):
        return node.first
    is_mutation = node.kind == "call" and node.callee.kind == "attr" and node.callee.text in MUTATING
    return node.callee.owner if is_mutation else None


def _holder(target: Node) -> Node:
    while target.kind == "index":
        target = target.owner
    return target
