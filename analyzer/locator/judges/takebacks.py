"""Finds a message that is sent, then removed or overwritten while the reply to it is kept."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.tree import brief, scope_of
from prefixlint.analyzer.locator.judges.newest import finds_newest
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict
from prefixlint.analyzer.locator.turns import Turns


def judge(turns: Turns) -> Iterator[Verdict]:
    for change, is_removal in _changes(turns):
        function = scope_of(change)
        callers = turns.calls.callers(function) if isinstance(function, tree.Def) else []
        for site in (change, *(caller.call for caller in callers)):
            if _follows_send(turns, site) and (not is_removal or _precedes_store(turns, site)):
                what = f"`{brief(tree.statement_of(site))}` takes back a message that was answered"
                yield Verdict(Kind.EPHEMERAL, site, what, ((change, "it is done here"),) * (site is not change), change)


def _changes(turns: Turns) -> Iterator[tuple[ast.AST, bool]]:
    """Yields each `pop()` on a holder's list, and each write to the content of its newest message of some role.

    The flag is true for a `pop()`.
    """
    history = turns.history
    for alias in (alias for alias in history.aliases if not alias.path and alias.depth < 2):
        call, target = tree.method_call(alias.node), tree.parent(alias.node) or alias.node
        if not alias.depth and call and tree.last_name(call) == "pop" and not call.args and history.is_held(alias):
            yield call, True
        elif alias.depth and tree.is_stored(target) and tree.key_of(target) == "content" and finds_newest(target):
            yield from [(target, False)] if any(map(history.is_held, history.origins(alias))) else ()


def _follows_send(turns: Turns, site: ast.AST) -> bool:
    """Whether the site always runs after a send. Under a further test or in a handler, it undoes a failed turn."""
    if any(isinstance(outer, ast.ExceptHandler) for outer in tree.around(site)):
        return False
    tests = set(tree.tests_around(site))
    earlier = (call for call in _calls_beside(site) if tree.start(call) < tree.start(site))
    sends = [call for call in earlier if turns.is_sending(call)]
    # A test that also guarded the adding of the message does not count as a further test.
    added = {
        ast.unparse(test)
        for call in _calls_beside(site)
        if sends and tree.start(call) < tree.start(sends[0]) and _adds(turns, call)
        for test in tree.tests_around(call)
    }
    return any(all(ast.unparse(test) in added for test in tests - set(tree.tests_around(send))) for send in sends)


def _adds(turns: Turns, call: ast.Call) -> bool:
    is_appended = tree.last_name(call) == "append" and any(given in turns.history.messages for given in call.args)
    return (
        is_appended
        or not turns.is_sending(call)
        and any(turns.grows(callee) for callee, _ in turns.calls.callees(call))
    )


def _precedes_store(turns: Turns, site: ast.AST) -> bool:
    return any(tree.start(call) > tree.start(site) and _adds(turns, call) for call in _calls_beside(site))


def _calls_beside(site: ast.AST) -> list[ast.Call]:
    return tree.module_of(site).calls.get(scope_of(site), [])
