"""Which names a function writes to and calls, as far as its own code shows."""

import re
from collections.abc import Collection
from functools import lru_cache

from prefixlint.analyzer.index.names import mentions, unit_of, units
from prefixlint.analyzer.syntax.node import Node

MUTATING = frozenset({"append", "extend", "insert", "pop", "popleft", "remove", "update", "add", "discard", "clear"})
WRITES = re.compile(r"\s*(?:insert[\w\s]*?into|update)\s+(\w+)", re.I)
CALLED = re.compile(r"\b(\w+)\s*\(")
WORD = re.compile(r"\w+")
GAP = r"(?:[\s\\)]|#.*\n)*"
DECLARES = re.compile(r"\b(?:global|nonlocal|del)\b")
CHANGED = re.compile(rf"\b(\w+)\b(?={GAP}(?:\[|\.{GAP}(?:{'|'.join(sorted(MUTATING))})\b))")
SET_FIELD = re.compile(rf"\.{GAP}(\w+)\b{GAP}[-+*/|&%^@<>]*=(?!=)")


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
    return frozenset(WORD.findall(code) if DECLARES.search(code) else CHANGED.findall(code) + SET_FIELD.findall(code))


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
