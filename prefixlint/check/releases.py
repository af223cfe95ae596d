"""Detects a change to the `system` or `tools` text that the last release's stored conversations are bound to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Place
from prefixlint.checks.rule import SENT_HERE, Issue

Released = dict[str, list[str]]
"""The strings of `system` and `tools`, by the file that sends them."""
EDITED = "this change edits `system` or `tools`, so every stored conversation that has thinking gets a 400"


def bound_texts(issues: Iterable[Issue], renamed: Mapping[str, str]) -> Released:
    found: dict[str, set[str]] = defaultdict(set)
    for issue in (issue for issue in issues if issue.problem.texts):
        path = issue.node.source.path
        found[renamed.get(path, path)].update(place.text for place in _texts(issue))
    return {path: sorted(texts) for path, texts in found.items()}


def _texts(issue: Issue) -> list[Place]:
    return [text for problem in (issue.problem, *(case for _, case in issue.cases)) for text in problem.texts]


def with_edits(issues: list[Issue], released: Released, project: Project) -> list[Issue]:
    """Each note whose text has changed becomes a warning on the first changed string."""
    now = bound_texts(issues, {})
    found: dict[tuple[str, Node], Issue] = {}
    for issue in issues:
        path = issue.node.source.path
        if issue.problem.texts and path in released and released[path] != now[path]:
            added = sorted(place for place in _texts(issue) if place.text not in released[path])
            if added or not set(released[path]) <= set(now[path]):
                issue = _as_warning(issue, _string(added[0], project) if added else None)
        found.setdefault((issue.rule, issue.node), issue)
    return list(found.values())


def _as_warning(issue: Issue, changed: Node | None) -> Issue:
    related = ((issue.node, SENT_HERE), *issue.problem.related)
    problem = replace(issue.problem, node=changed or issue.node, severity="warning", message=EDITED, related=related)
    return replace(issue, problem=problem, senders=issue.senders | {issue.node.source.path})


def _string(place: Place, project: Project) -> Node | None:
    if not (tree := project.tree(place.path)):
        return None
    start = tree.source.line_starts[place.line - 1]
    strings = [
        node for node in tree.overlapping(start, tree.source.line_end(start)) if isinstance(node, (ir.Str, ir.FString))
    ]
    return next((string for string in strings if string.text == place.text), strings[0] if strings else None)
