"""The backward slice within one function: the calls whose results may reach a request, or the function's result."""

from functools import lru_cache

from prefixlint.analyzer.frontend.syntax.node import Node


@lru_cache(maxsize=5_000)
def feeding(function: Node, uses: tuple[Node, ...]) -> frozenset[Node]:
    """The calls that feed the statements with these uses or, with none given, a `return`."""
    statements = [
        node for node in function.walk(into_scopes=False) if node.parent and node.parent.kind in ("block", "module")
    ]
    simple = [one for one in statements if one.kind in ("assign", "declare", "augment", "expr", "return")]
    sinks = [use.parent or use for use in uses] or [
        one for one in simple if one.kind == "return" or "yield" in one.last.kind
    ]
    wanted = set().union(*map(_names, sinks))
    found = set(sinks)
    while more := [one for one in simple if one not in found and _written(one) & wanted]:
        found.update(more)
        wanted.update(*map(_names, more))
    return frozenset(node for one in found for node in one.walk() if node.kind == "call")


def _names(code: Node) -> set[str]:
    return {
        node.code for node in code.walk() if node.kind == "name" or (node.kind == "attr" and node.owner.text == "self")
    } - {"self"}


def _written(statement: Node) -> set[str]:
    if statement.kind != "expr":
        return set() if statement.kind == "return" else _names(statement.target)
    call = statement.value
    return _names(call.callee.owner) if call.kind == "call" and call.callee.kind == "attr" else set()
