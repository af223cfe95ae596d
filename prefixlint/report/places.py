"""Positions and messages shared by the formats for code hosts."""

import re

from prefixlint.findings import Finding, Related
from prefixlint.report.text import place


def width(text: str, encoding: str) -> int:
    """The length of the text in code units: bytes for UTF-8, pairs of bytes for UTF-16."""
    return len(text.encode(encoding, "surrogatepass")) // (1 if encoding == "utf-8" else 2)


def line_of(where: Finding | Related) -> int:
    """The line to annotate. It is 1 in a notebook, which hosts show as JSON, where a cell's lines mean nothing."""
    return 1 if where.cell else where.line


def span(finding: Finding, encoding: str | None = None) -> tuple[int, int, int, int]:
    """Start line and column, end line and column; columns in the encoding's units, or else in code points."""
    if finding.cell:
        return 1, 1, 1, 2
    if encoding is None:
        return finding.line, finding.column, finding.end_line, finding.end_column
    lines = re.split(r"\r\n?|\n", finding.code)
    start, end = lines[0][: finding.column - 1], lines[-1][: finding.end_column - 1]
    return finding.line, width(start, encoding) + 1, finding.end_line, width(end, encoding) + 1


def full_message(finding: Finding) -> str:
    lines = [f"Cell {finding.cell}, line {finding.line}: " * bool(finding.cell) + finding.message + "."]
    lines += [f"{related.message.capitalize()}: {place(related)}" for related in finding.related]
    fixes = [f"{fix.safety.capitalize()} fix: {fix.title}. {fix.note}".strip() for fix in [finding.fix] if fix]
    return "\n".join([*lines, finding.advice, *fixes])
