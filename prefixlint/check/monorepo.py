"""Each file takes its nearest settings. Files that share settings are checked together, and the reports are joined."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path

from prefixlint.analyzer.frontend.source.files import Walker
from prefixlint.check import settings, workspace
from prefixlint.check.job import Options
from prefixlint.check.patches import patch
from prefixlint.check.session import check, joined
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
    """Groups the selected files by their nearest settings. Settings files above `top` are ignored."""
    last = top and workspace.absolute(top)

    @cache
    def owner(folder: str) -> Path | None:
        """The folder whose settings apply. It avoids the slower pathlib, as a project can have thousands of folders."""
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
        report, changed = check(replace(part, files=files), chosen, options)
        files = {**files, **changed}
        reports.append(report)
        unwritten = () if options.write else report.fixed
        fails |= replace(report, findings=report.findings + unwritten).fails(chosen.fail_on)
    if len(reports) == 1:
        return reports[0], fails
    return replace(joined(reports), patch=patch(first.files, files, first.top).decode(errors="surrogateescape")), fails
