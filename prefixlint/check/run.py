"""Checks one program: finds its issues, applies or offers their fixes, and describes them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from prefixlint.analyzer import faults
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.reader import Reader
from prefixlint.analyzer.frontend.source.contents import IMPORTS, Contents
from prefixlint.analyzer.frontend.source.text import UnreadablePart
from prefixlint.check import baseline, writing
from prefixlint.check.cache import Entry
from prefixlint.check.describe import describe, request_site
from prefixlint.check.fingerprints import fingerprints
from prefixlint.check.fixing import Fixer, Refusals, key
from prefixlint.check.job import Job, Outcome
from prefixlint.check.lint import Linted, lint
from prefixlint.check.pins import Pins
from prefixlint.check.releases import with_edits
from prefixlint.check.settings import UsageError
from prefixlint.check.workspace import absolute
from prefixlint.checks import stored_prefix
from prefixlint.checks.rule import Issue
from prefixlint.findings import FileError, Report
from prefixlint.fixes.edit.plan import Declined, Plan

if TYPE_CHECKING:
    from prefixlint.check.guarding import Guarding

REMEMBERED_LINTS = 8
"""The size of the lint cache. It pays because findings of one conversation try the same fixes in the same order."""


class Run:
    def __init__(self, job: Job) -> None:
        self.workspace, self.settings, self.options = job.workspace, job.settings, job.options
        self.known, self.released, self.checks_syntax = job.known, job.released, job.checks_syntax
        files = Contents(job.workspace.files, job.last.answers, job.changed)
        files.answers.facts[IMPORTS] = job.imports
        self.project = Project(files, job.options.reader or Reader(), job.layout)
        self.errors: dict[str, str] = {}
        self.pins = Pins(job.workspace.manifests)
        self._last_guarding: Guarding | None = None
        self._lint_with = lru_cache(REMEMBERED_LINTS)(self._lint_anew)

    def outcome(self) -> Outcome:
        files = self.workspace.files
        fixer = Fixer(dict(files), self._lint(files), self._lint, self._wanted)
        original = fixer.linted.issues
        if self.options.at:
            fixer = self._fix_one(fixer, self.options.at)
        elif self.options.fix:
            fixer.run()
            self._add_guard(fixer, fixer.linted.issues)
        report = self._describe(fixer, original)
        changed = {path: data for path, data in fixer.files.items() if data is not files.get(path)}
        pins = {path: list(pin or ()) for path, pin in self.pins.asked.items()}
        asked = self.project.files
        return Outcome(report, changed, Entry(answers=asked.answers, opened=sorted(asked.opened), pins=pins))

    def _at(self, place: str, linted: Linted) -> list[Issue]:
        path, _, line = place.rpartition(":")
        path = absolute(self.workspace.base / path)
        return [issue for issue in linted.issues if issue.node.source.path == path and line in _lines(issue)]

    def _fix_one(self, fixer: Fixer, place: str) -> Fixer:
        path, chosen = absolute(self.workspace.base / place.rpartition(":")[0]), self._at(place, fixer.linted)
        if not chosen and path not in self.workspace.elsewhere and path in self.workspace.selected:
            raise UsageError(f"--at {place}: no finding is on that line")
        if (trial := fixer.only(chosen)) is fixer:
            self._add_guard(fixer, chosen)
        return trial

    def _add_guard(self, fixer: Fixer, issues: list[Issue]) -> None:
        """Adds the guard as the last resort, in one plan for all the issues that no fix at the cause has resolved."""
        plans = ((issue, self._guard_plan(issue, fixer.linted)) for issue in issues)
        wanted = {issue: plan for issue, plan in plans if isinstance(plan, Plan) and self._may_apply(plan)}
        shared = self._guarding(fixer.linted).for_issues(wanted) if wanted else None
        if isinstance(shared, Plan):
            is_safe = not any(plan.changes for plan in wanted.values())  # True if all are `stored-prefix`.
            fixer.add_guard(list(wanted), replace(shared, changes="") if is_safe else shared)

    def _guarding(self, linted: Linted) -> "Guarding":
        from prefixlint.check.guarding import Guarding  # Clean runs need none of the fixes.

        if not self._last_guarding or self._last_guarding.project is not linted.project:
            self._last_guarding = Guarding(linted, self.workspace)
        return self._last_guarding

    def _lint(self, files: Mapping[str, bytes]) -> Linted:
        return self._lint_with(
            frozenset(file for file in files.items() if file[1] != self.workspace.files.get(file[0]))
        )

    def _lint_anew(self, changed: frozenset[tuple[str, bytes]]) -> Linted:
        project = self.project.edited(dict(changed)) if changed else self.project
        linted = lint(project, self.workspace.selected, self.settings, self.checks_syntax)
        issues = with_edits(linted.issues, self.released, linted.project) if self.released else linted.issues
        return replace(linted, issues=[issue for issue in issues if self._is_own(issue.node.source.path, linted)])

    def _is_own(self, path: str, linted: Linted) -> bool:
        is_test = path in self.workspace.walked and linted.project.is_test(path)
        return not is_test and path not in self.workspace.elsewhere

    def _is_known(self, issue: Issue, fingerprint: str) -> bool:
        return any(baseline.is_known(known, fingerprint, issue.problem.severity) for known in self.known)

    def _plan(self, issue: Issue, linted: Linted, refused: Refusals) -> Plan | Declined | None:
        from prefixlint.fixes.job import Setting  # Clean runs need none of the fixes.
        from prefixlint.fixes.planner import plan

        def at_the_cause() -> Plan | Declined | None:
            setting = Setting(self.settings.trim_strategy, self.settings.target_model, self.pins.ceiling)
            found = plan(issue, linted.project, linted.traced.conversations, setting, refused)
            return self._guarding(linted).added_to(found) if isinstance(found, Plan) and found.to_guard else found

        return self._planned(issue, linted, at_the_cause)

    def _guard_plan(self, issue: Issue, linted: Linted) -> Plan | Declined | None:
        is_stored = issue.rule == stored_prefix.RULE.name
        if not issue.problem.may_be_refused or (is_stored and not self._asks_for_guard(issue, linted)):
            return None
        found = self._planned(issue, linted, lambda: self._guarding(linted).for_issues([issue]))
        return replace(found, changes="") if is_stored and isinstance(found, Plan) else found

    def _planned(
        self, issue: Issue, linted: Linted, plan: Callable[[], Plan | Declined | None]
    ) -> Plan | Declined | None:
        """Calls `plan` unless the finding is known. An internal error or an unwritable file declines the fix."""
        if self.known and self._is_known(issue, fingerprints(linted.issues, self.workspace.top)[issue]):
            return None
        try:
            found = plan()
        except UnreadablePart as error:
            self.errors[error.path] = f"a fix was left out, because of a {error.cause}"
            return Declined(f"{self.workspace.shown(error.path)} cannot be parsed")
        except Exception as error:
            self.errors[issue.node.source.path] = f"a fix was left out after an {faults.internal(error)}"
            return Declined(faults.internal(error))
        for path in sorted({splice.source.path for splice in found.splices}) if isinstance(found, Plan) else ():
            if self.options.write and (why := writing.obstacle(path, self.workspace)):
                return Declined(f"{self.workspace.shown(path)} was left alone, because {why}")
        return found

    def _asks_for_guard(self, issue: Issue, linted: Linted) -> bool:
        """Whether the user chose this rule or finding. Every stored history has the note, so its fix is opt-in."""
        if not self.options.at:
            return issue.rule in (*(self.settings.select or ()), *self.settings.extend_select)
        here = self._at(self.options.at, linted)
        return issue in here and all(other.rule == issue.rule for other in here)

    def _may_apply(self, plan: Plan) -> bool:
        return not plan.changes or self.options.unsafe

    def _wanted(self, issue: Issue, linted: Linted, refused: Refusals) -> Plan | Declined | None:
        found = self._plan(issue, linted, refused)
        return None if isinstance(found, Plan) and not self._may_apply(found) else found

    def _offers(self, fixer: Fixer) -> dict[Issue, Plan | Declined | None]:
        """The fix to offer for each issue. A trial in memory checks that `--fix --unsafe-fixes` would apply it."""
        trial = replace(fixer, files=dict(fixer.files), planner=self._plan, fixed=[])
        trial.run()
        ended = {key(issue) for issue, _ in trial.fixed}
        left = {key(issue): issue for issue in trial.linted.issues}
        offers = {}
        for issue in fixer.linted.issues:
            refused = trial.refused[key(issue)]
            offers[issue] = self._plan(issue, fixer.linted, refused)
            if isinstance(offers[issue], Plan) and key(issue) not in ended:
                later = self._plan(left[key(issue)], trial.linted, refused) if key(issue) in left else None
                offers[issue] = later if isinstance(later, Declined) else Declined("another fix changes this code")
            elif not isinstance(offers[issue], Plan) and key(issue) in ended and not issue.problem.texts:
                offers[issue] = replace(fixer, planner=self._plan).together(issue) or offers[issue]
        return {issue: self._last_offer(issue, fixer.linted, offer) for issue, offer in offers.items()}

    def _last_offer(self, issue: Issue, linted: Linted, offer: Plan | Declined | None) -> Plan | Declined | None:
        """Falls back to the guard. If that is offered or in place, the reason for declining the fix is left out."""
        if isinstance(offer, Plan):
            return offer
        guard = self._guard_plan(issue, linted)
        if isinstance(guard, Declined) and offer and str(guard) not in str(offer):
            return Declined(f"{offer}; and {guard}")
        return guard or (None if issue.problem.is_guarded else offer)

    def _describe(self, fixer: Fixer, original: list[Issue]) -> Report:
        workspace, linted, plans = self.workspace, fixer.linted, self._offers(fixer)
        names = fingerprints(linted.issues, workspace.top)
        new = [issue for issue in linted.issues if not self._is_known(issue, names[issue])]
        fixed = list(_as_first_found(fixer.fixed, original))
        old_names = fingerprints([issue for issue, _ in fixed], workspace.top)
        errors = {**self.errors, **linted.errors}
        return Report(
            findings=tuple(describe(issue, plans[issue], names[issue], workspace) for issue in new),
            errors=tuple(FileError(workspace.shown(path), errors[path]) for path in sorted(errors)),
            parsed=len(linted.project.trees),
            conversations=linted.conversations,
            fixed=tuple(describe(issue, plan, old_names[issue], workspace) for issue, plan in fixed),
            requests=tuple(
                request_site(site, workspace)
                for site in linted.traced.sites
                if site.node.source.path in workspace.selected
            ),
            known=len(linted.issues) - len(new),
        )


def _as_first_found(fixed: list[tuple[Issue, Plan]], original: list[Issue]) -> Iterator[tuple[Issue, Plan]]:
    """The fixed issues at their places in the user's files. A later pass finds them on lines that fixes have moved."""
    unmatched = {issue: key(issue) for issue in original}
    for issue, plan in fixed:
        wanted = key(issue)
        first = next((other for other, found in unmatched.items() if found == wanted), issue)
        unmatched.pop(first, None)
        yield first, plan


def _lines(issue: Issue) -> list[str]:
    first, last = (issue.node.source.position(at)[0] for at in (issue.node.start, issue.node.end))
    return [str(number) for number in range(first, last + 1)]
