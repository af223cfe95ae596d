"""What a function may do to the lists and messages that it is handed, as far as its own code shows."""

from functools import lru_cache

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index.writers import MUTATING

CONTENT = frozenset({"content", "text", "source", "input", "thinking", "signature", "data"})


@lru_cache(maxsize=20_000)
def only_reads(function: Node) -> bool:
    """Whether it changes nothing but its own locals, and hands no variable to a call that is made for its effect."""
    nodes = list(function.body.walk())
    made = (one for one in nodes if one.kind in ("assign", "declare") and _is_new(one.value))
    own = {one.target.text for one in made if one.target.kind == "name"}
    return not any(_changes(node, own) for node in nodes)


def _is_new(value: Node) -> bool:
    return value.kind in ("list", "dict", "set", "comprehension") or (value.kind == "call" and not value.arguments)


def _changes(node: Node, own: set[str]) -> bool:
    if node.kind in ("assign", "augment", "delete"):
        target = node.first
        is_aside = target.kind == "index" and target.key.kind == "str" and target.key.text not in CONTENT
        return target.kind in ("attr", "index") and target.owner.text not in own and not is_aside
    if node.kind == "call" and node.callee.kind == "attr" and node.callee.text in MUTATING:
        return node.callee.owner.text not in own
    if node.kind == "expr" and node.value.kind == "call":
        callee = node.value.callee
        is_own = callee.kind == "name" or callee.kind == "attr" and callee.owner.text in ("self", "cls")
        return is_own and callee.text != "print" and any(one.kind == "name" for one in node.value.arguments)
    return node.kind in ("global", "nonlocal", "yield", "yield_from")
