"""Statements that a trace may blame, and that are never the line to change: converters and plain appends."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.lookahead import LookAhead
from prefixlint.analyzer.locator.judges.slices import ADDS
from prefixlint.analyzer.locator.messages import role_of


def converters(history: History) -> Iterator[ast.AST]:
    """Messages that are made one for one from stored messages, whatever comes after them."""
    ahead = LookAhead(history)
    for node in history.messages:
        is_made = role_of(node) is not None or (isinstance(node, ast.Call) and not history.items.isdisjoint(node.args))
        if is_made and history.is_in_walk(node) and not ahead.around(node):
            yield tree.statement_of(node)


def appends(history: History) -> Iterator[ast.AST]:
    """What is added to a holder's own list stays there, unless some code takes a last message off again."""
    lists = [alias for alias in history.aliases if not alias.depth and not alias.path]
    if not any(_takes_back(alias.node) for alias in lists):
        calls = (tree.method_call(alias.node) for alias in lists if history.is_held(alias))
        yield from (tree.statement_of(call) for call in calls if call and tree.last_name(call) in ADDS)


def _takes_back(items: ast.AST) -> bool:
    holder = tree.parent(items)
    if not isinstance(holder, ast.Subscript):
        return tree.last_name(tree.method_call(items)) in ("pop", "remove") or bool(getattr(holder, "ifs", ()))
    is_head = getattr(holder.slice, "upper", None) is not None and isinstance(tree.parent(holder), ast.Assign)
    return is_head or isinstance(holder.ctx, ast.Del)
