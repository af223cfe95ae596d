"""Runs the rules over a set of files, and leaves one issue for each edit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

from prefixlint.analyzer.analysis import analyze
from prefixlint.analyzer.frontend import guarding
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.source.text import UnreadablePart
from prefixlint.analyzer.model import Analysis, Conversation
from prefixlint.check.settings import Settings, unknown
from prefixlint.check.suppressions import MARK, Suppression, suppressions
from prefixlint.checks import RULES, UNUSED_SUPPRESSION
from prefixlint.checks.issues import find_issues
from prefixlint.checks.rule import Issue, Problem

if TYPE_CHECKING:
    from prefixlint.analyzer.locator.routes import Routes


@dataclass(frozen=True)
class Linted:
    project: Project
    traced: Analysis
    issues: list[Issue]
    everything: list[Issue]
    """The issues, including those of unselected default rules, since a fix must not add a finding of any rule."""
    errors: dict[str, str]
    conversations: int
    routes: Callable[[], "Routes"]


def lint(project: Project, selected: set[str], settings: Settings, checks_syntax: bool = False) -> Linted:
    try:
        return _lint(project, selected.intersection(project.files), settings, checks_syntax)
    except UnreadablePart as error:
        project.file(error.path).problem = error.cause
        return lint(project.edited({}), selected, settings, checks_syntax)


def _lint(project: Project, selected: set[str], settings: Settings, checks_syntax: bool) -> Linted:
    for path in selected if checks_syntax else ():
        project.check_syntax(path)
    traced = analyze(project, selected, settings.wrappers, settings.target_model)
    issues = find_issues(traced, settings.rules)
    others = [name for name, rule in RULES.items() if rule.default and name not in settings.rules]
    commented = (selected | {issue.node.source.path for issue in issues}).intersection(project.files.matching(MARK))
    comments = [comment for tree in project.read_all(commented) for comment in suppressions(tree)]
    kept, unselected = (
        [issue for issue in group if not any(comment.covers(issue.rule, issue.node) for comment in comments)]
        for group in (issues, find_issues(traced, others))
    )
    routes = cache(partial(_routes, project))
    if issues and project.files.matching(guarding.MODULE.encode()):
        from prefixlint.checks.guarded import regraded

        kept, unselected = (list(regraded(group, routes())) for group in (kept, unselected))
    if UNUSED_SUPPRESSION.name in settings.rules:
        kept += _unused(comments, issues, settings.rules)
    shown = [issue for issue in kept if not selected.isdisjoint(issue.paths)]
    sites = [
        {request.node for request in conversation.requests}
        for conversation in traced.conversations
        if _touches(conversation, selected)
    ]
    errors = {**project.errors, **_misspelled(comments)}
    shown.sort(key=lambda issue: (issue.node.order, issue.rule))
    return Linted(project, traced, shown, kept + unselected, errors, len(set(map(frozenset, sites))), routes)


def _routes(project: Project) -> "Routes":
    from prefixlint.analyzer.locator.routes import Routes  # Slow to import, and clean runs do not need it.

    return Routes(project)


def _touches(conversation: Conversation, selected: set[str]) -> bool:
    nodes = [edit.node for edit in conversation.edits]
    for request in conversation.requests:
        nodes += [request.node, *request.stack, *(message.placed for message in request.messages)]
    return any(node.source.path in selected for node in nodes)


def _unused(comments: list[Suppression], issues: list[Issue], rules: list[str]) -> list[Issue]:
    """An issue for each suppression that covers nothing. One that names a rule which did not run is skipped."""
    return [
        Issue(UNUSED_SUPPRESSION.name, Problem(comment.node, "warning", "this comment suppresses nothing"))
        for comment in comments
        if set(comment.rules) <= set(rules) and not any(comment.covers(issue.rule, issue.node) for issue in issues)
    ]


def _misspelled(comments: list[Suppression]) -> dict[str, str]:
    return {
        mark.node.source.path: f"line {mark.node.source.position(mark.node.start)[0]}: {unknown('rule', name, RULES)}"
        for mark in comments
        for name in mark.rules
        if name not in RULES
    }
