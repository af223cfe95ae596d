"""One line for each finding, which editors and `grep` can read."""

from prefixlint.findings import Report
from prefixlint.report.text import place, printable


def render(report: Report) -> str:
    lines = (
        f"{place(finding)}:{finding.column}: {finding.severity}[{finding.rule}] {finding.message}"
        for finding in report.findings
    )
    return "".join(printable(line) + "\n" for line in lines)
