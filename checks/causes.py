"""Merges the issues that share a cause into one, which lists the other places as related."""

from collections.abc import Iterable
from dataclasses import replace

from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.libraries.catalog.volatility import ALWAYS_NEW
from prefixlint.analyzer.model import Judgement
from prefixlint.checks.rule import SEVERITIES, Issue, Problem

CUTS = ("history-truncated", "history-compacted")
ONCE_PER_FUNCTION = ("thinking-dropped", "history-rewritten", "history-inserted", "tools-changed")


def is_same_edit(judged: Judgement, traced: Issue) -> bool:
    """Whether a judgement and a traced issue describe the same edit.

    They may blame different lines of one pass or prompt builder, or report one statement under different rules.
    """
    edit = traced.problem.edit
    if not edit or _part(judged.rule) != _part(traced.rule):
        return False
    own, places = _judged_places(judged), _traced_places(traced.problem)
    if not own.statements.isdisjoint(places.statements):
        return True
    if family(judged.rule) != family(traced.rule):
        return False
    if judged.node in edit.request.stack[-2:] or (edit.before and judged.node in edit.before.stack[-2:]):
        return True
    if edit.kind == "thinking-lost" and judged.node.source is traced.node.source:
        return True
    return not own.scopes.isdisjoint(places.scopes) or (bool(judged.behind) and _lies_behind(judged, traced))


class Places:
    """The statements and functions that a finding points to."""

    def __init__(self, *nodes: Node) -> None:
        self.statements, self.scopes = {node.statement for node in nodes}, {node.scope for node in nodes}


@memoized
def _judged_places(judged: Judgement) -> Places:
    return Places(judged.node, *(node for node, text in judged.related if text.startswith(("it is", "its "))))


@memoized
def _traced_places(problem: Problem) -> Places:
    causes = (cause.node for cause in (problem.edit.causes if problem.edit else ()) if cause.node)
    return Places(problem.node, *(node for node, _ in problem.related), *causes)


def _lies_behind(judged: Judgement, traced: Issue) -> bool:
    source = traced.node.source
    line = source.position(traced.node.start)[0]
    return any(path == source.path and first <= line <= last for path, first, last in judged.behind)


def _part(rule: str) -> str:
    return "tools" if rule.startswith("tools") else "prefix"


def family(rule: str) -> str:
    return CUTS[0] if rule in CUTS else "system" if rule in ("system-volatile", "system-reassigned") else rule


def without_repeats(issues: list[Issue], judgements: Iterable[Judgement]) -> list[Issue]:
    """Merges issues that one change would fix: a trace reports each step of a pass and each source of a builder."""
    groups: dict[object, list[Issue]] = {}
    builders = [judgement for judgement in judgements if judgement.behind]
    for issue in issues:
        groups.setdefault(_cause(issue, builders), []).append(issue)
    return [_joined(group) for group in groups.values()]


def _cause(issue: Issue, builders: list[Judgement]) -> object:
    edit, kin = issue.problem.edit, family(issue.rule)
    builder = next((judged for judged in builders if family(judged.rule) == kin and _lies_behind(judged, issue)), None)
    if edit and builder:
        return builder.node, any(cause.kind in ALWAYS_NEW for cause in edit.causes)
    is_helper = edit is not None and not any(sender.scope is issue.node.scope for sender in _senders(issue))
    if edit and kin == "system" and all(sender.source is not issue.node.source for sender in _senders(issue)):
        return edit.request.node, any(cause.kind in ALWAYS_NEW for cause in edit.causes)
    if edit and edit.kind == "thinking-lost":
        return edit.kind, edit.request.node
    if edit and edit.kind == "tools-omitted" and (owner := issue.node.inside(ir.ClassDef)):
        return edit.kind, owner
    if issue.rule == ONCE_PER_FUNCTION[0] or (is_helper and issue.rule in ONCE_PER_FUNCTION):
        return issue.rule, issue.node.scope
    return issue


def _senders(issue: Issue) -> list[Node]:
    request = issue.problem.request
    return [request.node, *request.stack] if request else []


def _joined(group: list[Issue]) -> Issue:
    first, *others = sorted(group, key=lambda issue: (-SEVERITIES.index(issue.problem.severity), issue.node.order))
    if others:
        first.problem = replace(
            first.problem, related=(*first.problem.related, *((other.node, "and here") for other in others))
        )
        first.cases += [case for other in others if other.rule == first.rule for case in other.cases]
    return first
