"""Code that leaves sent messages out of a history."""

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
    """The API ignores all that is ahead of a compaction block, in a program that asks for those."""
    tests = (words_in(test) for test in tree.tests_around(cut))
    seeks_block = any("compaction" in words and "stop_reason" not in words for words in tests)
    return seeks_block and bool(history.flow.program.project.files.matching(rb"compact[-_]20\d\d"))


def _shorter_lists(history: History, slices: Slices, filters: Filters) -> Iterator[ast.AST]:
    """Expressions that give less than the list that they are made from."""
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
    """`_, _, *rest = rest`, or the same as a `case`."""
    star = parent(node)
    if (
        isinstance(star, ast.Starred)
        and tree.is_stored(node)
        and isinstance(whole := parent(star), ast.Tuple | ast.List)
    ):
        source = assigned(node)
        return whole.elts[0] is not star and source is not None and tree.same(source[0], node)
    cases = (one for one in tree.around(node) if isinstance(one, ast.match_case)) if isinstance(node, ast.Name) else ()
    sequences = (one.pattern for one in cases if isinstance(one.pattern, ast.MatchSequence))
    return any(
        isinstance(one, ast.MatchStar) and one.name == ast.unparse(node)
        for case in sequences
        for one in case.patterns[1:]
    )


def _behind_summary(history: History, cut: ast.AST) -> ast.AST | None:
    """The cut, or the call of its helper, if that is where new messages are put ahead of what is kept."""
    own = [one for one in history.lists if scope_of(one) is scope_of(cut)]
    state = history.lists.get(cut, history.lists[own[-1]] if own else ())[:1]
    route = (one.value.node for start in state for one in history.route(start))
    calls = [one for one in route if isinstance(one, ast.Call) and scope_of(one) is not scope_of(cut)]
    is_query = not any(one in history.sequences for one in tree.walk(tree.statement_of(cut)))
    senders = set(map(scope_of, history.sends))
    for place in [cut, *calls[: not is_query]]:
        made = (one for one in history.messages if scope_of(one) is scope_of(place) and not history.is_in_walk(one))
        if scope_of(place) not in senders and any(_is_new(history, one) for one in made):
            return place
    return None


def _is_new(history: History, message: ast.AST) -> bool:
    """A message that is written out here, or by a helper."""
    callees = history.calls.callees(message) if isinstance(message, ast.Call) and tree.is_element(message) else []
    results = (one for callee, _ in callees for one in tree.results_of(callee))
    return any(role_of(one) not in (None, "system", "tool") for one in (message, *results))
