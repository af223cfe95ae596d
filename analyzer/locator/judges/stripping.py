"""Whether an edit also strips the thinking behind it, which leaves nothing for the API to refuse."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import Def, parent, scope_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.histories import History


def strips_thinking(history: History, edit: ast.AST) -> bool:
    """Whether the messages that an edit keeps also lose their thinking, so that none is left behind it."""
    function = scope_of(edit)
    states = history.lists.get(edit, ())
    route = [one.value.node for state in states[:1] for one in history.route(state) if one.is_stored == state.is_stored]
    scopes = list(dict.fromkeys([function, *(scope_of(one) for one in route if isinstance(one, ast.AST))]))[:2]
    calls = [one for scope in scopes for one in tree.module_of(scope).calls.get(scope, ()) if one not in history.sends]
    later = (one for one in calls if scope_of(one) is function and tree.start(one) > tree.start(edit))
    applied = [one for one in calls if one in route] + [
        one
        for one in later
        if isinstance(parent(one), ast.Expr) or _is_kept(history, one) or _replaces_its_argument(one)
    ]
    own = [test for test in _thinking_filters(function, history) if _is_kept(history, test)]
    return bool(own) or _strip(history, applied)


def is_sent_stripped(history: History, send: ast.AST) -> bool:
    """Whether the messages of this call lose their thinking first. What is stripped afterwards does not help it."""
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
    """Whether any of these leaves thinking out, itself or through a helper."""
    helpers = [callee for call in calls for callee, _ in history.calls.callees(call)]
    inner = [call for helper in helpers for call in tree.module_of(helper).calls.get(helper, ())]
    helpers += [callee for call in inner for callee, _ in history.calls.callees(call)]
    return any(any(_thinking_filters(helper, history)) for helper in helpers if isinstance(helper, Def))


def _replaces_its_argument(call: ast.Call) -> bool:
    return any(tree.same(one, given) for one in getattr(parent(call), "targets", ()) for given in call.args[:1])


def _is_kept(history: History, node: ast.AST) -> bool:
    """Whether it is part of what is stored, or works on the holder itself."""
    loops = [inner for one in tree.iterables_around(node) for inner in tree.walk(one)]
    nodes = [node, *tree.around(node), *loops]
    states = (state for one in nodes for state in (*history.lists.get(one, ()), *history.messages.get(one, ())))
    return any(one.is_stored for one in states) and not any(
        tree.last_name(one) == "deepcopy" for one in operands_of(*loops)
    )


def _thinking_filters(function: ast.AST, history: History) -> Iterator[ast.Compare]:
    for test in (one for one in tree.within(function, ast.Compare) if isinstance(one.ops[0], ast.NotIn | ast.NotEq)):
        if any(not THINKING.isdisjoint(words_in(one)) for one in history.flow.constants(test.comparators[0])):
            yield test


def handles_thinking(function: ast.AST) -> bool:
    """Whether it leaves thinking out of something."""
    return any(not THINKING.isdisjoint(words_in(one)) for one in tree.within(function, ast.Compare))
