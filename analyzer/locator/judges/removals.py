"""Code that takes messages out of a history in place: `pop`, `del`, `remove`, and assignment to a slice."""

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
            one
            for one in self.history.aliases
            if not one.depth and is_list(one.path) and (not one.path or self._holds_rounds(one))
        ):
            is_sent = not alias.is_copy or alias.node in self.history.lists
            if is_sent and (removal := removal_from(alias.node)) and self._is_edit(removal, alias):
                yield removal

    def _holds_rounds(self, alias: Alias) -> bool:
        """A variable with groups of messages, unlike a table with a history for each user."""
        is_own = isinstance(alias.node, ast.Name) and is_local(alias.node) and not self.history.is_held(alias)
        return is_own and self.ahead.around(alias.node) is not None

    def _is_edit(self, removal: ast.expr, alias: Alias) -> bool:
        is_limit = self.ahead.within(
            one.test
            for one in tree.loops_around(removal)
            if isinstance(one, ast.While) and one.test is not next(tree.tests_around(removal))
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
        """Whether it finds the newest message of some kind, which is a rewind."""
        loops = [one for one in tree.loops_around(removal)[:1] if isinstance(one, tree.For)]
        is_from_end = any(
            tree.last_name(one.iter) == "reversed" or is_negative(getattr(one.iter, "args", [None])[-1])
            for one in loops
            if getattr(one.iter, "args", None)
        )
        return is_from_end and any(
            isinstance(one, ast.Break | ast.Return) for one in tree.block_of(tree.statement_of(removal))
        )


def is_repair(removal: ast.AST) -> bool:
    """Whether it drops a first message only because none of its kind may come first."""
    test = next(tree.tests_around(removal), None)
    if test is None or any(
        isinstance(one.ops[0], ast.Gt | ast.GtE) and tree.number_of(one.comparators[0]) not in (0, 1, 2)
        for one in tree.within(test, ast.Compare)
    ):
        return False
    firsts = (
        one for one in operands_of(test) if isinstance(one, ast.Subscript) and tree.number_of(one.slice) in (0, 1)
    )
    calls = (node for node in operands_of(test) if isinstance(node, ast.Call))
    return any(firsts) and not any(kind_of_call(tree.dotted(call), len(call.args)) == "clock" for call in calls)


def _drops_empty(removal: ast.AST) -> bool:
    """A message that has nothing left in it cannot have been sent like that."""
    test = next(tree.tests_around(removal), None)
    return isinstance(test, ast.UnaryOp) and isinstance(test.operand, ast.Name) and bool(tree.loops_around(removal))


def _drops_unpaired(removal: ast.AST) -> bool:
    """Whether it turns on the ids of tool calls and results. A history that was accepted has none that is alone."""
    deciding = operands_of(*tree.tests_around(removal), with_controls=True)
    return any(tree.key_of(node) in ("tool_use_id", "tool_call_id") for node in deciding)


def _is_merge(removal: ast.AST) -> bool:
    """Whether it is under a test that two neighbours have one role."""
    compares = (one for test in tree.tests_around(removal) for one in tree.within(test, ast.Compare))
    return any(tree.key_of(one.left) == tree.key_of(one.comparators[0]) == "role" for one in compares)


def removal_from(items: ast.AST) -> ast.expr | None:
    """The code that takes anything but the end from this list."""
    holder, call = parent(items), tree.method_call(items)
    if call:
        name = tree.last_name(call)
        is_inner = (
            name == "pop"
            and bool(call.args)
            and tree.number_of(call.args[0]) not in (-1, -2)
            and tree.text_of(call.args[0]) is None
        )
        return call if is_inner or name == "popleft" or (name == "remove" and bool(tree.loops_around(call))) else None
    if not isinstance(holder, ast.Subscript) or holder.value is not items or tree.is_loaded(holder):
        return None
    if isinstance(holder.slice, ast.Slice):
        return (
            holder
            if holder.slice.upper
            and not tree.same(holder.slice.lower, holder.slice.upper)
            and tree.number_of(holder.slice.upper) != 0
            else None
        )
    return (
        holder
        if not tree.is_stored(holder) and tree.number_of(holder.slice) != -1 and tree.text_of(holder.slice) is None
        else None
    )
