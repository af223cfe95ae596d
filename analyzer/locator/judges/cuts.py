"""Finds code that drops sent messages from a history."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.tree import Comprehension, brief, parent, scope_of
from prefixlint.analyzer.frontend.facts.variables import assigned
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges import budgets, stores
from prefixlint.analyzer.locator.judges.filters import Filters
from prefixlint.analyzer.locator.judges.lookahead import LookAhead
from prefixlint.analyzer.locator.judges.removals import Removals
from prefixlint.analyzer.locator.judges.slices import Slices
from prefixlint.analyzer.locator.judges.stripping import strips_thinking
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict
from prefixlint.analyzer.locator.lineage import Lineage
from prefixlint.analyzer.locator.messages import role_of

TRIMMERS = frozenset({"trim_messages"})


def judge(lineage: Lineage, ahead: LookAhead) -> Iterator[Verdict]:
    history = lineage.history
    slices, filters = Slices(lineage, ahead), Filters(history, ahead)
    found = [*_shorter_lists(history, slices, filters), *filters.skipping_loops(), *stores.limits(history)]
    found += [*budgets.spent(history), *budgets.by_index(history, ahead)]
    for node in dict.fromkeys([*found, *Removals(history, ahead).in_place()]):
        code = brief(node if tree.is_loaded(node) else tree.statement_of(node))
        if strips_thinking(history, node) or _drops_compacted(history, node):
            continue
        if joined := _behind_summary(history, node):
            related = ((joined, "it is put behind a summary here"),) * (joined is not node)
            yield Verdict(Kind.COMPACTION, node, f"`{code}` keeps recent messages behind a new start", related)
        else:
            marks = tuple((mark, "its start is set here") for mark in slices.marks(node)[:2])
            cause = scope_of(marks[0][0]) if marks else None
            yield Verdict(Kind.CUT, node, f"`{code}` cuts messages that were sent from the history", marks, cause)


def _drops_compacted(history: History, cut: ast.AST) -> bool:
    """Whether the cut is at a compaction block, in a program that enables those. The API ignores all before one."""
    tests = (words_in(test) for test in tree.tests_around(cut))
    seeks_block = any("compaction" in words and "stop_reason" not in words for words in tests)
    return seeks_block and bool(history.flow.program.project.files.matching(rb"compact[-_]20\d\d"))


def _shorter_lists(history: History, slices: Slices, filters: Filters) -> Iterator[ast.AST]:
    """Yields the expressions that produce a shorter list than the one they are made from."""
    for node in history.lists:
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
            is_cut = tree.is_loaded(node) and slices.is_cut(node, node.slice)
        elif isinstance(node, Comprehension):
            is_cut = filters.drops(node.generators[0].ifs) or filters.keeps_later(node)
        else:
            is_cut = _is_bounded(history, node) if isinstance(node, ast.Call) else _is_rest(node)
        if is_cut:
            yield node


def _is_bounded(history: History, call: ast.Call) -> bool:
    limit = tree.entry(call, "maxlen")
    if tree.last_name(call) == "deque":
        return limit is not None and not tree.is_empty(limit)
    return not TRIMMERS.isdisjoint(map(tree.last_name, (call, *call.args[:1]))) and not history.calls.callees(call)


def _is_rest(node: ast.AST) -> bool:
    """Whether the node is the `rest` of `_, _, *rest = rest`, or of the equivalent `case` pattern."""
    star = parent(node)
    if (
        isinstance(star, ast.Starred)
        and tree.is_stored(node)
        and isinstance(whole := parent(star), ast.Tuple | ast.List)
    ):
        source = assigned(node)
        return whole.elts[0] is not star and source is not None and tree.same(source[0], node)
    cases = (
        (outer for outer in tree.around(node) if isinstance(outer, ast.match_case))
        if isinstance(node, ast.Name)
        else ()
    )
    sequences = (case.pattern for case in cases if isinstance(case.pattern, ast.MatchSequence))
    return any(
        isinstance(pattern, ast.MatchStar) and pattern.name == ast.unparse(node)
        for case in sequences
        for pattern in case.patterns[1:]
    )


def _behind_summary(history: History, cut: ast.AST) -> ast.AST | None:
    """Returns the cut, or the call of its function, if new messages are put before the kept ones there."""
    own = [node for node in history.lists if scope_of(node) is scope_of(cut)]
    state = history.lists.get(cut, history.lists[own[-1]] if own else ())[:1]
    route = (step.value.node for start in state for step in history.route(start))
    calls = [node for node in route if isinstance(node, ast.Call) and scope_of(node) is not scope_of(cut)]
    is_query = not any(node in history.sequences for node in tree.walk(tree.statement_of(cut)))
    senders = set(map(scope_of, history.sends))
    for place in [cut, *calls[: not is_query]]:
        made = (
            message
            for message in history.messages
            if scope_of(message) is scope_of(place) and not history.is_in_message_loop(message)
        )
        if scope_of(place) not in senders and any(_is_new(history, message) for message in made):
            return place
    return None


def _is_new(history: History, message: ast.AST) -> bool:
    """Whether the message is constructed here or by a helper, with a role other than system or tool."""
    callees = history.calls.callees(message) if isinstance(message, ast.Call) and tree.is_element(message) else []
    results = (result for callee, _ in callees for result in tree.results_of(callee))
    return any(role_of(node) not in (None, "system", "tool") for node in (message, *results))
