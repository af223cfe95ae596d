"""Recognizes code that selects the newest message, which has not been sent yet."""

import ast

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.variables import values_of
from prefixlint.analyzer.frontend.facts.words import words_in


def is_last(index: ast.expr) -> bool:
    values = [] if isinstance(index, ast.Slice) else values_of(index)
    differences = (
        operation
        for value in values
        for operation in tree.within(value, ast.BinOp)
        if isinstance(operation.op, ast.Sub)
    )
    is_counted = any(
        tree.last_name(difference.left) == "len" and tree.number_of(difference.right) == 1 for difference in differences
    )
    return is_counted or (bool(values) and all(tree.number_of(value) == -1 for value in values))


def picks_last(test: ast.expr) -> bool:
    """Whether the test compares with the last index, as `i == len(messages) - 1` does."""
    compares = (
        operand
        for operand in operands_of(test)
        if isinstance(operand, ast.Compare) and isinstance(operand.ops[0], ast.Eq)
    )
    return any(is_last(compare.comparators[0]) for compare in compares)


def walks_backward(loop: ast.AST) -> bool:
    items = getattr(loop, "iter", None)
    steps = items.args[2:] if isinstance(items, ast.Call) else []
    return items is not None and ("reversed" in words_in(items) or any(tree.number_of(step) == -1 for step in steps))


def finds_newest(node: ast.AST) -> bool:
    """Whether the node is in a backward loop that exits once the node has run."""
    for loop in filter(walks_backward, tree.loops_around(node)):
        statements = (
            outer for outer in (node, *tree.around(node)) if isinstance(outer, ast.stmt) and outer is not loop
        )
        blocks = (tree.block_of(statement) for statement in statements if tree.contains(loop, statement))
        if any(isinstance(block[-1], ast.Break | ast.Return) for block in blocks if block):
            return True
    return False
