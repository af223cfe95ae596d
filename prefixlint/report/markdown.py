"""Markdown for a pull request comment or a job summary."""

import re

from prefixlint.checks.rule import SEVERITIES
from prefixlint.findings import Finding, Fix, Report
from prefixlint.report import text

MAX_BYTES = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""
MAX_FENCE = 4_000


def escape(plain: str) -> str:
    """Escapes inline text so that it cannot start markup, a mention or a table cell."""
    escaped = re.sub(r"[\\`*_\[\]|~#$!]", r"\\\g<0>", text.printable(plain))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "@&#8203;")


def prose(message: str) -> str:
    """Escapes a message but keeps its code spans. Backticks in quoted source can only shift what shows as code."""
    parts = text.printable(message).split("`")
    if len(parts) % 2 == 0 or "" in parts[1:-1]:
        return escape(message)
    return "".join(f"`{part}`" if at % 2 else escape(part) for at, part in enumerate(parts))


def fence(code: str, language: str) -> str:
    code = code if len(code) < MAX_FENCE else code[:MAX_FENCE] + "\n[cut short]"
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{ticks}{language}\n{code.rstrip()}\n{ticks}"


def edited_files(diff: str) -> list[str]:
    """Splits a diff by file. New files are left out, since the guard's copy would crowd out the rest."""
    return [file for file in re.split(r"(?m)^(?=diff --git )", diff) if file and "\nnew file mode " not in file]


def fenced_diff(fix: Fix) -> str:
    shown = fence("".join(edited_files(fix.diff)), "diff")
    added = (f"It also adds {escape(path)}, which `prefixlint guard` writes." for path in fix.creates)
    return "\n\n".join([shown, *added])


def render(report: Report) -> str:
    findings = sorted(report.findings, key=lambda finding: -SEVERITIES.index(finding.severity))
    sections = [
        *map(_finding, findings),
        *(f"Not analyzed: {escape(f'{error.path}: {error.message}')}" for error in report.errors),
    ]
    shown, size = [f"## prefixlint\n\n{text.summary(report)}"], 0
    for at, section in enumerate(sections):
        size += len(section.encode(errors="replace")) + 2
        if size > MAX_BYTES:
            shown.append(f"{len(sections) - at} more did not fit. Run `prefixlint check` to see them all.")
            break
        shown.append(section)
    return "\n\n".join(shown) + "\n"


def _finding(finding: Finding) -> str:
    parts = [
        f"### {finding.severity}: {finding.rule} in {escape(text.place(finding))}",
        prose(finding.message + "."),
        fence(finding.code, "python"),
        "\n".join(f"- {related.message}: {escape(text.place(related))}" for related in finding.related),
        finding.advice,
    ]
    if fix := finding.fix:
        note = prose(f"{fix.title}. {fix.note}".strip())
        parts += [f"<details><summary>{fix.safety} fix</summary>", note, fenced_diff(fix), "</details>"]
    elif finding.declined:
        parts.append(prose(f"No fix: {finding.declined}."))
    return "\n\n".join(filter(None, parts))
