"""Finds a history that is loaded from its store in a different form than it was sent in."""

import ast
from collections.abc import Iterator
from itertools import islice

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.types import Field
from prefixlint.analyzer.frontend.facts.variables import Variable
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict
from prefixlint.analyzer.locator.prompts import Prompt
from prefixlint.analyzer.locator.sources import reads_clock

MOST_SOURCES = 60
NOT_SAVED = "that is, unless its store has the very text that was sent"
NONE_PICKED = "that is, if a message of that kind was ever sent"
SHAPE_KEYS = frozenset({"tool_use_id", "tool_call_id", "role"})


def judge(system: Prompt) -> Iterator[Verdict]:
    history = system.history
    for message in history.messages:
        content = tree.entry(tree.entry(message, "update") or message, "content")
        sources = _sources(system, content) if content else []
        clock = next(
            (node for node in sources if isinstance(node, ast.AST) and reads_clock(system.flow.symbols, node)), None
        )
        if clock and (eviction := next(_evictions(system, message, sources), None)):
            what = f"`{tree.brief(message)}` holds a time that is lost when `{tree.brief(eviction)}` runs"
            yield Verdict(
                Kind.REWRITE, message, what, ((clock, "it is read here"),), doubt=NOT_SAVED, is_traceable=False
            )
    for test in _filters_on_load(history):
        what = f"`{tree.brief(test)}` leaves messages out when the history is loaded again"
        yield Verdict(Kind.CUT, test, what, doubt=NONE_PICKED, is_traceable=False)


def _sources(system: Prompt, content: ast.expr) -> list[object]:
    queue = [Value(content)]
    for value in islice(queue, MOST_SOURCES):
        steps = [source for source, _ in system.flow.steps(value)]
        steps += map(Value, tree.arguments_of(value.node)) if isinstance(value.node, ast.Call) else ()
        queue += [source for source in steps if source not in queue and not system.history.is_about_messages(source)]
    return [value.node for value in queue]


def _evictions(system: Prompt, message: ast.AST, sources: list[object]) -> Iterator[ast.AST]:
    """Yields the evictions from a table with part of the message, or from a history cache that a store refills."""
    history, holds = system.history, system.turns.lineage.messages_in
    caches = [holder.node for holder in history.holders if holder.path and history.loads and message in holds([holder])]
    for place in (node for node in (*sources, *caches) if isinstance(node, Field | Variable)):
        calls = map(tree.method_call, history.lifetimes.aliases.uses(place))
        yield from (call for call in calls if call and tree.last_name(call) in ("pop", "popitem", "clear"))


def _filters_on_load(history: History) -> Iterator[ast.expr]:
    """Yields the tests that skip a loaded message by its content. The loop that first sent it has no such test."""
    loaders = set(map(tree.scope_of, history.loads)) - set(map(tree.scope_of, history.sends))
    for loop in (loop for loader in loaders for loop in tree.within(loader, ast.For)):
        keeps = any(node in history.messages for node in tree.walk(loop))
        if keeps and any(node in history.loads for node in operands_of(loop.iter)):
            skips = (
                branch.test
                for branch in loop.body
                if isinstance(branch, ast.If) and isinstance(branch.body[-1], ast.Continue)
            )
            yield from (test for test in skips if _asks_for_text(history, test))


def _asks_for_text(history: History, test: ast.expr) -> bool:
    helpers = (callee for call in tree.within(test, ast.Call) for callee, _ in history.calls.callees(call))
    compares = [compare for code in (test, *helpers) for compare in tree.within(code, ast.Compare)]
    keys = {tree.key_of(compare.left) for compare in compares if isinstance(compare.ops[0], ast.Eq)}
    return "content" in keys and keys.isdisjoint(SHAPE_KEYS)
