"""The ways in which code picks the newest message, which has yet to be sent."""

import ast

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.variables import values_of
from prefixlint.analyzer.frontend.facts.words import words_in


def is_last(index: ast.expr) -> bool:
    values = [] if isinstance(index, ast.Slice) else values_of(index)
    differences = (one for value in values for one in tree.within(value, ast.BinOp) if isinstance(one.op, ast.Sub))
    is_counted = any(tree.last_name(one.left) == "len" and tree.number_of(one.right) == 1 for one in differences)
    return is_counted or (bool(values) and all(tree.number_of(one) == -1 for one in values))


def picks_last(test: ast.expr) -> bool:
    """`i == len(messages) - 1`."""
    compares = (one for one in operands_of(test) if isinstance(one, ast.Compare) and isinstance(one.ops[0], ast.Eq))
    return any(is_last(one.comparators[0]) for one in compares)


def walks_backward(loop: ast.AST) -> bool:
    items = getattr(loop, "iter", None)
    steps = items.args[2:] if isinstance(items, ast.Call) else []
    return items is not None and ("reversed" in words_in(items) or any(tree.number_of(one) == -1 for one in steps))


def finds_newest(node: ast.AST) -> bool:
    """Whether it is in a walk from the end that stops once it has run."""
    for loop in filter(walks_backward, tree.loops_around(node)):
        statements = (one for one in (node, *tree.around(node)) if isinstance(one, ast.stmt) and one is not loop)
        blocks = (tree.block_of(one) for one in statements if tree.contains(loop, one))
        if any(isinstance(block[-1], ast.Break | ast.Return) for block in blocks if block):
            return True
    return False
