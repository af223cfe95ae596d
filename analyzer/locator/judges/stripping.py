"""Decides whether an edit also strips the thinking after it, which leaves nothing for the API to refuse."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import Def, parent, scope_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.histories import History


def strips_thinking(history: History, edit: ast.AST) -> bool:
    """Whether the messages that an edit keeps also lose their thinking, so that none follows the edit."""
    function = scope_of(edit)
    states = history.lists.get(edit, ())
    route = [
        step.value.node for state in states[:1] for step in history.route(state) if step.is_stored == state.is_stored
    ]
    scopes = list(dict.fromkeys([function, *(scope_of(node) for node in route if isinstance(node, ast.AST))]))[:2]
    calls = [
        call for scope in scopes for call in tree.module_of(scope).calls.get(scope, ()) if call not in history.sends
    ]
    later = (call for call in calls if scope_of(call) is function and tree.start(call) > tree.start(edit))
    applied = [call for call in calls if call in route] + [
        call
        for call in later
        if isinstance(parent(call), ast.Expr) or _is_kept(history, call) or _replaces_its_argument(call)
    ]
    own = [test for test in _thinking_filters(function, history) if _is_kept(history, test)]
    return bool(own) or _strip(history, applied)


def is_sent_stripped(history: History, send: ast.AST) -> bool:
    """Whether thinking is stripped from the messages before this call. Stripping it afterwards does not count."""
    function = scope_of(send)
    sources = [value.node for value in history.flow.local_closure(*history.sends.get(send, ()))]
    ahead = (call for call in tree.module_of(send).calls.get(function, ()) if tree.start(call) < tree.start(send))
    applied = [node for node in sources if isinstance(node, ast.Call)]
    applied += [call for call in ahead if isinstance(parent(call), ast.Expr) or _replaces_its_argument(call)]
    own = any(
        tree.start(test) < tree.start(send) or tree.contains(send, test)
        for test in _thinking_filters(function, history)
    )
    return own or _strip(history, [call for call in applied if call not in history.sends])


def _strip(history: History, calls: list[ast.Call]) -> bool:
    """Whether any of these calls filters out thinking, directly or through a helper."""
    helpers = [callee for call in calls for callee, _ in history.calls.callees(call)]
    inner = [call for helper in helpers for call in tree.module_of(helper).calls.get(helper, ())]
    helpers += [callee for call in inner for callee, _ in history.calls.callees(call)]
    return any(any(_thinking_filters(helper, history)) for helper in helpers if isinstance(helper, Def))


def _replaces_its_argument(call: ast.Call) -> bool:
    return any(tree.same(target, given) for target in getattr(parent(call), "targets", ()) for given in call.args[:1])


def _is_kept(history: History, node: ast.AST) -> bool:
    """Whether the node is part of what is stored, or works on the holder itself."""
    loops = [inner for iterable in tree.iterables_around(node) for inner in tree.walk(iterable)]
    nodes = [node, *tree.around(node), *loops]
    states = (
        state
        for expression in nodes
        for state in (*history.lists.get(expression, ()), *history.messages.get(expression, ()))
    )
    return any(state.is_stored for state in states) and not any(
        tree.last_name(operand) == "deepcopy" for operand in operands_of(*loops)
    )


def _thinking_filters(function: ast.AST, history: History) -> Iterator[ast.Compare]:
    for test in (
        compare for compare in tree.within(function, ast.Compare) if isinstance(compare.ops[0], ast.NotIn | ast.NotEq)
    ):
        if any(not THINKING.isdisjoint(words_in(constant)) for constant in history.flow.constants(test.comparators[0])):
            yield test


def handles_thinking(function: ast.AST) -> bool:
    """Whether the function has a comparison that names thinking, as a filter of thinking blocks does."""
    return any(not THINKING.isdisjoint(words_in(compare)) for compare in tree.within(function, ast.Compare))
