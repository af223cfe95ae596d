"""GitHub Actions annotations."""

from prefixlint.findings import Finding, Report
from prefixlint.report import places, text

LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
ESCAPES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
IN_MESSAGE = str.maketrans(ESCAPES)
IN_PROPERTY = str.maketrans({**ESCAPES, ":": "%3A", ",": "%2C"})


def render(report: Report) -> str:
    # GitHub shows only ten annotations of each level, so findings go before unreadable files.
    lines = [_annotation(finding) for finding in report.findings]
    lines += [_command("error", error.message, file=error.path, title="prefixlint") for error in report.errors]
    return "".join(line + "\n" for line in [*lines, text.summary(report)])


def _annotation(finding: Finding) -> str:
    line, column, end_line, end_column = places.span(finding)
    columns = {"col": column, "endColumn": end_column} if line == end_line else {}
    where = {
        "file": finding.path,
        "line": line,
        "endLine": end_line,
        **columns,
        "title": f"prefixlint ({finding.rule})",
    }
    return _command(LEVELS[finding.severity], places.full_message(finding), **where)


def _command(level: str, message: str, **properties: object) -> str:
    listed = ",".join(f"{key}={str(value).translate(IN_PROPERTY)}" for key, value in properties.items())
    return f"::{level} {listed}::{message.translate(IN_MESSAGE)}"
