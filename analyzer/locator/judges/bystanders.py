"""Finds statements that a trace may blame but that are never the line to change: converters and plain appends."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.lookahead import LookAhead
from prefixlint.analyzer.locator.judges.slices import ADDS
from prefixlint.analyzer.locator.messages import role_of


def converters(history: History) -> Iterator[ast.AST]:
    """Yields the statements that convert stored messages one for one, regardless of the messages that follow."""
    ahead = LookAhead(history)
    for node in history.messages:
        is_made = role_of(node) is not None or (isinstance(node, ast.Call) and not history.items.isdisjoint(node.args))
        if is_made and history.is_in_message_loop(node) and not ahead.around(node):
            yield tree.statement_of(node)


def appends(history: History) -> Iterator[ast.AST]:
    """Yields the appends to a holder's own list, or nothing if some code may remove a last message again."""
    lists = [alias for alias in history.aliases if not alias.depth and not alias.path]
    if not any(_takes_back(alias.node) for alias in lists):
        calls = (tree.method_call(alias.node) for alias in lists if history.is_held(alias))
        yield from (tree.statement_of(call) for call in calls if call and tree.last_name(call) in ADDS)


def _takes_back(items: ast.AST) -> bool:
    outer = tree.parent(items)
    if not isinstance(outer, ast.Subscript):
        return tree.last_name(tree.method_call(items)) in ("pop", "remove") or bool(getattr(outer, "ifs", ()))
    is_head = getattr(outer.slice, "upper", None) is not None and isinstance(tree.parent(outer), ast.Assign)
    return is_head or isinstance(outer.ctx, ast.Del)
