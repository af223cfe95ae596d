"""Finds code that removes messages from a history in place: `pop`, `del`, `remove`, and assignment to a slice."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import parent, scope_of
from prefixlint.analyzer.frontend.facts.variables import is_local
from prefixlint.analyzer.libraries.catalog.volatility import kind_of_call
from prefixlint.analyzer.locator.aliases import Alias
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.lookahead import LookAhead, is_negative
from prefixlint.analyzer.locator.messages import is_list


class Removals:
    def __init__(self, history: History, ahead: LookAhead) -> None:
        self.history, self.ahead = history, ahead

    def in_place(self) -> Iterator[ast.AST]:
        for alias in (
            alias
            for alias in self.history.aliases
            if not alias.depth and is_list(alias.path) and (not alias.path or self._holds_rounds(alias))
        ):
            is_sent = not alias.is_copy or alias.node in self.history.lists
            if is_sent and (removal := removal_from(alias.node)) and self._is_edit(removal, alias):
                yield removal

    def _holds_rounds(self, alias: Alias) -> bool:
        """Whether the alias is a local list of message groups, rather than a table with a history for each user."""
        is_own = isinstance(alias.node, ast.Name) and is_local(alias.node) and not self.history.is_held(alias)
        return is_own and self.ahead.around(alias.node) is not None

    def _is_edit(self, removal: ast.expr, alias: Alias) -> bool:
        is_limit = self.ahead.within(
            loop.test
            for loop in tree.loops_around(removal)
            if isinstance(loop, ast.While) and loop.test is not next(tree.tests_around(removal), None)
        )
        if (is_repair(removal) and not is_limit) or self._takes_back(removal) or _drops_empty(removal):
            return False
        if self.ahead.around(removal) or self.ahead.within([removal]):
            return True
        if removal in self.history.messages or _is_merge(removal) or _drops_unpaired(removal):
            return False
        is_range = isinstance(removal, ast.Subscript) and isinstance(removal.slice, ast.Slice)
        return self.history.is_kept(alias) and (
            is_range or bool(tree.loops_around(removal)) or self.ahead.in_callers(scope_of(removal)) is not None
        )

    def _takes_back(self, removal: ast.expr) -> bool:
        """Whether the removal takes the newest message of some kind, which is a rewind."""
        loops = [loop for loop in tree.loops_around(removal)[:1] if isinstance(loop, tree.For)]
        is_from_end = any(
            tree.last_name(loop.iter) == "reversed" or is_negative(getattr(loop.iter, "args", [None])[-1])
            for loop in loops
            if getattr(loop.iter, "args", None)
        )
        return is_from_end and any(
            isinstance(statement, ast.Break | ast.Return) for statement in tree.block_of(tree.statement_of(removal))
        )


def is_repair(removal: ast.AST) -> bool:
    """Whether the code drops a first message only because its kind may not come first."""
    test = next(tree.tests_around(removal), None)
    if test is None or any(
        isinstance(compare.ops[0], ast.Gt | ast.GtE) and tree.number_of(compare.comparators[0]) not in (0, 1, 2)
        for compare in tree.within(test, ast.Compare)
    ):
        return False
    firsts = (
        operand
        for operand in operands_of(test)
        if isinstance(operand, ast.Subscript) and tree.number_of(operand.slice) in (0, 1)
    )
    calls = (node for node in operands_of(test) if isinstance(node, ast.Call))
    return any(firsts) and not any(kind_of_call(tree.dotted(call), len(call.args)) == "clock" for call in calls)


def _drops_empty(removal: ast.AST) -> bool:
    """Whether a loop removes a message for being empty. It cannot have been sent in that state."""
    test = next(tree.tests_around(removal), None)
    return isinstance(test, ast.UnaryOp) and isinstance(test.operand, ast.Name) and bool(tree.loops_around(removal))


def _drops_unpaired(removal: ast.AST) -> bool:
    """Whether the removal depends on the IDs of tool calls and results. An accepted history has no unpaired ones."""
    deciding = operands_of(*tree.tests_around(removal), with_controls=True)
    return any(tree.key_of(node) in ("tool_use_id", "tool_call_id") for node in deciding)


def _is_merge(removal: ast.AST) -> bool:
    """Whether the removal is guarded by a comparison of two messages' roles, as when neighbours are merged."""
    compares = (compare for test in tree.tests_around(removal) for compare in tree.within(test, ast.Compare))
    return any(tree.key_of(compare.left) == tree.key_of(compare.comparators[0]) == "role" for compare in compares)


def removal_from(items: ast.AST) -> ast.expr | None:
    """Returns the node that removes messages from this list, unless it only removes from the end."""
    outer, call = parent(items), tree.method_call(items)
    if call:
        name = tree.last_name(call)
        is_inner = (
            name == "pop"
            and bool(call.args)
            and tree.number_of(call.args[0]) not in (-1, -2)
            and tree.text_of(call.args[0]) is None
        )
        return call if is_inner or name == "popleft" or (name == "remove" and bool(tree.loops_around(call))) else None
    if not isinstance(outer, ast.Subscript) or outer.value is not items or tree.is_loaded(outer):
        return None
    if isinstance(outer.slice, ast.Slice):
        return (
            outer
            if outer.slice.upper
            and not tree.same(outer.slice.lower, outer.slice.upper)
            and tree.number_of(outer.slice.upper) != 0
            else None
        )
    return (
        outer
        if not tree.is_stored(outer) and tree.number_of(outer.slice) != -1 and tree.text_of(outer.slice) is None
        else None
    )
