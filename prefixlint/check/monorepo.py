"""Each file takes its nearest settings. Files that share settings are checked together, and the reports are joined."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path

from prefixlint.analyzer.frontend.source.files import Walker
from prefixlint.analyzer.frontend.source.limits import with_deep_stack
from prefixlint.check import progress, settings, workspace
from prefixlint.check.patches import patch
from prefixlint.check.run import Options, Run
from prefixlint.check.settings import Settings
from prefixlint.check.workspace import Workspace
from prefixlint.findings import Report

Part = tuple[Workspace, Settings]


def split(
    paths: Sequence[str | Path],
    base: Path,
    adjusted: Callable[[Settings], Settings],
    unsaved: Mapping[str, bytes] | None = None,
) -> list[Part]:
    outer = adjusted(settings.for_paths(paths))
    return divided(workspace.from_paths(paths, outer, base, unsaved), outer, adjusted)


def divided(
    whole: Workspace, outer: Settings, adjusted: Callable[[Settings], Settings], top: Path | None = None
) -> list[Part]:
    """No settings above `top` count."""
    last = top and workspace.absolute(top)

    @cache
    def owner(folder: str) -> Path | None:
        """Without pathlib where it can, since a large project has thousands of folders."""
        if any(os.path.isfile(f"{folder}/{name}") for name in settings.FILES) and settings.in_folder(Path(folder)):
            return Path(folder)
        parent = os.path.dirname(folder)
        return outer.folder if folder in (last, parent) or os.path.exists(f"{folder}/.git") else owner(parent)

    groups: dict[Path | None, set[str]] = defaultdict(set)
    for holder, paths in groupby(sorted(whole.selected), os.path.dirname):
        groups[owner(holder)].update(paths)
    if groups.keys() <= {outer.folder}:
        return [(whole, outer)]
    parts = []
    for folder in sorted(groups, key=str):
        chosen = adjusted(settings.in_folder(folder) or outer) if folder else outer
        walker = Walker(chosen.exclude, folder or whole.base)
        selected = {path for path in groups[folder] if not walker.is_excluded(path)}
        parts.append((replace(whole, selected=selected, elsewhere=whole.selected - selected), chosen))
    return parts


def run_parts(parts: Sequence[Part], options: Options) -> tuple[Report, bool]:
    """The joined report, and whether any part fails by its own `fail-on`. A fix that is not written still counts."""
    first = parts[0][0]
    files, reports, fails = first.files, [], False
    for part, chosen in parts:
        run = Run(replace(part, files=files), chosen, options)
        with progress.shown(run.status) if options.progress else nullcontext():
            report = with_deep_stack(run.report)
        files = {**files, **run.changed}
        reports.append(report)
        unwritten = () if options.write else report.fixed
        fails |= replace(report, findings=report.findings + unwritten).fails(chosen.fail_on)
    if len(reports) == 1:
        return reports[0], fails
    return replace(_joined(reports), patch=patch(first.files, files, first.top).decode(errors="surrogateescape")), fails


def _joined(reports: Sequence[Report]) -> Report:
    findings = {finding.fingerprint: finding for report in reports for finding in report.findings}
    return Report(
        findings=tuple(sorted(findings.values(), key=lambda one: (one.path, one.line, one.column))),
        errors=tuple(dict.fromkeys(error for report in reports for error in report.errors)),
        files=sum(report.files for report in reports),
        parsed=max(report.parsed for report in reports),
        conversations=sum(report.conversations for report in reports),
        fixed=tuple(finding for report in reports for finding in report.fixed),
        requests=tuple(site for report in reports for site in report.requests),
        known=sum(report.known for report in reports),
    )
