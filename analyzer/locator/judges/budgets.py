"""Finds code that picks the messages to keep one by one: from the end until a budget is spent, or by index."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.variables import values_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.flow import ADDING, MERGING
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.lookahead import ORDERINGS, LookAhead
from prefixlint.analyzer.locator.judges.newest import walks_backward


def spent(history: History) -> Iterator[ast.expr]:
    """Yields the limit test that ends each backward loop which collects messages."""
    results = {
        scope for scope in history.functions if any(result in history.given for result in tree.results_of(scope))
    }
    gathered = [node for node in (*history.known, *history.messages) if _is_put_in_list(node)]
    kept = (node for node in gathered if node in history.given or tree.scope_of(node) in results)
    loops = {loop for node in kept for loop in tree.loops_around(node)[-1:]}
    passes = (scope for scope in results if any(result in history.lists for result in tree.results_of(scope)))
    loops.update(loop for scope in passes for loop in tree.within(scope, ast.For) if _gathers_groups(history, loop))
    for loop in sorted(filter(_goes_backward, loops), key=tree.order):
        if not any(tree.contains(loop, send) for send in history.sends) and not _places_cache_markers(loop):
            yield from list(filter(_is_limit, _stops(loop)))[-1:]


def _gathers_groups(history: History, loop: ast.For) -> bool:
    """Whether the loop iterates over data derived from the messages, such as pairs or rounds, and adds to a list."""
    is_from_history = any(node in history.known for node in operands_of(loop.iter))
    return is_from_history and any(tree.last_name(call) in ADDING | MERGING for call in tree.within(loop, ast.Call))


def _is_put_in_list(node: ast.AST) -> bool:
    outer = tree.parent(node)
    is_added = tree.last_name(tree.call_with(node)) in ("append", "insert", "appendleft", "extend")
    return is_added or isinstance(outer, ast.List) or (isinstance(outer, ast.BinOp) and outer.left is node)


def _goes_backward(loop: tree.Loop) -> bool:
    if not isinstance(loop, ast.While):
        return walks_backward(loop)
    steps = (update.target for update in tree.within(loop, ast.AugAssign) if isinstance(update.op, ast.Sub))
    return any(tree.same(counter, name) for counter in steps for name in tree.within(loop.test, ast.Name))


def _stops(loop: tree.Loop) -> Iterator[ast.expr]:
    yield from [loop.test] if isinstance(loop, ast.While) else ()
    for stop in (jump for jump in tree.within(loop, ast.Break) if tree.loops_around(jump)[0] is loop):
        yield from list(tree.tests_around(stop))[:1]


def _is_limit(test: ast.expr) -> bool:
    """Whether the test compares against a limit. A bounds check such as `i >= 0` does not count."""
    compares = (compare for value in values_of(test) for compare in tree.within(value, ast.Compare))
    return any(
        isinstance(compare.ops[0], ORDERINGS) and tree.number_of(compare.comparators[0]) not in (0, -1)
        for compare in compares
    )


def _places_cache_markers(loop: tree.Loop) -> bool:
    """Whether the loop places cache markers. Such a loop stops after a few, but drops no message."""
    return "cache_control" in words_in(loop)


def by_index(history: History, ahead: LookAhead) -> Iterator[ast.AST]:
    """Yields each `[messages[i] for i in kept]` whose `kept` looks ahead, as by counting from the end."""
    for node in (node for node in history.lists if isinstance(node, ast.ListComp)):
        clause, item = node.generators[0], node.elt
        is_picked = isinstance(item, ast.Subscript) and tree.same(item.slice, clause.target)
        if is_picked and ahead.within([clause.iter]):
            yield node
