"""Code that picks the messages to keep one by one: from the end until a budget is spent, or by their indices."""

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
    """The test that stops a walk from the end, which gathers messages as it goes."""
    results = {scope for scope in history.functions if any(one in history.given for one in tree.results_of(scope))}
    gathered = [one for one in (*history.known, *history.messages) if _is_put_in_list(one)]
    kept = (one for one in gathered if one in history.given or tree.scope_of(one) in results)
    loops = {loop for one in kept for loop in tree.loops_around(one)[-1:]}
    passes = (scope for scope in results if any(result in history.lists for result in tree.results_of(scope)))
    loops.update(loop for scope in passes for loop in tree.within(scope, ast.For) if _gathers_groups(history, loop))
    for loop in sorted(filter(_goes_backward, loops), key=tree.order):
        if not any(tree.contains(loop, one) for one in history.sends) and not _keeps_the_rest(loop):
            yield from list(filter(_is_limit, _stops(loop)))[-1:]


def _gathers_groups(history: History, loop: ast.For) -> bool:
    """Whether it goes through pairs or rounds that were made from the messages, and keeps them."""
    is_from_history = any(node in history.known for node in operands_of(loop.iter))
    return is_from_history and any(tree.last_name(call) in ADDING | MERGING for call in tree.within(loop, ast.Call))


def _is_put_in_list(node: ast.AST) -> bool:
    holder = tree.parent(node)
    is_added = tree.last_name(tree.call_with(node)) in ("append", "insert", "appendleft", "extend")
    return is_added or isinstance(holder, ast.List) or (isinstance(holder, ast.BinOp) and holder.left is node)


def _goes_backward(loop: tree.Loop) -> bool:
    if not isinstance(loop, ast.While):
        return walks_backward(loop)
    steps = (one.target for one in tree.within(loop, ast.AugAssign) if isinstance(one.op, ast.Sub))
    return any(tree.same(one, name) for one in steps for name in tree.within(loop.test, ast.Name))


def _stops(loop: tree.Loop) -> Iterator[ast.expr]:
    yield from [loop.test] if isinstance(loop, ast.While) else ()
    for stop in (one for one in tree.within(loop, ast.Break) if tree.loops_around(one)[0] is loop):
        yield from list(tree.tests_around(stop))[:1]


def _is_limit(test: ast.expr) -> bool:
    """`i >= 0` only keeps an index inside the list."""
    compares = (one for value in values_of(test) for one in tree.within(value, ast.Compare))
    return any(
        isinstance(one.ops[0], ORDERINGS) and tree.number_of(one.comparators[0]) not in (0, -1) for one in compares
    )


def _keeps_the_rest(loop: tree.Loop) -> bool:
    """A walk that places a few cache markers stops, but takes nothing away."""
    return "cache_control" in words_in(loop)


def by_index(history: History, ahead: LookAhead) -> Iterator[ast.AST]:
    """`[messages[i] for i in kept]`, where `kept` is counted from the end."""
    for node in (one for one in history.lists if isinstance(one, ast.ListComp)):
        clause, item = node.generators[0], node.elt
        is_picked = isinstance(item, ast.Subscript) and tree.same(item.slice, clause.target)
        if is_picked and ahead.within([clause.iter]):
            yield node
