"""The default format: the code with the edit underlined, where it is sent, and what to do."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator

import click

from prefixlint.findings import Finding, Related, Report, RequestSite

COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
MAX_LINES = 4
MAX_WIDTH = 160
MAX_LISTED = 10
Paint = Callable[[str, str], str]


def printable(text: str) -> str:
    """Escapes source text or a file name so that it cannot control the terminal, add a line, or command a CI runner."""
    text = text.replace("##[", "##\\[")  # GitHub's runner obeys this anywhere in a line.
    return "".join(char if char.isprintable() or char in "\u200c\u200d" else repr(char)[1:-1] for char in text)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" + "s" * (number != 1)


def place(where: Finding | Related | RequestSite) -> str:
    cell = f"cell {where.cell}:" if where.cell else ""
    return f"{where.path}:{cell}{where.line}"


def render(report: Report, colour: bool) -> str:
    ending = [*_offers(report), *run_lines(report), summary(report)]
    return findings(report, colour) + "".join(line + "\n" for line in ending)


def findings(report: Report, colour: bool) -> str:
    def paint(text: str, shade: str) -> str:
        return click.style(text, fg=shade, bold=True) if colour else text

    return "".join("".join(line + "\n" for line in _finding(finding, paint)) + "\n" for finding in report.findings)


def _finding(finding: Finding, paint: Paint) -> Iterator[str]:
    shade, margin = COLOURS[finding.severity], " " * len(str(finding.end_line))
    yield f"{paint(f'{finding.severity}[{finding.rule}]', shade)}: {printable(finding.message)}"
    yield f"{margin}{paint('-->', 'blue')} {printable(place(finding))}:{finding.column}"
    bar = paint("|", "blue")
    yield f"{margin} {bar}"
    lines = finding.code.split("\n")
    for at, line in enumerate(lines[:MAX_LINES]):
        start = finding.column - 1 if at == 0 else len(line) - len(line.lstrip())
        end = finding.end_column - 1 if at == len(lines) - 1 else len(line)
        shown, indent, length = _underlined(line, start, end)
        yield f"{paint(str(finding.line + at).rjust(len(margin)), 'blue')} {bar} {shown}"
        yield f"{margin} {bar} {' ' * indent}{paint('^' * length, shade)}"
    for label, note in _notes(finding):
        yield f"{margin} {paint('=', 'blue')} {label}: {printable(note)}"


def _underlined(line: str, start: int, end: int) -> tuple[str, int, int]:
    head, middle, tail = (printable(part.replace("\t", "    ")) for part in (line[:start], line[start:end], line[end:]))
    head = head if len(head) < MAX_WIDTH else "..." + head[-40:]
    middle, tail = (part if len(part) < MAX_WIDTH else part[:MAX_WIDTH] + "..." for part in (middle, tail))
    return head + middle + tail, _width(head), max(_width(middle), 1)


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def _notes(finding: Finding) -> Iterator[tuple[str, str]]:
    for line in finding.seen.splitlines():
        yield "seen", line
    for related in finding.related:
        yield related.message, place(related)
    yield "help", finding.advice
    if finding.fix:
        yield f"{finding.fix.safety} fix", f"{finding.fix.title}. {finding.fix.note}".strip()
    elif finding.declined:
        yield "no fix", finding.declined


def _offers(report: Report) -> Iterator[str]:
    offers = Counter(finding.fix.safety for finding in report.findings if finding.fix)
    flags = {"safe": "--fix", "unsafe": "--fix --unsafe-fixes"}
    if offers:
        yield "; ".join(f"{offers[kind]} fixable with {flag}" for kind, flag in flags.items() if offers[kind]) + "."


def new_file(path: str) -> str:
    return f"New file: {path}. Commit and ship it with the program."


def run_lines(report: Report) -> Iterator[str]:
    """The lines that compare what a run observed with the static findings."""
    if run := report.run:
        groups = {
            "Confirmed by the run": [
                f"{place(finding)} {finding.rule}"
                for finding in report.findings
                if finding.fingerprint in run.confirmed
            ],
            "Found by `check`, and not seen in the run": [
                f"{place(finding)} {finding.message}" for finding in run.unconfirmed
            ],
            "The guard dropped thinking": [f"{place(drop)} {drop.message}" for drop in run.dropped],
            "Request sites that the run never reached": [place(site) for site in run.unreached],
        }
        for title, items in groups.items():
            more = f", and {len(items) - MAX_LISTED} more" * (len(items) > MAX_LISTED)
            yield from [printable(f"{title}: {', '.join(items[:MAX_LISTED])}{more}.")] if items else []


def summary(report: Report) -> str:
    tally = Counter(finding.severity for finding in report.findings)
    parts = [count(tally[severity], severity) for severity in COLOURS if tally[severity]] or ["No findings"]
    if report.run:
        recorded = f"Recorded {count(report.run.requests, 'request')} in {count(report.conversations, 'conversation')}"
        return printable(
            f"{', '.join(parts)}. {recorded}."
            + "".join(f" Not a pass: {error.message}." for error in report.errors[:3])
        )
    parts += [f"{len(report.fixed)} fixed"] if report.fixed else []
    parts += [f"{report.known} already known"] if report.known else []
    parts += [f"{count(len(report.errors), 'file')} not analyzed"] if report.errors else []
    traced = f"Traced {count(report.conversations, 'conversation')} in {count(report.files, 'file')}"
    statuses = Counter(site.status for site in report.requests)
    counts = ", ".join(
        f"{statuses[status]} {status}" for status in ("followed", "one-shot", "unfollowed") if statuses[status]
    )
    ending = f". Requests: {counts}" if counts else "" if report.conversations else ": found no Claude requests"
    return f"{', '.join(parts)}. {traced}{ending}."
