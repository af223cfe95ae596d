"""Whether a slice of a history drops sent messages, or is a delta, a repair, or one of two halves."""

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
        if all((tree.number_of(one) or -1) > 0 for one in _choices(lower)):
            is_many = all((tree.number_of(one) or 0) > 2 for one in _choices(lower))
            is_limited = self.ahead.around(node) or (
                not isinstance(tree.statement_of(node), ast.Return) and self.ahead.in_callers(scope_of(node))
            )
            return is_many or (
                not _is_dequeued(node) and _replaces_source(node) and bool(is_limited) and not is_repair(node)
            )
        return is_negative(lower) or self.ahead.within([lower]) is not None or not _is_search(lower)

    def _has_complement(self, tail: ast.Subscript, lower: ast.expr) -> bool:
        """Whether the head is joined with it again, so that nothing is lost."""
        firsts = (
            one for one in self.history.messages if scope_of(one) is scope_of(tail) and isinstance(one, ast.Subscript)
        )
        if tree.number_of(lower) == 1 and any(
            tree.same(one.value, tail.value)
            and tree.number_of(one.slice) == 0
            and not tree.loops_around(tail)
            and self._are_joined(one, tail)
            for one in firsts
        ):
            return not any(
                tree.same(one, tail.value) for one in getattr(tree.statement_of(tail), "targets", ())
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
        """Whether the halves leave their function side by side, and every request that gets one gets both."""
        results = [{*operands_of(result)} for result in tree.results_of(scope_of(tail))]
        sends = self.lineage.first_sends(tail)
        is_beside = any({head, tail} <= parts for parts in results) and all(
            head in parts for parts in results if tail in parts
        )
        return is_beside and bool(sends) and sends == self.lineage.first_sends(head)

    def _is_picked_from(self, head: ast.AST) -> bool:
        """Whether only some of its messages are handed on, by a filter or by a helper that goes through them."""
        uses = uses_of(head)
        loops = [one for one in map(parent, uses) if isinstance(one, tree.For)]
        gathered = (one for loop in loops for one in tree.within(loop, ast.Name) if one in self.history.messages)
        if loops and all(any(tree.tests_around(one)) for one in gathered if tree.is_element(one)):
            return True
        if any(
            isinstance(one, ast.comprehension) and one.ifs and parent(one) in self.history.lists
            for one in map(parent, uses)
        ):
            return True
        calls = (one for one in map(tree.call_with, uses) if one and one in self.history.lists)
        helpers = {callee for call in calls for callee, _ in self.history.calls.callees(call)}
        adds = (one for helper in helpers for one in tree.within(helper, ast.Call) if tree.last_name(one) in ADDS)
        kept = [one for one in adds if any(given in self.history.given for given in one.args)]
        return bool(kept) and all(map(_is_optional, kept))

    def _lists_in(self, scope: ast.AST) -> list[ast.AST]:
        return [one for one in self.history.lists if scope_of(one) is scope]

    def _are_joined(self, head: ast.AST, tail: ast.AST) -> bool:
        """Wherever the function hands on the tail."""
        ends = (
            one
            for one in self._lists_in(scope_of(tail))
            if isinstance(parent(one), ast.Return | ast.keyword | ast.Dict)
            or (tree.is_stored(one) and not isinstance(one, ast.Name))
            or tree.call_with(one) in self.history.sends
        )
        closures, handed = (list(map(self._made_from, nodes)) for nodes in (self._lists_in(scope_of(tail)), ends))
        return any(head in nodes and tail in nodes for nodes in closures) and all(
            head in nodes for nodes in handed if tail in nodes
        )

    def _made_from(self, node: ast.AST) -> set[object]:
        values = self.history.flow.local_closure(Value(node))
        return {one.node for one in values if not any(isinstance(key, int) and key < 0 for key in one.path)}

    def _are_joined_by_callers(self, splitter: ast.AST) -> bool:
        callers = self.history.calls.callers(splitter) if isinstance(splitter, Def) else []
        statements = (tree.statement_of(one.call) for one in callers)
        halves = [getattr(one.targets[0], "elts", []) for one in statements if isinstance(one, ast.Assign)]
        used = [one for one in halves if len(one) > 1 and one[-1] in self.history.lists]
        return bool(used) and all(self._are_joined(one[-2], one[-1]) for one in used)

    def _is_appended(self, node: ast.AST, lower: ast.expr) -> bool:
        """Whether it is only added to a list that keeps what it has, as the new part of a turn is."""
        route = [one.value.node for one in self.history.route(self.history.lists[node][0])]
        own = takewhile(lambda one: isinstance(one, ast.AST) and scope_of(one) is scope_of(node), route)
        calls = (tree.call_with(one) for one in own if isinstance(one, ast.AST))
        call = next((one for one in calls if one and tree.last_name(one) in ("append", "extend")), None)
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
        """What has been added since the list had some length, to be appended elsewhere."""
        values = [value for one in _choices(lower) for value in self._origins(one)]
        lengths = [one for one in values if _is_length(one)]
        return (
            bool(lengths)
            and all(_is_length(one) or tree.number_of(one) is not None or tree.is_empty(one) for one in values)
            and not any(self._is_search_default(one, lower) for one in lengths)
        )

    def _is_never_moved(self, lower: ast.expr) -> bool:
        """A parameter that is 0 unless a caller says otherwise, as for a page of a store, and that no sender sets."""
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
        """Where other functions work out the place at which a slice starts."""
        lower = getattr(getattr(node, "slice", None), "lower", None)
        found = self._origins(lower) if isinstance(lower, ast.Attribute | ast.Subscript) else ()
        return [one for one in found if isinstance(one, ast.BinOp) and scope_of(one) is not scope_of(node)]

    def _is_search_default(self, length: ast.expr, lower: ast.expr) -> bool:
        return isinstance(lower, ast.Name) and any(isinstance(parent(one), ast.AugAssign) for one in reaching(lower))

    def _origins(self, bound: ast.expr, depth: int = 3) -> Iterator[ast.expr]:
        """What a bound is set to, in a field or by a caller too."""
        found: list[ast.expr] = []
        if isinstance(bound, ast.Attribute):
            typing = self.history.flow.typing
            accesses = typing.uses(bound)
            found = [source[0] for one in accesses if tree.is_stored(one) and (source := assigned(one))]
        elif key := tree.key_of(bound):
            entries = (tree.entry(parent(one) or one, key) for one in tree.module_of(bound).strings[key])
            found = [one for one in entries if one]
        for given in reaching(bound) if isinstance(bound, ast.Name) else ():
            if isinstance(given, ast.arg):
                passed = self.history.flow.arguments(self.history.flow.whole(given))
                found += [one.node for _, one in passed if isinstance(one.node, ast.expr)]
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
        if isinstance(bound, ast.Name) and not any(isinstance(parent(one), ast.AugAssign) for one in reaching(bound))
        else [bound]
    )
    options = [
        one for value in values for one in ([value.body, value.orelse] if isinstance(value, ast.IfExp) else [value])
    ]
    return [one for one in options if tree.number_of(one) != 0] or options


def is_taken_back(tail: ast.Subscript) -> bool:
    """Whether the same slice is deleted, so that this is what a rewind takes off."""
    slices = tree.within(scope_of(tail), ast.Subscript)
    return any(isinstance(one.ctx, ast.Del) and tree.same(one, tail) for one in slices)


def _is_dequeued(rest: ast.Subscript) -> bool:
    """`first, queue = queue[0], queue[1:]`, where the first is then handed on."""
    results = (one for result in tree.results_of(scope_of(rest)) for one in operands_of(result))
    firsts = (one for one in results if isinstance(one, ast.Subscript) and tree.number_of(one.slice) == 0)
    return any(tree.same(one.value, rest.value) for one in firsts)


def _is_text(node: ast.Subscript) -> bool:
    holder = parent(node)
    is_joined = isinstance(holder, ast.BinOp) and any(
        isinstance(one, ast.JoinedStr) or tree.text_of(one)
        for side in (holder.left, holder.right)
        for one in values_of(side)
    )
    return (
        is_joined
        or isinstance(holder, ast.FormattedValue)
        or tree.last_name(tree.method_call(node)) in ("strip", "lstrip", "rstrip")
    )


def _is_length(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _is_length(node.left) or _is_length(node.right)
    is_last = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub) and tree.number_of(node.right) == 1
    return tree.last_name(node.left if is_last and isinstance(node, ast.BinOp) else node) == "len"


def _is_search(bound: ast.expr) -> bool:
    """Whether it is the place of the first message of some kind, which stays the same as the list grows."""
    nodes = operands_of(bound, with_controls=True)
    steps = [one for one in map(parent, nodes) if isinstance(one, ast.AugAssign)]
    is_walk = steps or any(tree.last_name(one) in ("enumerate", "range", "index") for one in nodes)
    is_from_end = any(isinstance(one.op, ast.Sub) for one in steps) or any(
        isinstance(one, ast.Subscript) and is_negative(one.slice) for one in nodes
    )
    is_given = any(isinstance(one, ast.arg) and tree.last_name(one.annotation) == "int" for one in nodes)
    return bool(is_walk) and not is_from_end and not is_given


def _replaces_source(node: ast.Subscript) -> bool:
    statement = tree.statement_of(node)
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return isinstance(statement, ast.Return) or any(
        ast.unparse(one).removesuffix("[:]") == ast.unparse(node.value) for one in targets
    )
