"""Finds loops and comprehensions that copy a history and drop messages by position or age."""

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
"""The API's fields that do not identify a single message."""


class Filters:
    def __init__(self, history: History, ahead: LookAhead) -> None:
        self.history, self.ahead = history, ahead

    def drops(self, tests: list[ast.expr]) -> bool:
        return any(map(self._is_listed, tests)) or (
            any(map(_may_select, tests)) and self.ahead.within(tests) is not None
        )

    def keeps_later(self, kept: tree.Comprehension) -> bool:
        """Whether the list is replaced by those of its messages whose number or time is past some bound."""
        clause = kept.generators[0]
        is_stored_back = any(tree.same(target, clause.iter) for target in getattr(parent(kept), "targets", ()))
        compares = (compare for test in clause.ifs for compare in tree.within(test, ast.Compare))
        later = (compare.left for compare in compares if isinstance(compare.ops[0], ast.Gt | ast.GtE))
        return is_stored_back and any(tree.key_of(operand) and operand in self.history.items for operand in later)

    def _is_listed(self, test: ast.expr) -> bool:
        """Whether the test looks up a message's field in a collection that other code fills with messages to drop."""
        for lookup in (compare for compare in tree.within(test, ast.Compare) if isinstance(compare.ops[0], ast.NotIn)):
            keys = set(filter(None, map(tree.key_of, values_of(lookup.left))))
            sources = operands_of(lookup.comparators[0])
            is_own_field = is_self(getattr(lookup.comparators[0], "value", lookup))
            is_handed = is_own_field or not any(source in self.history.known for source in sources)
            reads = [source for source in sources if isinstance(source, ast.Attribute) and not tree.call_of(source)]
            # The API assigns IDs during the conversation, so a collection of them cannot be fixed in advance.
            if keys - KINDS_AND_PAIRS and is_handed and any("id" in keys or self._is_changed(read) for read in reads):
                return True
        return False

    def _is_changed(self, read: ast.Attribute) -> bool:
        """Whether the field changes after construction. A fixed collection filters out the same messages every time."""
        uses = (use for use in self.history.flow.typing.uses(read) if not tree.is_in_constructor(use))
        return any(tree.is_stored(use) or tree.last_name(tree.method_call(use)) in FILLING for use in uses)

    def skipping_loops(self) -> Iterator[ast.AST]:
        """Yields the tests by which loops that copy messages into a new list skip some by position."""
        loops: dict[tree.For, list[ast.AST]] = {}
        for node in (*self.history.messages, *self.history.lists):
            if _is_gathered(node):
                for loop in (outer for outer in tree.loops_around(node)[-1:] if isinstance(outer, tree.For)):
                    is_turn = any(tree.contains(loop, send) for send in self.history.sends)
                    if not is_turn and any(part in self.history.given for part in tree.walk(loop.iter)):
                        loops.setdefault(loop, []).append(node)
        for loop, kept in loops.items():
            is_copying = any(
                not any(map(role_of, values_of(element))) for element in kept if isinstance(element, ast.expr)
            )
            yield from list(self._skips(loop, kept))[:1] if is_copying else ()

    def _skips(self, loop: tree.For, kept: list[ast.AST]) -> Iterator[ast.AST]:
        for branch in (branch for branch in tree.within(loop, ast.If) if tree.loops_around(branch)[:1] == [loop]):
            arms = [
                any(tree.contains(statement, node) for statement in arm for node in kept)
                for arm in (branch.body, branch.orelse)
            ]
            block = tree.block_of(branch)
            is_kept_elsewhere = any(
                tree.contains(statement, node) for statement in block if statement is not branch for node in kept
            )
            is_skip = isinstance(branch.body[-1], ast.Continue | ast.Break) and not arms[0]
            is_skip = is_skip and not any(tree.statement_of(node) in block[: block.index(branch)] for node in kept)
            if arms[0] and self._is_listed(branch.test):
                yield branch.test
            elif (is_skip or (arms[0] != arms[1] and not is_kept_elsewhere)) and _may_select(branch.test):
                is_from_end = isinstance((branch.body if is_skip else branch.orelse or branch.body)[-1], ast.Break)
                if self.ahead.within([branch.test, *[loop.iter] * is_from_end]):
                    yield branch.test


def _may_select(test: ast.expr) -> bool:
    """Whether the test compares with a bound or checks membership in a variable, rather than only checking a kind."""
    if isinstance(test, ast.UnaryOp) and any(isinstance(value, ast.ListComp) for value in values_of(test.operand)):
        return False  # The test only skips a message that other code has emptied.
    compares = [
        part
        for value in tree.walk(test)
        if isinstance(value, ast.expr)
        for given in values_of(value)
        for part in tree.walk(given)
        if isinstance(part, ast.Compare)
    ]
    return any(
        isinstance(compare.ops[0], ORDERINGS)
        or (isinstance(compare.ops[0], ast.In | ast.NotIn) and isinstance(compare.comparators[0], ast.Name))
        for compare in compares
    )


def _is_gathered(node: ast.AST) -> bool:
    """Whether the node, a message or a round of messages, is being added to a list."""
    outer = parent(node)
    is_added = tree.last_name(tree.call_with(node)) in ("append", "insert", "appendleft", "extend")
    return is_added or isinstance(outer, ast.Yield) or (isinstance(outer, ast.BinOp) and outer.left is node)
