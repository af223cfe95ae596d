"""For a break that `check` has no finding for: the located code that can have made it."""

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
"""By the first word of a rule's name."""
MOST_LISTED = 5


def named(report: Report, static: Report, settings: Settings, base: Path) -> Report:
    placed = {finding.fingerprint for finding in static.findings}
    unplaced = [one for one in report.findings if one.fingerprint not in placed and (base / one.path).is_file()]
    if not unplaced:
        return report
    files = workspace.from_paths([one.path for one in unplaced], settings, base)
    located = with_deep_stack(lambda: tuple(_located(files, settings)))
    findings = (_with_suspects(one, located, base) if one in unplaced else one for one in report.findings)
    return replace(report, findings=tuple(findings))


def _located(files: workspace.Workspace, settings: Settings) -> Iterator[Located]:
    for project in divided(files.files, files.selected):
        focus = files.selected.intersection(project.files)
        yield from analyze(project, focus, settings.wrappers, settings.target_model).located


def _with_suspects(finding: Finding, located: tuple[Located, ...], base: Path) -> Finding:
    path, kinds = workspace.absolute(base / finding.path), PARTS.get(finding.rule.partition("-")[0], ())
    outlines = [one.outline for one in located if path in one.senders]
    places = dict.fromkeys(place for kind in kinds for outline in outlines for part, place in outline if part == kind)
    related = (Related(workspace.relative(one.path, base), one.line, "it may be changed here") for one in places)
    return replace(finding, related=(*finding.related, *list(related)[:MOST_LISTED]))
