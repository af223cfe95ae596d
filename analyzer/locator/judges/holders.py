"""Finds a write to a holder that a size limit triggers and that keeps only some of the messages.

A holder may only be appended to, rewound or reset, and such a write does none of these. The check needs no model of how
the kept messages are picked, so it finds what the more specific judges miss.
"""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.tree import brief, scope_of
from prefixlint.analyzer.frontend.facts.variables import value_given
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.flow import Move, Value
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.lookahead import LookAhead
from prefixlint.analyzer.locator.judges.stripping import handles_thinking
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict
from prefixlint.analyzer.locator.messages import MESSAGE, role_of

CALL_DEPTH = 4


def judge(history: History, ahead: LookAhead, explained: set[ast.AST]) -> Iterator[Verdict]:
    """`explained` holds the functions in which another judge has already found an edit."""
    for call, given in _passes(history):
        made = _sources(history, call)
        functions = {scope_of(source) for source in made}
        if not explained.isdisjoint(functions) or not _keeps_some(history, made):
            continue
        limit = ahead.size_limit_in(tree.controls(call)) or ahead.in_callers(scope_of(call))
        has_summary = any(source in history.messages and role_of(source) in ("user", "assistant") for source in made)
        if limit and has_summary and not any(map(handles_thinking, functions - {scope_of(call)})):
            what = f"`{brief(call)}` keeps some of `{brief(given)}` behind a new start"
            yield Verdict(Kind.COMPACTION, call, what, ((limit, "it is set off here"),))


def _passes(history: History) -> Iterator[tuple[ast.Call, ast.expr]]:
    """Yields each call that takes the history and whose result is stored as the history, with that argument."""
    for state in history.states:
        call = value_given(state.value.node) if isinstance(state.value.node, ast.AST) else None
        call = call.value if isinstance(call, ast.Await) else call
        if state.is_stored and state.is_open and MESSAGE not in state.value.path and isinstance(call, ast.Call):
            given = [argument for argument in tree.arguments_of(call) if argument in history.sequences]
            yield from [(call, given[0])] if given and history.calls.callees(call) and call not in history.sends else ()


def _sources(history: History, call: ast.Call) -> list[ast.AST]:
    """Returns the nodes that a call's result is built from, inside the functions that the call runs."""
    queue = [(state.value, 0) for state in history.states if state.value.node is call]
    seen: set[Value] = set()
    for value, depth in queue:
        for other, move in history.flow.steps(value):
            is_inside = move is Move.CALL or (move is Move.LOCAL and depth > 0)
            if is_inside and other not in seen and depth <= CALL_DEPTH:
                seen.add(other)
                queue.append((other, depth + (move is Move.CALL)))
    return [value.node for value, _ in queue if isinstance(value.node, ast.AST)]


def _keeps_some(history: History, made: list[ast.AST]) -> bool:
    """Whether messages other than the system prompt are picked out one by one, and kept as they are."""
    kept = (node for node in made if node in history.items and node in history.messages and tree.is_element(node))
    return any(tests and not all("system" in words_in(test) for test in tests) for tests in map(_tests, kept))


def _tests(node: ast.AST) -> list[ast.expr]:
    return [test for test in tree.tests_around(node) if tree.share_loop(test, node)]
