"""One repository's part of `report.html`."""

import shlex
from html import escape
from textwrap import dedent
from urllib.parse import quote

from prefixlint.checks.rule import SEVERITIES
from prefixlint.findings import SENT_HERE
from prefixlint.report.text import count
from prefixlint.sweep import states, summary
from prefixlint.sweep.job import Result
from prefixlint.sweep.pull_request import by_hand, place
from prefixlint.sweep.summary import Json

SHADES = {states.BREAKS: "error", states.LOSES_CACHE: "warning", states.CLEAN: "good", states.FAILED: "failed"}


def anchor(row: Json) -> str:
    return str(row["results"]).removesuffix(".json")


def badge(kind: str, text: str = "") -> str:
    shade = kind if kind in SEVERITIES else SHADES.get(kind, "note")
    return f'<span class="badge {shade}">{escape(text or kind)}</span>'


def repository(row: Json, result: Result) -> str:
    findings = sorted(result["findings"], key=lambda finding: -SEVERITIES.index(finding["severity"]))
    notes = [_finding(anchor(row), one) for one in findings if one["severity"] == "note"]
    commit = f" at <code>{escape(row['commit'][:12])}</code>" if row["commit"] else ""
    parts = [
        f"<h2>{escape(row['name'])} {badge(row['state'])}</h2>",
        f'<p class="aside">{escape(row["repository"])}{commit}. <a href="#repositories">All repositories</a></p>',
        f"<p>{escape(remarks[:1].upper() + remarks[1:])}.</p>" if (remarks := summary.remarks(row)) else "",
        _folded("The whole message", f"<pre>{escape(row['failure'])}</pre>")
        if row["failure"] not in (None, remarks)
        else "",
        *(f"<p>Not analyzed: {escape(one['path'])}: {escape(one['message'])}</p>" for one in result["errors"]),
        _patch(row),
        *(_finding(anchor(row), one) for one in findings if one["severity"] != "note"),
        _folded(count(len(notes), "note"), "".join(notes)) if notes else "",
    ]
    return f'<section id="{escape(anchor(row))}">{"".join(parts)}</section>'


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>{content}</details>"


def _patch(row: Json) -> str:
    if not row["patch"]:
        return ""
    text = f' Its <a href="{quote(row["pull_request"])}">pull request text</a> is ready.' if row["pull_request"] else ""
    return (
        f'<p><a href="{quote(row["patch"])}">The patch</a> fixes {count(row["fixed"], "finding")}.{text} '
        "Save the patch at the top of your checkout, and run:</p>"
        f'<pre class="command" tabindex="0">{escape(shlex.join(["git", "apply", row["patch"]]))}</pre>'
    )


def _prose(message: str) -> str:
    """Its backticks mark code."""
    parts = message.split("`")
    if len(parts) % 2 == 0:
        return escape(message)
    return "".join(f"<code>{escape(part)}</code>" if at % 2 else escape(part) for at, part in enumerate(parts))


def _finding(repository: str, finding: Json) -> str:
    name, fix = f"{repository}-{finding['fingerprint']}", finding["fix"]
    fate = "fixed by the patch" if finding["fixed"] else "left by hand" if summary.is_left(finding) else ""
    sent = ", ".join(f"<code>{escape(place(one))}</code>" for one in finding["related"] if one["message"] == SENT_HERE)
    steps = "".join(
        f"<li><code>{escape(place(one))}</code> {_prose(one['message'])}" for one in finding.get("flow", ())
    )
    parts = [
        f"<h3>{badge(finding['severity'])} {escape(finding['rule'])} "
        f'<a href="#{quote(name)}">{escape(place(finding))}</a>'
        f" <small>{fate}</small></h3>",
        f'<p>{_prose(finding["message"])}.</p><pre tabindex="0">{escape(dedent(finding["code"]))}</pre>',
        f"<p>Sent at {sent}.</p>" if sent else "",
        _folded("How it gets there", f"<ol>{steps}</ol>") if steps else "",
    ]
    if fix:
        title = _prose(f"{fix['safety'].capitalize()} fix: {fix['title']}")
        parts.append(_folded(title, f'<p>{_prose(fix["note"])}</p><pre tabindex="0">{_diff(fix["diff"])}</pre>'))
    elif not finding["fixed"]:
        parts.append(f"<p><b>By hand:</b> {_prose(by_hand(finding))}</p>")
    return f'<article id="{escape(name)}">{"".join(parts)}</article>\n'


def _diff(diff: str) -> str:
    tags = {"+": "ins", "-": "del"}
    lines = ((tags.get(line[:1], "span"), escape(line)) for line in diff.splitlines() if not line.startswith("diff "))
    return "\n".join(f"<{tag}>{line}</{tag}>" for tag, line in lines)
