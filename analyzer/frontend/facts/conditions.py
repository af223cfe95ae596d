"""Path conditions: the tests that decide whether a node runs, each with the outcome that it must have."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.memo import memoized


class Condition(NamedTuple):
    test: ast.expr
    holds: bool


@memoized
def conditions(node: ast.AST) -> list[Condition]:
    """A node's path condition within its function, from the enclosing branches and the early exits before it."""
    chain = [node, *tree.around(node)]
    found = [condition for inner, outer in zip(chain, chain[1:], strict=False) for condition in _entering(outer, inner)]
    for statement in (outer for outer in chain if isinstance(outer, ast.stmt)):
        block = tree.block_of(statement)
        found += [
            condition for earlier in block[: block.index(statement) if block else 0] for condition in _passing(earlier)
        ]
    return found


def _entering(outer: ast.AST, inner: ast.AST) -> Iterator[Condition]:
    if isinstance(outer, ast.If) and inner is not outer.test:
        yield Condition(outer.test, inner in outer.body)
    elif isinstance(outer, ast.IfExp) and inner is not outer.test:
        yield Condition(outer.test, inner is outer.body)
    elif isinstance(outer, ast.BoolOp) and isinstance(inner, ast.expr):
        earlier = outer.values[: outer.values.index(inner)]
        yield from (Condition(operand, isinstance(outer.op, ast.And)) for operand in earlier)
    elif isinstance(outer, tree.Comprehension) and not isinstance(inner, ast.comprehension):
        yield from (Condition(test, True) for clause in outer.generators for test in clause.ifs)


def _passing(statement: ast.AST) -> Iterator[Condition]:
    """The conditions that must hold for execution to continue past this statement."""
    if isinstance(statement, ast.If) and isinstance(statement.body[-1], tree.Jump):
        yield Condition(statement.test, False)
        yield from (condition for inner in statement.orelse for condition in _passing(inner))
    elif isinstance(statement, ast.If) and statement.orelse and isinstance(statement.orelse[-1], tree.Jump):
        yield Condition(statement.test, True)


def matches_around(node: ast.AST) -> Iterator[ast.Match]:
    return (
        outer for outer in tree.around(node) if isinstance(outer, ast.Match) and not tree.contains(outer.subject, node)
    )
