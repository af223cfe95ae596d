"""Finds request parameters that are built once, then changed while a loop keeps sending them."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.variables import reaching, value_given
from prefixlint.analyzer.locator.aliases import Alias
from prefixlint.analyzer.locator.judges.verdict import PARTS, Kind, Verdict
from prefixlint.analyzer.locator.prompts import Prompt


def changed_in_loop(prompt: Prompt, kind: Kind) -> Iterator[Verdict]:
    history, key = prompt.history, "tools" if kind is Kind.TOOLS else "system"
    for send, values in history.sends.items():
        loops = [loop for loop in tree.loops_around(send) if loop in prompt.turns.tool_loops]
        bodies = [value.node for value in values if value.path == ("messages",) and isinstance(value.node, ast.Name)]
        made = (target for body in bodies if loops for target in reaching(body) if not tree.contains(loops[0], target))
        for alias in history.lifetimes.aliases.same_list(
            Alias(target, ("messages",), is_argument=True) for target in made
        ):
            change = _change(alias.node, key) if alias.path else None
            if change and _is_conditional(change) and prompt.turns.runs_within(change, loops):
                what = f"`{tree.brief(tree.statement_of(change))}` changes {PARTS[kind]} as the loop goes on"
                yield Verdict(kind, change, what, ((send, "it is sent again here"),))


def _change(body: ast.AST, key: str) -> ast.AST | None:
    """Returns the node that sets or removes `body[key]`, if this use of `body` does either."""
    entry, call = tree.parent(body), tree.method_call(body)
    if call:
        return call if tree.last_name(call) == "pop" and tree.key_of(call) == key else None
    return (
        entry if isinstance(entry, ast.Subscript) and tree.key_of(entry) == key and not tree.is_loaded(entry) else None
    )


def _is_conditional(change: ast.AST) -> bool:
    """Whether the change is conditional. `if tools: body["tools"] = tools` is not: every round does the same."""
    tests = (test for test in tree.tests_around(change) if isinstance(tree.parent(test), ast.If))
    return any(not tree.same(test, value_given(change)) for test in tests)
