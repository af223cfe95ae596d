"""Control dependence: the code that decides whether a statement runs."""

from collections.abc import Iterator
from typing import NamedTuple

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node

EXITS = (ir.Return, ir.Raise, ir.Break, ir.Continue)


class Control(NamedTuple):
    test: Node
    """A condition, or the iterable of a loop."""
    scope: Node
    start: int
    """The offset in `scope` from which the test controls the code."""

    def governs(self, node: Node) -> bool:
        return self.scope.contains(node) and node.start >= self.start


def controls(node: Node) -> Iterator[Control]:
    """The node's control dependences in its function: the tests around it, and those of exits that can skip it."""
    yield from _enclosing(node)
    function = node.inside(ir.FunctionDef) or node.root
    for jump in (inner for inner in function.walk(into_scopes=False) if isinstance(inner, EXITS)):
        left = jump.inside((ir.For, ir.While)) if isinstance(jump, (ir.Break, ir.Continue)) else function
        if left and left.contains(node) and jump.end <= node.start:
            own = (control for control in _enclosing(jump) if not control.scope.contains(node))
            yield from (Control(control.test, left, jump.end) for control in own)


def _enclosing(node: Node) -> Iterator[Control]:
    for inner in (node, *node.ancestors()):
        outer = inner.parent
        if not outer or isinstance(inner, ir.FunctionDef):
            return
        yield from (Control(test, inner, inner.start) for test in _tests(outer, inner))


def _tests(outer: Node, inner: Node) -> list[Node]:
    at = outer.kids.index(inner)
    if isinstance(outer, ir.If):
        return outer.kids[:at:2]
    if isinstance(outer, ir.BoolOp):
        return outer.kids[:at]
    if (isinstance(outer, ir.While) and at) or (isinstance(outer, ir.IfExp) and at != 1):
        return [outer.test]
    if isinstance(outer, ir.For) and isinstance(inner, ir.Block):
        return [outer.iterable]
    if isinstance(outer, ir.Match) and at:
        return [outer.subject, *(case.guard for case in outer.cases[:at])]
    if isinstance(outer, ir.Comprehension) and not at:
        return [test for clause in outer.clauses for test in (clause.iterable, *clause.tests)]
    return []
