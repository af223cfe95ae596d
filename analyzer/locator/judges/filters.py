"""Loops and comprehensions that copy a history, and leave messages out by their place or their age."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import FILLING, operands_of
from prefixlint.analyzer.frontend.facts.tree import parent
from prefixlint.analyzer.frontend.facts.types import is_self
from prefixlint.analyzer.frontend.facts.variables import values_of
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.lookahead import ORDERINGS, LookAhead
from prefixlint.analyzer.locator.messages import role_of

KINDS_AND_PAIRS = frozenset({"role", "type", "name", "content", "tool_use_id", "tool_call_id"})
"""The API's fields that do not tell one message from all others."""


class Filters:
    def __init__(self, history: History, ahead: LookAhead) -> None:
        self.history, self.ahead = history, ahead

    def drops(self, tests: list[ast.expr]) -> bool:
        return any(map(self._is_listed, tests)) or (
            any(map(_may_select, tests)) and self.ahead.within(tests) is not None
        )

    def keeps_later(self, kept: tree.Comprehension) -> bool:
        """Whether a holder is given those of its messages whose number or time is past some bound."""
        clause = kept.generators[0]
        is_stored_back = any(tree.same(one, clause.iter) for one in getattr(parent(kept), "targets", ()))
        compares = (one for test in clause.ifs for one in tree.within(test, ast.Compare))
        later = (one.left for one in compares if isinstance(one.ops[0], ast.Gt | ast.GtE))
        return is_stored_back and any(tree.key_of(one) and one in self.history.items for one in later)

    def _is_listed(self, test: ast.expr) -> bool:
        """Whether it looks a field of a message up among those that other code has marked to go."""
        for lookup in (one for one in tree.within(test, ast.Compare) if isinstance(one.ops[0], ast.NotIn)):
            keys = set(filter(None, map(tree.key_of, values_of(lookup.left))))
            sources = operands_of(lookup.comparators[0])
            is_own_field = is_self(getattr(lookup.comparators[0], "value", lookup))
            is_handed = is_own_field or not any(source in self.history.known for source in sources)
            reads = [source for source in sources if isinstance(source, ast.Attribute) and not tree.call_of(source)]
            # The API's ids arise as the conversation goes on, so no collection of them is fixed ahead of it.
            if keys - KINDS_AND_PAIRS and is_handed and any("id" in keys or self._is_changed(read) for read in reads):
                return True
        return False

    def _is_changed(self, read: ast.Attribute) -> bool:
        """A fixed collection leaves out the same messages each time."""
        uses = (use for use in self.history.flow.typing.uses(read) if not tree.is_in_constructor(use))
        return any(tree.is_stored(use) or tree.last_name(tree.method_call(use)) in FILLING for use in uses)

    def skipping_loops(self) -> Iterator[ast.AST]:
        """Loops that copy messages into a new list, and leave some out by their place."""
        loops: dict[tree.For, list[ast.AST]] = {}
        for node in (*self.history.messages, *self.history.lists):
            if _is_gathered(node):
                for loop in (one for one in tree.loops_around(node)[-1:] if isinstance(one, tree.For)):
                    is_turn = any(tree.contains(loop, one) for one in self.history.sends)
                    if not is_turn and any(one in self.history.given for one in tree.walk(loop.iter)):
                        loops.setdefault(loop, []).append(node)
        for loop, kept in loops.items():
            is_copying = any(not any(map(role_of, values_of(one))) for one in kept if isinstance(one, ast.expr))
            yield from list(self._skips(loop, kept))[:1] if is_copying else ()

    def _skips(self, loop: tree.For, kept: list[ast.AST]) -> Iterator[ast.AST]:
        for branch in (one for one in tree.within(loop, ast.If) if tree.loops_around(one)[:1] == [loop]):
            arms = [
                any(tree.contains(one, node) for one in arm for node in kept) for arm in (branch.body, branch.orelse)
            ]
            block = tree.block_of(branch)
            is_kept_elsewhere = any(tree.contains(one, node) for one in block if one is not branch for node in kept)
            is_skip = isinstance(branch.body[-1], ast.Continue | ast.Break) and not arms[0]
            is_skip = is_skip and not any(tree.statement_of(node) in block[: block.index(branch)] for node in kept)
            if arms[0] and self._is_listed(branch.test):
                yield branch.test
            elif (is_skip or (arms[0] != arms[1] and not is_kept_elsewhere)) and _may_select(branch.test):
                is_from_end = isinstance((branch.body if is_skip else branch.orelse or branch.body)[-1], ast.Break)
                if self.ahead.within([branch.test, *[loop.iter] * is_from_end]):
                    yield branch.test


def _may_select(test: ast.expr) -> bool:
    """Whether it compares with a bound, or looks in a set that was gathered, and does not only ask for a kind."""
    if isinstance(test, ast.UnaryOp) and any(isinstance(value, ast.ListComp) for value in values_of(test.operand)):
        return False  # It skips a message that other code has left empty.
    compares = [
        one
        for value in tree.walk(test)
        if isinstance(value, ast.expr)
        for given in values_of(value)
        for one in tree.walk(given)
        if isinstance(one, ast.Compare)
    ]
    return any(
        isinstance(one.ops[0], ORDERINGS)
        or (isinstance(one.ops[0], ast.In | ast.NotIn) and isinstance(one.comparators[0], ast.Name))
        for one in compares
    )


def _is_gathered(node: ast.AST) -> bool:
    """Whether it is being added to a list: a message, or a round of them."""
    holder = parent(node)
    is_added = tree.last_name(tree.call_with(node)) in ("append", "insert", "appendleft", "extend")
    return is_added or isinstance(holder, ast.Yield) or (isinstance(holder, ast.BinOp) and holder.left is node)
