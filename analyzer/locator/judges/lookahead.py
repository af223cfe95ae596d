"""Detects look-ahead: code that treats a message by what follows it, such as the list's length or a token total.

A message's age counts too. Code without look-ahead gives the same result for a message however the history grows, and
so edits nothing.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import Comprehension, Def, Function, module_of, parent, scope_of
from prefixlint.analyzer.frontend.facts.types import is_self
from prefixlint.analyzer.frontend.facts.variables import ANY, assigned, mentions, reaching, values_of, variable_of
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.sources import reads_clock

ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
USAGE = re.compile(r"(input|prompt|total)_tokens?|token_count|count_tokens")
"""Matches the names that the APIs use for the size of a request."""
TOOL_IDS = frozenset({"id", "tool_use_id", "tool_call_id", "toolUseId", "call_id"})
CALL_DEPTH = 2


class LookAhead:
    def __init__(self, history: History) -> None:
        self.history, self.calls = history, history.calls
        self._gathered = {alias.node for alias in history.aliases if alias.depth and alias.path[:1] == (ANY,)}
        self._known = history.known
        self.in_result = cache(self._in_result)
        self.in_callers = cache(self._in_callers)

    def within(self, roots: Iterable[ast.AST], depth: int = CALL_DEPTH) -> ast.AST | None:
        """Returns the first sign of look-ahead in these expressions, or in what they are computed from."""
        for node in operands_of(*roots, with_controls=True, stop=self._known):
            if self._is_sign(node):
                return node
            for callee, _ in self.calls.callees(node) if depth and isinstance(node, ast.Call) else ():
                if isinstance(callee, Function) and self.in_result(callee, depth - 1):
                    return node
        return None

    def around(self, node: ast.AST) -> ast.AST | None:
        """Returns a sign of look-ahead in the tests and loops that control the node within its function."""
        picks = (self.picks_old(iterable) for iterable in tree.iterables_around(node))
        return self.within(tree.controls(node)) or next(filter(None, picks), None)

    def in_walk(self, node: ast.AST) -> ast.AST | None:
        """Returns a sign of look-ahead in what selects the messages that the node runs for.

        If the node is in a loop over the history, the tests outside that loop are ignored.
        """
        walks = [iterable for iterable in tree.iterables_around(node) if self._counts(iterable)]
        tests = [*tree.tests_around(node), *tree.guards_before(node)]
        if walks:
            tests = [test for test in tests if self.history.is_in_message_loop(test)]
        return self.within(tests) or next(filter(None, map(self.picks_old, walks)), None)

    def size_limit_in(self, tests: Iterable[ast.expr]) -> ast.AST | None:
        """Returns a comparison behind these tests that limits the size of the whole history."""
        compares = (operand for operand in operands_of(*tests, stop=self._known) if isinstance(operand, ast.Compare))
        return next(
            (compare for compare in compares if isinstance(compare.ops[0], ORDERINGS) and self.within([compare])), None
        )

    def singles_out(self, node: ast.AST) -> bool:
        """Whether the node runs only for the messages that an earlier loop over the whole history has selected."""
        tests = [*tree.tests_around(node), *tree.guards_before(node)]
        compares = (
            operand
            for test in tests
            for operand in operands_of(test, stop=self._known)
            if isinstance(operand, ast.Compare)
        )
        picks = [
            side for compare in compares if self._may_pick(compare) for side in (compare.left, *compare.comparators)
        ]
        loops = [
            iterable
            for iterable in tree.iterables_around(node)
            if not any(inner in self._known for inner in tree.walk(iterable))
        ]
        return any(self._is_found_earlier(selector, node) for selector in (*picks, *loops))

    def _may_pick(self, test: ast.Compare) -> bool:
        """Whether the comparison may select messages. A check for a missing tool call or result is a repair instead."""
        keys = map(tree.key_of, operands_of(test.left, stop=self._known))
        if isinstance(test.ops[0], ast.NotIn) and not TOOL_IDS.isdisjoint(keys):
            return False
        return not any(isinstance(comparator, ast.Constant | ast.Tuple | ast.Set) for comparator in test.comparators)

    def _is_found_earlier(self, value: ast.AST, node: ast.AST, depth: int = 1) -> bool:
        for operand in operands_of(value, with_controls=True, stop=self._known):
            outer = parent(operand)
            if isinstance(outer, ast.For | ast.comprehension) and outer.iter is operand and self._counts(operand):
                walk = outer if isinstance(outer, ast.For) else parent(outer) or outer
                if not tree.contains(walk, node):
                    return True
            if (
                isinstance(operand, ast.Call)
                and self.calls.callees(operand)
                and operand not in self._known
                and self._measures(operand)
            ):
                return True
            passed = (
                self.history.flow.arguments(self.history.flow.whole(operand))
                if depth and operand not in self._known
                else ()
            )
            if any(
                isinstance(given, ast.AST) and self._is_found_earlier(given, call, 0) for call, (given, _) in passed
            ):
                return True
        return False

    def picks_old(self, items: ast.AST, depth: int = CALL_DEPTH) -> ast.AST | None:
        """Returns the node that makes `items` the older part of the history, if there is one."""
        for node in operands_of(items):
            upper = getattr(node.slice, "upper", None) if isinstance(node, ast.Subscript) else None
            if upper and isinstance(node, ast.Subscript):
                is_given = self.is_sequence(node.value) and isinstance(values_of(upper)[0], ast.Name)
                if is_negative(upper) or self.within([upper]) or is_given:
                    return node
            source = assigned(node) if tree.is_stored(node) else None
            if depth and source and source[1] == (0,) and isinstance(source[0], ast.Call):
                results = (
                    statement
                    for callee, _ in self.calls.callees(source[0])
                    for statement in module_of(callee).exits.get(callee, ())
                )
                if any(
                    isinstance(result.value, ast.Tuple) and self.picks_old(result.value.elts[0], depth - 1)
                    for result in results
                ):
                    return node
        return None

    def _in_result(self, function: Function, depth: int) -> bool:
        exits = [statement for statement in module_of(function).exits.get(function, ()) if statement.value]
        is_conversion = any(statement.value in self.history.lists for statement in exits)
        roots = [root for statement in exits for root in (statement.value, *tree.controls(statement)) if root]
        return not is_conversion and self.within(roots, depth) is not None

    def _in_callers(self, function: ast.AST, depth: int = CALL_DEPTH + 1) -> ast.AST | None:
        """Returns a sign of look-ahead in what controls the calls of the function.

        Conditions that also control a request are ignored.
        """
        for invocation in self.calls.callers(function) if depth and isinstance(function, Def) else ():
            call, caller = invocation.call, scope_of(invocation.call)
            sends = [send for send in self.history.sends if scope_of(send) is caller]
            if call in sends or self.history.flow.vendors.is_foreign(call):
                continue
            shared = {test for send in sends for test in tree.controls(send)}
            found = self.within(control for control in tree.controls(call) if control not in shared)
            if found := found or (None if sends else self.in_callers(caller, depth - 1)):
                return found
        return None

    def _is_sign(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Subscript) and self.is_sequence(node.value):
            return isinstance(node.slice, ast.Slice) and any(
                map(is_negative, (node.slice.lower, node.slice.upper, node.slice.step))
            )
        if isinstance(node, ast.Compare):
            return isinstance(node.ops[0], ORDERINGS) and self._weighs(node)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub) and tree.number_of(node.right) != 1:
            return any(tree.last_name(value) == "sum" and self._counts(value) for value in values_of(node.left))
        if not isinstance(node, ast.Call) or not node.args:
            return False
        name, first = tree.last_name(node), node.args[0]
        if name == "len":
            return self.is_sequence(first) and not _is_bound_of_walk(node)
        if name == "range":
            return (
                len(node.args) == 3 and is_negative(node.args[2]) and self._carries_state(node) and self._counts(first)
            )
        return name == "reversed" and self._counts(first) and self._carries_state(node)

    def _counts(self, node: ast.AST) -> bool:
        return any(map(self.is_sequence, tree.walk(node)))

    def _carries_state(self, iterable: ast.AST) -> bool:
        """Whether a backward loop may stop early or keep state. One that does neither treats every message alike."""
        loop = tree.statement_of(iterable)
        if not isinstance(loop, tree.For):
            return True
        flags = (
            assignment for assignment in tree.within(loop, ast.Assign) if isinstance(assignment.value, ast.Constant)
        )
        is_marking = any(tree.last_name(call) == "add" for call in tree.within(loop, ast.Call))
        stops = any(isinstance(node, ast.Break | ast.Return | ast.AugAssign) for node in tree.walk(loop))
        return stops or is_marking or any(flags) or tree.last_name(parent(iterable)) == "enumerate"

    def _weighs(self, test: ast.Compare) -> bool:
        """Whether the comparison limits the size of the whole history, or a message's age."""
        if any(tree.number_of(side) in (0, 1) for side in (test.left, *test.comparators)):
            return False
        for node in operands_of(test, stop=self._known):
            name = tree.last_name(node)
            if USAGE.search(name) or reads_clock(self.history.flow.symbols, node):
                return True
            if isinstance(node, ast.Call) and name not in ("len", "enumerate", "range") and self._measures(node):
                return True
            if isinstance(parent(node), ast.AugAssign) and tree.is_stored(node) and self._is_total(node):
                return True
            if isinstance(node, ast.Attribute) and self.history.is_in_message_loop(test) and self._is_counter(node):
                return True
        return False

    def _is_counter(self, read: ast.Attribute) -> bool:
        """Whether the field is a counter. Comparing a count of rounds with a message's own number gives its age."""
        uses = self.history.flow.typing.uses(read) if is_self(read.value) else ()
        return any(isinstance(parent(use), ast.AugAssign) for use in uses)

    def _measures(self, call: ast.Call) -> bool:
        if isinstance(parent(call), tree.For | ast.comprehension) or call in self.history.sequences:
            return False
        given = [
            argument.generators[0].iter if isinstance(argument, Comprehension) else argument
            for argument in tree.arguments_of(call)
        ]
        if tree.last_name(call) != "next" and any(map(self.is_sequence, given)):
            return True
        bodies = (callee for callee, _ in self.calls.callees(call) if isinstance(callee, Def) and not call.args)
        return any(node in self.history.sequences for body in bodies for node in tree.walk(body))

    def _is_total(self, target: ast.AST) -> bool:
        statement = parent(target)
        is_index = isinstance(target, ast.Name) and any(
            isinstance(parent(mention), ast.Subscript) for mention in mentions(variable_of(target))
        )
        return (
            isinstance(statement, ast.AugAssign)
            and not is_index
            and any(map(self._counts, tree.iterables_around(target)))
        )

    def is_sequence(self, node: ast.AST) -> bool:
        """Whether the node is the history, or a list with an entry for each of some of its messages."""
        if node in self.history.sequences or node in self._gathered:
            return True
        if not isinstance(node, ast.Name) or not tree.is_loaded(node):
            return False
        return any(source in self.history.sequences for source in self._gathered_from(node))

    def _gathered_from(self, name: ast.Name) -> Iterator[ast.AST]:
        for value in values_of(name):
            if isinstance(value, Comprehension):
                yield from tree.walk(value.generators[0].iter)
            elif isinstance(value, ast.Call) and tree.last_name(value) != "get":
                yield from tree.arguments_of(value)
            elif tree.is_empty(value):
                for call in filter(None, map(tree.method_call, mentions(variable_of(name)))):
                    loops = list(tree.iterables_around(call))
                    is_per_message = loops and tree.loops_around(value) == tree.loops_around(loops[-1])
                    yield from tree.walk(loops[-1]) if is_per_message else ()


def is_negative(node: ast.AST | None) -> bool:
    values = values_of(node) if isinstance(node, ast.expr) else []
    first = (
        value.left if isinstance(value, ast.BinOp) and isinstance(value.op, ast.Mult) else value for value in values
    )
    return any(isinstance(factor, ast.UnaryOp) and isinstance(factor.op, ast.USub) for factor in first)


def _is_bound_of_walk(length: ast.expr) -> bool:
    """Whether a length is only a bounds check, as in `range(len(x))`, `while i < len(x) - 1` and `len(x) > 0`."""
    node, outer = length, parent(length)
    if isinstance(outer, ast.BinOp) and tree.number_of(outer.right) == 1:
        node, outer = outer, parent(outer)
        if isinstance(outer, ast.Assign | ast.Subscript):
            return True
    if isinstance(outer, ast.Assign) and isinstance(target := outer.targets[0], ast.Name):
        uses = [mention for mention in mentions(variable_of(target)) if tree.is_loaded(mention)]
        return all(map(_is_bound_of_walk, uses)) and len(uses) == len(mentions(variable_of(target))) - 1
    if not isinstance(outer, ast.Compare):
        return tree.last_name(outer) == "range" or isinstance(outer, ast.FormattedValue)
    other = outer.left if node is not outer.left else outer.comparators[0]
    index = other.left if isinstance(other, ast.BinOp) and tree.number_of(other.right) is not None else other
    return tree.number_of(other) in (0, 1) or (isinstance(outer.ops[0], ORDERINGS) and _is_index(index))


def _is_index(node: ast.AST) -> bool:
    targets = (
        [target for target in reaching(node) if isinstance(target, ast.Name)] if isinstance(node, ast.Name) else []
    )
    sources = [source for target in targets if (source := assigned(target))]
    return any(
        tree.number_of(value) in (0, 1) or (path and tree.last_name(value) in ("range", "enumerate"))
        for value, path in sources
    )
