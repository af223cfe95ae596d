"""Checks the open files on a thread of its own, always in their newest state."""

import gc
import io
import itertools
import threading
import tokenize
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from prefixlint.analyzer import faults
from prefixlint.analyzer.frontend.reader import Outdated, Reader
from prefixlint.analyzer.frontend.source.files import load, project_root
from prefixlint.analyzer.frontend.source.limits import deep_thread
from prefixlint.analyzer.frontend.source.text import Unreadable
from prefixlint.check import monorepo
from prefixlint.check.job import Options
from prefixlint.check.settings import UsageError
from prefixlint.check.workspace import absolute
from prefixlint.findings import Report

PAUSE = 0.1
"""Seconds without a keystroke before a check starts."""
IDLE = 5
"""Seconds without a keystroke before garbage is collected, which pauses every thread."""
MOST_UNCOLLECTED = 10
"""While the user keeps typing, garbage is collected after this many checks. Python alone would let it pile up."""


@dataclass(frozen=True)
class Checked:
    texts: Mapping[str, str]
    """The open files as they were checked, by absolute path."""
    reports: Mapping[Path, Report]
    """The report of each project, by its root folder, which the report's paths are relative to."""
    problems: tuple[str, ...] = ()
    """Why a project could not be checked."""
    contents: Mapping[str, bytes] = field(default_factory=dict)
    """Every file as it was checked."""

    def is_stale(self) -> bool:
        """Whether a file that a fix would edit or create, and that is not open, has changed on disk since the check."""
        fixes = (
            (root, finding.fix) for root, report in self.reports.items() for finding in report.findings if finding.fix
        )
        paths = {absolute(root / edit.path) for root, fix in fixes for edit in fix.edits}
        return any(_on_disk(path) != self.contents.get(path) for path in paths - self.texts.keys())


def _on_disk(path: str) -> bytes | None:
    try:
        return load(path)
    except Unreadable:
        return None


class Checker:
    def __init__(self, deliver: Callable[[Checked], object]) -> None:
        self._deliver = deliver
        self._reader = Reader()
        self._texts: Mapping[str, str] = {}
        self._asked = threading.Event()
        deep_thread(self._serve)

    def check(self, texts: Mapping[str, str]) -> None:
        """Schedules a check of these texts, and cancels any check in progress."""
        self._texts = texts
        self._reader.is_outdated = True
        self._asked.set()

    def _serve(self) -> None:
        for count in itertools.count(1):
            if count % MOST_UNCOLLECTED == 0 or not self._asked.wait(IDLE):
                gc.collect()
                self._asked.wait()
            while self._asked.wait(PAUSE):
                self._asked.clear()
            self._reader.renew()
            with suppress(Outdated):
                checked = self._checked(self._texts)
                self._reader.raise_if_outdated()
                self._deliver(checked)

    def _checked(self, texts: Mapping[str, str]) -> Checked:
        projects: dict[Path, dict[str, bytes]] = defaultdict(dict)
        for path, text in texts.items():
            projects[project_root(Path(path))][path] = _as_saved(text)
        reports, problems, contents = {}, [], {}
        for root, unsaved in projects.items():
            try:
                parts = monorepo.split(list(unsaved), root, lambda found: found, unsaved)
                contents.update(parts[0][0].files)
                reports[root] = monorepo.run_parts(parts, Options(reader=self._reader))[0]
            except (UsageError, OSError) as error:
                problems.append(str(error))
            except Exception as error:
                problems.append(faults.internal(error))
        return Checked(texts, reports, tuple(problems), contents)


def _as_saved(text: str) -> bytes:
    """Encodes text as its coding line says. If that encoding is invalid, uses UTF-8, and the check reports it."""
    data = text.encode(errors="replace")
    with suppress(SyntaxError, LookupError):
        return text.removeprefix("\ufeff").encode(tokenize.detect_encoding(io.BytesIO(data).readline)[0], "replace")
    return data
