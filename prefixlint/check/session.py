"""One run of `check`: divides the files into programs, checks those that the cache cannot answer for, and writes."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace

from prefixlint import findings
from prefixlint.analyzer.frontend.programs import programs
from prefixlint.analyzer.frontend.project import Project, top_folder
from prefixlint.analyzer.frontend.source.limits import with_deep_stack
from prefixlint.check import baseline, progress, workers, writing
from prefixlint.check.cache import Cache, Entry, digest_of
from prefixlint.check.job import Job, Options, Outcome
from prefixlint.check.patches import patch
from prefixlint.check.pins import Pins
from prefixlint.check.settings import Settings
from prefixlint.check.workspace import Workspace
from prefixlint.findings import FileError, Report


def check(workspace: Workspace, settings: Settings, options: Options) -> tuple[Report, dict[str, bytes]]:
    """The report, and the files that its fixes change."""
    session = Session(workspace, settings, options)
    with progress.shown(session.status) if options.progress else nullcontext():
        # This runs off the main thread, where a signal could interrupt it between writing two files.
        return with_deep_stack(session.run)


def joined(reports: Sequence[Report]) -> Report:
    found = {finding.fingerprint: finding for report in reports for finding in report.findings}
    errors = {error for report in reports for error in report.errors}
    return Report(
        findings=tuple(sorted(found.values(), key=lambda finding: finding.path)),
        errors=tuple(sorted(errors, key=lambda error: (error.path, error.message))),
        files=sum(report.files for report in reports),
        parsed=sum(report.parsed for report in reports),
        conversations=sum(report.conversations for report in reports),
        fixed=tuple(finding for report in reports for finding in report.fixed),
        requests=tuple(sorted((site for report in reports for site in report.requests), key=lambda site: site.path)),
        known=sum(report.known for report in reports),
    )


class Session:
    def __init__(self, workspace: Workspace, settings: Settings, options: Options) -> None:
        self.workspace, self.settings, self.options = workspace, settings, options
        self.cache = Cache() if options.cache else None
        self.digests = {path: digest_of(data) for path, data in workspace.files.items()} if self.cache else {}
        self.jobs: list[Job] = []
        self.outcomes: dict[Job, Outcome] = {}

    def status(self) -> str:
        return f"Checked {len(self.outcomes)} of {len(self.jobs)} programs" if self.jobs else "Reading imports"

    def run(self) -> tuple[Report, dict[str, bytes]]:
        workspace, (report, changed) = self.workspace, self._report()
        if self.options.write and (obstacles := writing.write_all(changed, workspace)):
            errors = {path: f"no fix was written, because {why}" for path, why in obstacles.items()}
            unfixed = replace(self.options, fix=False, write=False, at=None)
            return Session(replace(workspace, errors=workspace.errors | errors), self.settings, unfixed).run()
        return report, changed

    def _report(self) -> tuple[Report, dict[str, bytes]]:
        workspace = self.workspace
        self.jobs = list(self._jobs())
        self.outcomes = {job: outcome for job in self.jobs if (outcome := self._recalled(job))}
        for job, outcome in workers.outcomes([job for job in self.jobs if job not in self.outcomes], self.options.jobs):
            self.outcomes[job] = outcome
            self._keep(job, outcome)
        if self.cache:
            self.cache.prune()
        changed = {path: data for job in self.jobs for path, data in self.outcomes[job].changed.items()}
        errors = tuple(FileError(workspace.shown(path), why) for path, why in workspace.errors.items())
        report = joined([Report(errors=errors), *(self.outcomes[job].report for job in self.jobs)])
        diff = patch(workspace.files, changed, workspace.top).decode(errors="surrogateescape")
        return replace(report, files=len(workspace.selected), patch=diff), changed

    def _jobs(self) -> Iterator[Job]:
        workspace, name = self.workspace, f"project {top_folder(self.workspace.files)}"
        last = self.cache.get(name) if self.cache else Entry()
        changed = last.changed(self.digests)
        whole = Project.of(workspace.files, last.answers, changed)
        divided = programs(whole, workspace.selected)
        if self.cache and changed:
            self.cache.put(name, Entry(self.digests, whole.files.answers))
        common = Job(
            workspace, self.settings, self.options, whole.layout, workspace.has_small_selection, *self._known()
        )
        for paths in divided:
            job = replace(common, workspace=workspace.part(paths))
            job.last = self.cache.get(_name(job)) if self.cache else Entry()
            job.changed = job.last.changed(self._digests(job))
            job.imports = whole.files.known_imports(paths)
            yield job

    def _known(self) -> tuple[list[baseline.Known], dict[str, list[str]]]:
        workspace, settings = self.workspace, self.settings
        known = [baseline.load((settings.folder or workspace.base) / settings.baseline)] if settings.baseline else []
        if not self.options.since:
            return known, {}
        from prefixlint.check.since import known_at  # Few runs need git.

        at_base, released = known_at(self.options.since, workspace, settings)
        return [*known, at_base], released

    def _digests(self, job: Job) -> dict[str, str]:
        return {path: self.digests[path] for path in job.workspace.files} if self.cache else {}

    def _recalled(self, job: Job) -> Outcome | None:
        last, pins = job.last, Pins(self.workspace.manifests)
        if last.report is None or self.options.fix or last.conditions != _conditions(job):
            return None
        has_same_pins = all(list(pins.ceiling(path) or ()) == pin for path, pin in last.pins.items())
        holds = has_same_pins and last.holds_for(job.workspace.files, self._digests(job))
        return Outcome(findings.from_plain(last.report), {}, last) if holds else None

    def _keep(self, job: Job, outcome: Outcome) -> None:
        if self.cache:
            report = None if self.options.fix else findings.plain(outcome.report)
            entry = replace(outcome.entry, digests=self._digests(job), conditions=_conditions(job), report=report)
            self.cache.put(_name(job), entry)


def _name(job: Job) -> str:
    """The cache key of a program. It names a folder, so that it stays the same when files are added."""
    return f"program {min(map(posixpath.dirname, job.workspace.files))}"


def _conditions(job: Job) -> str:
    files = job.workspace
    selection = [sorted(paths) for paths in (files.selected, files.walked, files.elsewhere, map(str, files.roots))]
    given = [
        job.settings,
        job.layout._replace(guards=frozenset()),
        sorted(job.layout.guards),
        job.checks_syntax,
        job.known,
        job.released,
        files.base,
        files.top,
    ]
    return digest_of(ascii([selection, given]).encode())
