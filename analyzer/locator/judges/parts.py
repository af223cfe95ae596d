"""Runs every judge on a conversation's parts, and leaves one verdict for each cause."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from prefixlint.analyzer.frontend.facts.tree import module_of, name_of, order, scope_of, statement_of
from prefixlint.analyzer.locator.judges import (
    additions,
    bodies,
    choices,
    cuts,
    holders,
    insertions,
    reloads,
    replies,
    rewrites,
    siblings,
    takebacks,
    turns,
    volatile,
    writers,
)
from prefixlint.analyzer.locator.judges.lookahead import LookAhead
from prefixlint.analyzer.locator.judges.questions import examined
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict
from prefixlint.analyzer.locator.parts import Parts


def judge(parts: Parts) -> list[Verdict]:
    first: dict[object, Verdict] = {}
    standing = filter(None, (examined(parts, verdict) for verdict in _verdicts(parts)))
    for verdict in sorted(standing, key=lambda verdict: bool(verdict.doubt)):
        first.setdefault((verdict.kind, verdict.cause or scope_of(verdict.node)), verdict)
    found = sorted(first.values(), key=lambda verdict: order(verdict.node))
    return _without_twins([verdict for verdict in found if not any(_explains(other, verdict) for other in found)])


def _explains(cause: Verdict, other: Verdict) -> bool:
    """Whether `other` is only a side effect of `cause`.

    A compaction inserts its summary, and a change to tools that the prompt lists changes the prompt too.
    """
    if other.kind is Kind.INSERT and cause.kind in (Kind.CUT, Kind.COMPACTION):
        return scope_of(cause.node) is scope_of(other.node)
    return (cause.kind, other.kind) == (Kind.TOOLS, Kind.REASSIGNED) and cause.node is other.node and _is_write(other)


def _is_write(verdict: Verdict) -> bool:
    return isinstance(verdict.node, ast.Attribute | ast.Subscript)


def _without_twins(verdicts: list[Verdict]) -> list[Verdict]:
    """Merges the verdicts on duplicated code, such as a sync and an async function or the overrides of a method."""
    kept: list[Verdict] = []
    for verdict in verdicts:
        at = next((at for at, earlier in enumerate(kept) if _are_twins(earlier, verdict)), None)
        if at is None:
            kept.append(verdict)
        else:
            kept[at] = replace(kept[at], related=(*kept[at].related, (verdict.node, "and here")))
    return kept


def _are_twins(first: Verdict, second: Verdict) -> bool:
    functions = scope_of(first.node), scope_of(second.node)
    if first.kind is not second.kind:
        return False
    if functions[0] is functions[1] and _is_write(first) and _is_write(second):
        return True
    names = [name_of(function) for function in functions]
    is_variant = scope_of(functions[0]) is scope_of(functions[1]) and (names[0] in names[1] or names[1] in names[0])
    if not is_variant and not (names[0] == names[1] and _are_overrides(*functions)):
        return False
    return len({ast.unparse(statement_of(verdict.node)).replace("await ", "") for verdict in (first, second)}) == 1


def _are_overrides(*methods: ast.AST) -> bool:
    modules = [module_of(method) for method in methods]
    are_near = len({PurePosixPath(module.path).parent.parent for module in modules}) == 1
    return (
        are_near and modules[0] is not modules[1] and all(getattr(scope_of(method), "bases", ()) for method in methods)
    )


def _verdicts(parts: Parts) -> Iterator[Verdict]:
    history, system, tools = parts.history, parts.system, parts.tools
    ahead = LookAhead(history)
    edits = [*cuts.judge(parts.lineage, ahead), *rewrites.judge(system.turns, ahead), *insertions.judge(system)]
    yield from sorted(edits, key=lambda edit: order(edit.node))
    yield from holders.judge(history, ahead, {scope_of(edit.node) for edit in edits})
    yield from turns.ephemeral(tools, system)
    yield from additions.judge(history)
    yield from reloads.judge(system)
    yield from takebacks.judge(system.turns)
    yield from turns.appended_lists(tools)
    yield from replies.dropped(history, parts.adapter)
    yield from volatile.in_system(system)
    yield from volatile.in_tools(tools)
    yield from choices.rebuilt(system, Kind.VOLATILE)
    yield from choices.rebuilt(tools, Kind.TOOLS)
    yield from writers.replaced_rows(system)
    yield from writers.added_rows(system)
    for prompt, kind in ((system, Kind.REASSIGNED), (tools, Kind.TOOLS)):
        yield from choices.chosen(prompt, kind)
        yield from choices.accumulated(prompt, kind)
        yield from choices.replaced_in_loop(prompt, kind)
        yield from bodies.changed_in_loop(prompt, kind)
        yield from choices.overridden(prompt, kind)
        yield from writers.judge(prompt, kind)
    yield from siblings.without_tools(tools)
    yield from siblings.under_other_prompt(system)
