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
KEYS = r"(?:\[(?:[^][]|\[[^][]*\])*\])"
ASSIGNED = r" *(?:[-+*/|&%^]|//)?=(?!=)"
DECLARED = re.compile(r"^[ \t]*(?:global|nonlocal) ([\w, ]+)", re.M)
CHANGED = re.compile(rf"\b(\w+)(?=[\[.])(?={KEYS}*\.(?:{'|'.join(sorted(MUTATING))})\(|{KEYS}+{ASSIGNED})")
SET_FIELD = re.compile(rf"\.(\w+){ASSIGNED}")
DELETED = re.compile(r"\bdel (?:[\w.()]*\.)?(\w+)")


def writes(unit: Node, names: Collection[str], tables: Collection[str]) -> bool:
    return not _written(unit).isdisjoint(names) or _stores(unit, tables)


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
def _written(unit: Node) -> frozenset[str]:
    """By its text: most functions of a large module are never traced, and parsing them all would cost the most."""
    code = unit.code
    declared = (name for line in DECLARED.findall(code) for name in WORD.findall(line))
    changed = (match[1] for match in CHANGED.finditer(code))
    return frozenset([*declared, *changed, *SET_FIELD.findall(code), *DELETED.findall(code)])
