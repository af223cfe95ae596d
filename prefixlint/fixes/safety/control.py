"""Control dependence: the code that decides whether a statement runs."""

from collections.abc import Iterator
from typing import NamedTuple

from prefixlint.analyzer.frontend.syntax.node import Node

EXITS = ("return", "raise", "break", "continue")


class Control(NamedTuple):
    test: Node
    """A condition, or what a loop goes through."""
    scope: Node
    start: int
    """It decides on the code of `scope` from this offset on."""

    def governs(self, node: Node) -> bool:
        return self.scope.contains(node) and node.start >= self.start


def controls(node: Node) -> Iterator[Control]:
    """Within its function: the tests around it, and those of each exit that can skip it."""
    yield from _enclosing(node)
    function = node.inside("def") or node.root
    for jump in (one for one in function.walk(into_scopes=False) if one.kind in EXITS):
        left = jump.inside("for", "while") if jump.kind in ("break", "continue") else function
        if left and left.contains(node) and jump.end <= node.start:
            own = (one for one in _enclosing(jump) if not one.scope.contains(node))
            yield from (Control(one.test, left, jump.end) for one in own)


def _enclosing(node: Node) -> Iterator[Control]:
    for inner in (node, *node.ancestors()):
        outer = inner.parent
        if not outer or inner.kind == "def":
            return
        yield from (Control(test, inner, inner.start) for test in _tests(outer, inner))


def _tests(outer: Node, inner: Node) -> list[Node]:
    at = outer.kids.index(inner)
    if outer.kind == "if":
        return outer.kids[:at:2]
    if outer.kind == "bool":
        return outer.kids[:at]
    if (outer.kind == "while" and at) or (outer.kind == "choose" and at != 1):
        return [outer.test]
    if outer.kind == "for" and inner.kind == "block":
        return [outer.iterable]
    if outer.kind == "match" and at:
        return [outer.subject, *(case.guard for case in outer.cases[:at])]
    if outer.kind == "comprehension" and not at:
        return [test for clause in outer.clauses for test in (clause.iterable, *clause.tests)]
    return []
