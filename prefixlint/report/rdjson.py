"""reviewdog's diagnostic format. Columns count UTF-8 bytes."""

import json
from typing import Any

from prefixlint.findings import Finding, Report, TextEdit
from prefixlint.report import markdown, places

SEVERITIES = {"error": "ERROR", "warning": "WARNING", "note": "INFO"}


def render(report: Report) -> str:
    diagnostics = [_diagnostic(finding) for finding in report.findings]
    diagnostics += [
        {"message": error.message, "location": {"path": error.path}, "severity": "ERROR"} for error in report.errors
    ]
    return json.dumps({"source": {"name": "prefixlint"}, "diagnostics": diagnostics}, indent=2) + "\n"


def _diagnostic(finding: Finding) -> dict[str, Any]:
    # reviewdog posts the message as Markdown.
    message = "\n\n".join(markdown.prose(line) for line in places.full_message(finding).split("\n"))
    diagnostic: dict[str, Any] = {
        "location": {"path": finding.path, "range": _range(*places.span(finding, "utf-8"))},
        "severity": SEVERITIES[finding.severity],
        "code": {"value": finding.rule},
    }
    if fix := finding.fix:
        if suggestion := _suggestion(finding, fix.edits):
            diagnostic["suggestions"] = [suggestion]
        else:
            message += "\n\n" + markdown.fenced_diff(fix)
    return {"message": message, **diagnostic}


def _range(line: int, column: int, end_line: int, end_column: int) -> dict[str, Any]:
    return {"start": {"line": line, "column": column}, "end": {"line": end_line, "column": end_column}}


def _suggestion(finding: Finding, edits: tuple[TextEdit, ...]) -> dict[str, Any] | None:
    """The edits as one replacement of the finding's lines, or None if they do not fit: GitHub takes no other form."""
    is_here = (
        edit.path == finding.path and finding.line <= edit.line and edit.end_line <= finding.end_line for edit in edits
    )
    if finding.cell or not all(is_here):
        return None
    lines = finding.code.split("\n")

    def offset(line: int, column: int) -> int:
        return sum(len(text) + 1 for text in lines[: line - finding.line]) + column - 1

    text = finding.code
    for edit in sorted(edits, key=lambda edit: (edit.line, edit.column))[::-1]:
        text = text[: offset(edit.line, edit.column)] + edit.text + text[offset(edit.end_line, edit.end_column) :]
    return {"range": _range(finding.line, 1, finding.end_line, places.width(lines[-1], "utf-8") + 1), "text": text}
