"""Decides whether a slice of a history drops sent messages, or is only a delta, a repair, or one of two halves."""

import ast
from collections.abc import Iterator
from itertools import takewhile

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import Def, parent, scope_of
from prefixlint.analyzer.frontend.facts.variables import assigned, reaching, uses_of, values_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.flow import COPYING, Value
from prefixlint.analyzer.locator.judges.lookahead import LookAhead, is_negative
from prefixlint.analyzer.locator.judges.removals import is_repair
from prefixlint.analyzer.locator.lineage import Lineage

ADDS = ("append", "extend")


class Slices:
    def __init__(self, lineage: Lineage, ahead: LookAhead) -> None:
        self.lineage, self.history, self.ahead = lineage, lineage.history, ahead

    def is_cut(self, node: ast.Subscript, bounds: ast.Slice) -> bool:
        lower = bounds.lower
        if tree.is_empty(lower or ast.Constant(None)) or lower is None or self._has_complement(node, lower):
            return False
        is_window = bounds.upper is not None and not is_negative(lower)
        if (
            is_window
            or _is_text(node)
            or tree.number_of(lower) == -1
            or self._is_delta(node, lower)
            or self._is_appended(node, lower)
            or is_taken_back(node)
            or self._is_never_moved(lower)
        ):
            return False
        if all((tree.number_of(start) or -1) > 0 for start in _choices(lower)):
            is_many = all((tree.number_of(start) or 0) > 2 for start in _choices(lower))
            is_limited = self.ahead.around(node) or (
                not isinstance(tree.statement_of(node), ast.Return) and self.ahead.in_callers(scope_of(node))
            )
            return is_many or (
                not _is_dequeued(node) and _replaces_source(node) and bool(is_limited) and not is_repair(node)
            )
        return is_negative(lower) or self.ahead.within([lower]) is not None or not _is_search(lower)

    def _has_complement(self, tail: ast.Subscript, lower: ast.expr) -> bool:
        """Whether the head of the list is joined with this tail again, so that nothing is lost."""
        firsts = (
            message
            for message in self.history.messages
            if scope_of(message) is scope_of(tail) and isinstance(message, ast.Subscript)
        )
        if tree.number_of(lower) == 1 and any(
            tree.same(first.value, tail.value)
            and tree.number_of(first.slice) == 0
            and not tree.loops_around(tail)
            and self._are_joined(first, tail)
            for first in firsts
        ):
            return not any(
                tree.same(target, tail.value) for target in getattr(tree.statement_of(tail), "targets", ())
            ) or isinstance(parent(tail), ast.BinOp | ast.Starred)
        for head in self._lists_in(scope_of(tail)):
            upper = (
                getattr(head.slice, "upper", None) if isinstance(head, ast.Subscript) and tree.is_loaded(head) else None
            )
            is_next = isinstance(lower, ast.BinOp) and tree.number_of(lower.right) == 1 and tree.same(lower.left, upper)
            if is_next and tree.statement_of(head) is tree.statement_of(tail):
                return True
            is_head = tree.same(lower, upper) and not self._is_picked_from(head)
            if is_head and (
                self._are_joined(head, tail)
                or self._are_joined_by_callers(scope_of(tail))
                or self._are_sent_together(head, tail)
            ):
                return True
        return False

    def _are_sent_together(self, head: ast.AST, tail: ast.AST) -> bool:
        """Whether the function returns both halves together, and every request that gets one gets both."""
        results = [{*operands_of(result)} for result in tree.results_of(scope_of(tail))]
        sends = self.lineage.first_sends(tail)
        is_beside = any({head, tail} <= parts for parts in results) and all(
            head in parts for parts in results if tail in parts
        )
        return is_beside and bool(sends) and sends == self.lineage.first_sends(head)

    def _is_picked_from(self, head: ast.AST) -> bool:
        """Whether only some of the head's messages are passed on, by a filter or by a helper that loops over them."""
        uses = uses_of(head)
        loops = [outer for outer in map(parent, uses) if isinstance(outer, tree.For)]
        gathered = (name for loop in loops for name in tree.within(loop, ast.Name) if name in self.history.messages)
        if loops and all(any(tree.tests_around(name)) for name in gathered if tree.is_element(name)):
            return True
        if any(
            isinstance(outer, ast.comprehension) and outer.ifs and parent(outer) in self.history.lists
            for outer in map(parent, uses)
        ):
            return True
        calls = (call for call in map(tree.call_with, uses) if call and call in self.history.lists)
        helpers = {callee for call in calls for callee, _ in self.history.calls.callees(call)}
        adds = (call for helper in helpers for call in tree.within(helper, ast.Call) if tree.last_name(call) in ADDS)
        kept = [call for call in adds if any(given in self.history.given for given in call.args)]
        return bool(kept) and all(map(_is_optional, kept))

    def _lists_in(self, scope: ast.AST) -> list[ast.AST]:
        return [node for node in self.history.lists if scope_of(node) is scope]

    def _are_joined(self, head: ast.AST, tail: ast.AST) -> bool:
        """Whether the head is joined with the tail wherever the function passes the tail on."""
        ends = (
            node
            for node in self._lists_in(scope_of(tail))
            if isinstance(parent(node), ast.Return | ast.keyword | ast.Dict)
            or (tree.is_stored(node) and not isinstance(node, ast.Name))
            or tree.call_with(node) in self.history.sends
        )
        closures, handed = (list(map(self._made_from, nodes)) for nodes in (self._lists_in(scope_of(tail)), ends))
        return any(head in nodes and tail in nodes for nodes in closures) and all(
            head in nodes for nodes in handed if tail in nodes
        )

    def _made_from(self, node: ast.AST) -> set[object]:
        values = self.history.flow.local_closure(Value(node))
        return {value.node for value in values if not any(isinstance(key, int) and key < 0 for key in value.path)}

    def _are_joined_by_callers(self, splitter: ast.AST) -> bool:
        callers = self.history.calls.callers(splitter) if isinstance(splitter, Def) else []
        statements = (tree.statement_of(caller.call) for caller in callers)
        halves = [
            getattr(statement.targets[0], "elts", []) for statement in statements if isinstance(statement, ast.Assign)
        ]
        used = [targets for targets in halves if len(targets) > 1 and targets[-1] in self.history.lists]
        return bool(used) and all(self._are_joined(targets[-2], targets[-1]) for targets in used)

    def _is_appended(self, node: ast.AST, lower: ast.expr) -> bool:
        """Whether the slice is only added to a list that keeps its contents, as a turn's new messages are."""
        route = [state.value.node for state in self.history.route(self.history.lists[node][0])]
        own = takewhile(lambda step: isinstance(step, ast.AST) and scope_of(step) is scope_of(node), route)
        calls = (tree.call_with(step) for step in own if isinstance(step, ast.AST))
        call = next((call for call in calls if call and tree.last_name(call) in ("append", "extend")), None)
        if call is None or is_negative(lower) or "clear" in words_in(scope_of(node)):
            return False
        target = tree.receiver_of(call)
        if not isinstance(target, ast.Name) or any(isinstance(given, ast.arg) for given in reaching(target)):
            return True
        copied = [
            value.args[0]
            for value in values_of(target)
            if isinstance(value, ast.Call) and tree.last_name(value) in COPYING and value.args
        ]
        return any(
            isinstance(other, ast.Name)
            and not tree.same(other, getattr(node, "value", None))
            and other in self.history.sequences
            and all(isinstance(given, ast.arg) for given in reaching(other))
            for other in copied
        )

    def _is_delta(self, node: ast.Subscript, lower: ast.expr) -> bool:
        """Whether the slice starts at an earlier length of the list, and so holds only the messages added since."""
        values = [value for choice in _choices(lower) for value in self._origins(choice)]
        lengths = [value for value in values if _is_length(value)]
        return (
            bool(lengths)
            and all(_is_length(value) or tree.number_of(value) is not None or tree.is_empty(value) for value in values)
            and not self._is_search_default(lower)
        )

    def _is_never_moved(self, lower: ast.expr) -> bool:
        """Whether the bound is a parameter that defaults to 0, like a page offset, and that no sender sets."""
        given = [node for node in reaching(lower) if isinstance(node, ast.arg)] if isinstance(lower, ast.Name) else []
        passed = (pair for parameter in given for pair in self.history.flow.arguments(Value(parameter)))
        is_set = any(call in self.history.given for call, _ in passed)
        return (
            isinstance(lower, ast.Name)
            and bool(given)
            and len(reaching(lower)) == 1
            and tree.number_of(tree.default_of(given[0])) == 0
            and not is_set
        )

    def marks(self, node: ast.AST) -> list[ast.expr]:
        """Returns the expressions in other functions that compute where a slice starts."""
        lower = getattr(getattr(node, "slice", None), "lower", None)
        found = self._origins(lower) if isinstance(lower, ast.Attribute | ast.Subscript) else ()
        return [origin for origin in found if isinstance(origin, ast.BinOp) and scope_of(origin) is not scope_of(node)]

    def _is_search_default(self, lower: ast.expr) -> bool:
        return isinstance(lower, ast.Name) and any(
            isinstance(parent(target), ast.AugAssign) for target in reaching(lower)
        )

    def _origins(self, bound: ast.expr, depth: int = 3) -> Iterator[ast.expr]:
        """Yields the values that a bound is set to, following fields and callers' arguments too."""
        found: list[ast.expr] = []
        if isinstance(bound, ast.Attribute):
            typing = self.history.flow.typing
            accesses = typing.uses(bound)
            found = [source[0] for access in accesses if tree.is_stored(access) and (source := assigned(access))]
        elif key := tree.key_of(bound):
            entries = (tree.entry(parent(string) or string, key) for string in tree.module_of(bound).strings[key])
            found = [entry for entry in entries if entry]
        for given in reaching(bound) if isinstance(bound, ast.Name) else ():
            if isinstance(given, ast.arg):
                passed = self.history.flow.arguments(self.history.flow.whole(given))
                found += [argument.node for _, argument in passed if isinstance(argument.node, ast.expr)]
            elif (source := assigned(given)) is not None:
                found.append(source[0] if not source[1] else ast.Constant(...))
        if not found or not depth:
            yield bound
        for value in found if depth else ():
            yield from self._origins(value, depth - 1) if hasattr(value, "scope") else [value]


def _is_optional(element: ast.AST) -> bool:
    branch = tree.parent(tree.statement_of(element))
    return isinstance(branch, ast.If) and not branch.orelse and not isinstance(branch.body[-1], ast.Continue)


def _choices(bound: ast.expr) -> list[ast.expr]:
    values = (
        values_of(bound)
        if isinstance(bound, ast.Name)
        and not any(isinstance(parent(target), ast.AugAssign) for target in reaching(bound))
        else [bound]
    )
    options = [
        arm for value in values for arm in ([value.body, value.orelse] if isinstance(value, ast.IfExp) else [value])
    ]
    return [option for option in options if tree.number_of(option) != 0] or options


def is_taken_back(tail: ast.Subscript) -> bool:
    """Whether the same slice is also deleted, so that it holds what a rewind removes."""
    slices = tree.within(scope_of(tail), ast.Subscript)
    return any(isinstance(subscript.ctx, ast.Del) and tree.same(subscript, tail) for subscript in slices)


def _is_dequeued(rest: ast.Subscript) -> bool:
    """Whether this is the rest in `first, queue = queue[0], queue[1:]`, in a function that returns the first."""
    results = (operand for result in tree.results_of(scope_of(rest)) for operand in operands_of(result))
    firsts = (
        operand for operand in results if isinstance(operand, ast.Subscript) and tree.number_of(operand.slice) == 0
    )
    return any(tree.same(first.value, rest.value) for first in firsts)


def _is_text(node: ast.Subscript) -> bool:
    outer = parent(node)
    is_joined = isinstance(outer, ast.BinOp) and any(
        isinstance(value, ast.JoinedStr) or tree.text_of(value)
        for side in (outer.left, outer.right)
        for value in values_of(side)
    )
    return (
        is_joined
        or isinstance(outer, ast.FormattedValue)
        or tree.last_name(tree.method_call(node)) in ("strip", "lstrip", "rstrip")
    )


def _is_length(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _is_length(node.left) or _is_length(node.right)
    is_last = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub) and tree.number_of(node.right) == 1
    return tree.last_name(node.left if is_last and isinstance(node, ast.BinOp) else node) == "len"


def _is_search(bound: ast.expr) -> bool:
    """Whether the bound is the index of the first message of some kind, which stays the same as the list grows."""
    nodes = operands_of(bound, with_controls=True)
    steps = [outer for outer in map(parent, nodes) if isinstance(outer, ast.AugAssign)]
    is_walk = steps or any(tree.last_name(node) in ("enumerate", "range", "index") for node in nodes)
    is_from_end = any(isinstance(step.op, ast.Sub) for step in steps) or any(
        isinstance(node, ast.Subscript) and is_negative(node.slice) for node in nodes
    )
    is_given = any(isinstance(node, ast.arg) and tree.last_name(node.annotation) == "int" for node in nodes)
    return bool(is_walk) and not is_from_end and not is_given


def _replaces_source(node: ast.Subscript) -> bool:
    statement = tree.statement_of(node)
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return isinstance(statement, ast.Return) or any(
        ast.unparse(target).removesuffix("[:]") == ast.unparse(node.value) for target in targets
    )
