"""Lists the code that may have caused a recorded break for which `check` has no finding."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from prefixlint.analyzer.analysis import analyze
from prefixlint.analyzer.frontend.programs import divided
from prefixlint.analyzer.frontend.source.limits import with_deep_stack
from prefixlint.analyzer.model import Located
from prefixlint.check import workspace
from prefixlint.check.settings import Settings
from prefixlint.findings import Finding, Related, Report

PARTS = {"system": ("system writer",), "tools": ("tools writer",), "history": ("pass", "store", "holder")}
"""The kinds of conversation part to suspect, by the first word of the rule's name."""
MOST_LISTED = 5


def named(report: Report, static: Report, settings: Settings, base: Path) -> Report:
    placed = {finding.fingerprint for finding in static.findings}
    unplaced = [
        finding for finding in report.findings if finding.fingerprint not in placed and (base / finding.path).is_file()
    ]
    if not unplaced:
        return report
    files = workspace.from_paths([finding.path for finding in unplaced], settings, base)
    located = with_deep_stack(lambda: tuple(_located(files, settings)))
    findings = (
        _with_suspects(finding, located, base) if finding in unplaced else finding for finding in report.findings
    )
    return replace(report, findings=tuple(findings))


def _located(files: workspace.Workspace, settings: Settings) -> Iterator[Located]:
    for project in divided(files.files, files.selected):
        focus = files.selected.intersection(project.files)
        yield from analyze(project, focus, settings.wrappers, settings.target_model).located


def _with_suspects(finding: Finding, located: tuple[Located, ...], base: Path) -> Finding:
    path, kinds = workspace.absolute(base / finding.path), PARTS.get(finding.rule.partition("-")[0], ())
    outlines = [conversation.outline for conversation in located if path in conversation.senders]
    places = dict.fromkeys(place for kind in kinds for outline in outlines for part, place in outline if part == kind)
    related = (Related(workspace.relative(place.path, base), place.line, "it may be changed here") for place in places)
    return replace(finding, related=(*finding.related, *list(related)[:MOST_LISTED]))
