"""Matches the breaks that a run recorded with the findings of the static analysis."""

import hashlib
import linecache
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from prefixlint.analyzer.frontend.source.files import project_root
from prefixlint.audit.auditor import Verdict
from prefixlint.check import monorepo
from prefixlint.check.job import Options
from prefixlint.check.settings import Settings
from prefixlint.check.workspace import relative
from prefixlint.checks import RULES, guarded
from prefixlint.checks.rule import SENT_HERE, SEVERITIES
from prefixlint.findings import FileError, Finding, Related, Report, RequestSite, RunSummary
from prefixlint.report.text import count
from prefixlint.runtime.attribution import has_changed
from prefixlint.runtime.recording import Frame, Recording, Stack

KINDS = (
    ("system-volatile", "system-reassigned", "unstable-order"),
    ("tools-changed", "unstable-order"),
    ("history-truncated", "history-compacted", "history-rewritten", "history-inserted", "ephemeral-message"),
    ("thinking-dropped", "history-rewritten"),
)
"""Groups of rules that match each other, since two requests show which part changed but not always how."""
MAX_CALL_LINES = 5
AMBIGUOUS = "another finding can make the same edit, and the requests do not show which did"
UNCLEARED = (
    "not in this run, which never made this edit and so cannot clear it; try --call-tool for a tool loop, and --provoke"
)


def analysis(recording: Recording, settings: Settings, base: Path) -> Report:
    """Runs the static analysis on the projects whose code sent requests."""
    files = {Path(frame.path) for stack in recording.stacks for frame in stack[:1]}
    roots = sorted({project_root(path) for path in files if path.is_file()})
    if not roots:
        return Report()
    parts = monorepo.split(roots, base, lambda _: replace(settings, baseline=None))
    return monorepo.run_parts(parts, Options())[0]


def joined(recording: Recording, static: Report, base: Path) -> Report:
    sites = _sites(recording.stacks, static.requests, base)
    cases: dict[Finding, list[tuple[Verdict, Finding]]] = defaultdict(list)
    confirmed: set[Finding] = set()
    for (rule, stack), verdicts in recording.breaks.items():
        sender, reaching = _at_sender(rule, stack, base), _reaching(sites[stack], stack, static.findings, base)
        for verdict in verdicts:
            possible, sure = _causes(verdict, reaching, base)
            confirmed.update(sure)
            for finding in possible or [sender]:
                cases[finding].append((verdict, sender))
    findings = [
        _seen(finding, own, is_sure=finding in confirmed or finding not in static.findings)
        for finding, own in cases.items()
    ]
    summary = RunSummary(
        requests=recording.requests,
        confirmed=tuple(finding.fingerprint for finding in static.findings if finding in confirmed),
        unconfirmed=tuple(
            Related(finding.path, finding.line, finding.rule, finding.cell)
            for finding in static.findings
            if finding not in cases and finding.severity != "note"
        ),
        unreached=tuple(site for site in static.requests if all(site not in own for own in sites.values())),
        dropped=tuple(_dropped(stack, cause, lost, base) for (stack, cause), lost in recording.dropped.items()),
    )
    problems = ((_at_sender("", stack, base), why) for stack, why in recording.problems)
    return replace(
        static,
        findings=_in_order(findings),
        errors=tuple(dict.fromkeys(FileError(at.path, f"line {at.line}: {why}") for at, why in problems)),
        conversations=recording.conversations,
        run=summary,
    )


def _dropped(stack: Stack, cause: str, lost: list[int], base: Path) -> Related:
    sender = _at_sender("", stack, base)
    return Related(
        sender.path,
        sender.line,
        f"from {sum(lost)} of the replies in {count(len(lost), 'request')}, as {cause} changed",
    )


def with_untriggered(report: Report, static: Report) -> Report:
    """Adds the static errors that the run did not trigger.

    An edit may need a threshold, a date or a tool call, so a run that never made it cannot clear it.
    """
    seen = {finding.fingerprint for finding in report.findings}
    errors = (finding for finding in static.findings if finding.severity == "error" and finding.fingerprint not in seen)
    return replace(
        report, findings=_in_order([*report.findings, *(replace(finding, seen=UNCLEARED) for finding in errors)])
    )


def _in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: (finding.path, finding.line, finding.rule)))


def _sites(stacks: Iterable[Stack], sites: Sequence[RequestSite], base: Path) -> dict[Stack, list[RequestSite]]:
    """The request sites that each stack may belong to.

    A stack can contain no site, since one function can build a request and return it for another to send.
    """
    known = {stack: _site(stack, sites, base) for stack in stacks}
    unclaimed = [site for site in sites if site not in known.values()]

    def guessed(stack: Stack) -> list[RequestSite]:
        paths = {relative(frame.path, base) for frame in stack}
        return [site for site in unclaimed if site.path in paths] or unclaimed * bool(stack)

    return {stack: [site] if site else guessed(stack) for stack, site in known.items()}


def _site(stack: Stack, sites: Iterable[RequestSite], base: Path) -> RequestSite | None:
    """The nearest request site at or above a frame's line, in its function."""
    for frame in stack:
        start, path = frame.function or frame.line - MAX_CALL_LINES, relative(frame.path, base)
        if near := [site for site in sites if site.path == path and start <= site.line <= frame.line]:
            return max(near, key=lambda site: site.line)
    return None


def _reaching(sites: list[RequestSite], stack: Stack, findings: Sequence[Finding], base: Path) -> list[Finding]:
    lines = {(relative(frame.path, base), frame.line) for frame in stack} | {(site.path, site.line) for site in sites}
    return [
        finding
        for finding in findings
        if any((at.path, at.line) in lines for at in finding.related if at.message == SENT_HERE)
    ]


def _causes(verdict: Verdict, reaching: list[Finding], base: Path) -> tuple[list[Finding], list[Finding]]:
    """The findings that may have caused this break, and those among them that certainly did."""
    rule = verdict.found.rule
    alike = {rule, *(other for kind in KINDS if rule in kind for other in kind)}
    changed = {found: has_changed(found, *verdict.found.prompts, base) for found in reaching if found.rule in alike}
    shown = [finding for finding, answer in changed.items() if answer]
    unknown = [finding for finding, answer in changed.items() if answer is None]
    possible = shown + ([finding for finding in unknown if finding.rule == rule] or unknown * (not shown))
    return possible, possible if len(possible) == 1 else shown


def _at_sender(rule: str, stack: Stack, base: Path) -> Finding:
    """A blank finding at the line that sent the request, or at `(no source)` if the stack has no user frame.

    That happens for a program in another language, or one that is installed as a library.
    """
    frame = stack[0] if stack else Frame(str(base / "(no source)"), 1, 0)
    code = linecache.getline(frame.path, frame.line).rstrip()
    path, column = relative(frame.path, base), len(code) - len(code.lstrip()) + 1
    name = hashlib.sha256(f"run {rule} {path} {code.strip()}".encode(errors="replace")).hexdigest()[:20]
    advice = RULES[rule].advice if rule else ""
    return Finding(rule, "", "", path, frame.line, column, frame.line, len(code) + 1, (), None, name, advice, code=code)


def _seen(finding: Finding, cases: list[tuple[Verdict, Finding]], is_sure: bool) -> Finding:
    """The finding with the run's evidence and severity: the run has seen whether thinking was replayed."""
    worst, _ = max(cases, key=lambda case: (SEVERITIES.index(case[0].severity), -case[0].sent.line))
    others = len({verdict.sent.line for verdict, _ in cases}) - 1
    which = f"request {worst.sent.line}" + f" and {others} more" * bool(others)
    senders = (Related(sender.path, sender.line, SENT_HERE) for _, sender in cases if sender != finding)
    stored = (related for related in finding.related if related.message != SENT_HERE)
    escaped_guard = worst.severity == "error" and finding.message.endswith(guarded.CONSEQUENCES)
    return replace(
        finding,
        severity=worst.severity,
        message=worst.message if escaped_guard else finding.message or worst.message,
        related=tuple(dict.fromkeys([*senders, *stored])),
        seen="\n".join(
            [
                f"{which}, at {worst.found.path}: {worst.found.what}",
                *worst.found.diff.splitlines(),
                *filter(None, [worst.cost, "" if is_sure else AMBIGUOUS]),
            ]
        ),
    )
