"""Finds code that inserts a new message before messages that were already sent."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.variables import reaching, values_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.losses import NEAREST
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict
from prefixlint.analyzer.locator.messages import role_of
from prefixlint.analyzer.locator.prompts import Prompt


def judge(system: Prompt) -> Iterator[Verdict]:
    history = system.history
    calls = (tree.method_call(alias.node) for alias in history.aliases if not alias.depth and not alias.path)
    for call in (call for call in calls if call and tree.last_name(call) == "insert" and len(call.args) == 2):
        if (
            _is_new(*call.args)
            and not _is_at_end(history, call.args[0])
            and not _is_repair(call)
            and _is_not_always_sent(system, call)
        ):
            yield Verdict(Kind.INSERT, call, f"`{tree.brief(call)}` puts a message ahead of those that were sent")


def _is_new(index: ast.expr, message: ast.expr) -> bool:
    roles = set(map(role_of, values_of(message)))
    is_prompt = roles == {"system"} and tree.number_of(index) == 0
    return None not in roles and not is_prompt


def _is_at_end(history: History, index: ast.expr) -> bool:
    values = values_of(index)
    helpers = [callee for value in values if isinstance(value, ast.Call) for callee, _ in history.calls.callees(value)]
    values = [result for helper in helpers for result in tree.results_of(helper)] or values
    return all(tree.number_of(value) == -1 or tree.last_name(value) == "len" for value in values)


def _is_repair(call: ast.Call) -> bool:
    """Whether the insertion supplies a missing tool result, or the user turn that must come first."""
    is_result = not words_in(tree.scope_of(call)).isdisjoint(("tool_result", "tool_call_id"))
    return is_result or any("role" in words_in(test) for test in tree.tests_around(call))


def _is_not_always_sent(system: Prompt, call: ast.Call) -> bool:
    """Whether the message is inserted into the stored history, or into only some of the copies that are sent."""
    states = system.history.messages.get(call.args[1], ())
    loops = tree.loops_around(call)
    if not states or (loops and loops[0] not in system.turns.tool_loops):
        return False
    tests = (test for test in tree.tests_around(call) if isinstance(test, ast.Name | ast.Attribute))
    receiver = tree.receiver_of(call)
    made = reaching(receiver) if loops and isinstance(receiver, ast.Name) else []
    is_kept = bool(made) and not any(tree.contains(loops[0], target) for target in made)
    return is_kept or any(state.is_stored for state in states) or any(_may_be_absent(system, test) for test in tests)


def _may_be_absent(system: Prompt, test: ast.expr) -> bool:
    """Whether the tested value is sometimes empty, as decided by code that runs for each request."""
    queue = [system.flow.whole(test)]
    for value in queue:
        if isinstance(value.node, ast.IfExp) and any(map(tree.is_empty, (value.node.body, value.node.orelse))):
            return system.turns.leads_to_send(tree.scope_of(value.node))
        sources = [
            *(source for source, _ in system.flow.steps(value)),
            *(argument for _, argument in system.flow.arguments(value)),
        ]
        queue += [source for source in sources if source not in queue and len(queue) < NEAREST]
    return False
