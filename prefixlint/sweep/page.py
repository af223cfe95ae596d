"""`report.html`: one file, with no script. All text from a repository goes through `escape`."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from urllib.parse import quote

from prefixlint.checks.rule import SEVERITIES
from prefixlint.sweep.job import Result
from prefixlint.sweep.summary import COUNTS, Json, headline, status

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>prefixlint sweep</title>
<style>{style}</style>
<h1>prefixlint sweep</h1>
<p>{headline}</p>
<h2>Repositories</h2>
{repositories}
<h2>Rules</h2>
{rules}
{sections}
</html>
"""


def render(overview: Json, results: Mapping[str, Result]) -> str:
    rows = overview["repositories"]
    names = [row["results"].removesuffix(".json") for row in rows]
    links = [f'<a href="#{quote(name)}">{escape(row["repository"])}</a>' for name, row in zip(names, rows, strict=True)]
    return PAGE.format(
        style=Path(__file__).with_name("report.css").read_text(encoding="utf-8"),
        headline=escape(headline(overview)),
        repositories=_table(
            ["Repository", "Status"],
            [([link, escape(status(row))], row) for link, row in zip(links, rows, strict=True)],
        ),
        rules=_table(["Rule"], [([escape(row["rule"])], row) for row in overview["rules"]]),
        sections="\n".join(_section(name, results[name]) for name in names),
    )


def _table(first: list[str], rows: list[tuple[list[str], Json]]) -> str:
    head = "".join(f"<th>{name}</th>" for name in first) + "".join(
        f'<th class="n">{name}</th>' for name in COUNTS.values()
    )
    body = (
        "".join(f"<td>{cell}</td>" for cell in cells) + "".join(f'<td class="n">{row[key]}</td>' for key in COUNTS)
        for cells, row in rows
    )
    return f"<table><tr>{head}</tr>\n" + "".join(f"<tr>{row}</tr>\n" for row in body) + "</table>"


def _section(name: str, result: Result) -> str:
    facts = [f"Commit <code>{escape(result['commit'])}</code>."] if result["commit"] else [escape(result["failure"])]
    if result.get("patch"):
        facts.append(f'Patch: <a href="{quote(result["patch"])}">{escape(result["patch"])}</a>.')
    facts += ["No findings."] if result["commit"] and not result["findings"] else []
    facts += [f"<br>Not analyzed: {escape(error['path'])}: {escape(error['message'])}" for error in result["errors"]]
    findings = sorted(result["findings"], key=lambda finding: -SEVERITIES.index(finding["severity"]))
    title = f'<h2 id="{escape(name)}">{escape(result["repository"])}</h2>'
    return f"<section>{title}<p>{' '.join(facts)}</p>\n{''.join(map(_finding, findings))}</section>"


def _finding(finding: Json) -> str:
    level, fix = escape(finding["severity"]), finding["fix"]
    cell = f"cell {finding['cell']}:" if finding.get("cell") else ""
    parts = [
        f'<h3><span class="{level}">{level}</span> {escape(finding["rule"])}'
        f" <code>{escape(finding['path'])}:{cell}{finding['line']}</code>"
        f" <small>{'fixed by the patch' if finding['fixed'] else 'left by hand'}</small></h3>",
        f"<p>{escape(finding['message'])}</p><pre>{escape(finding['code'])}</pre>",
    ]
    if fix:
        title = escape(f"{fix['safety'].capitalize()} fix: {fix['title']}. {fix['note']}")
        parts.append(f"<details><summary>{title}</summary><pre>{_diff(fix['diff'])}</pre></details>")
    else:
        why = f" No fix: {finding['declined']}." if finding["declined"] and not finding["fixed"] else ""
        parts.append(f"<p>{escape(finding['advice'] + why)}</p>")
    return f"<article>{''.join(parts)}</article>\n"


def _diff(diff: str) -> str:
    tags = {"+": "ins", "-": "del"}
    lines = ((tags.get(line[:1], "span"), escape(line)) for line in diff.splitlines() if not line.startswith("diff "))
    return "\n".join(f"<{tag}>{line}</{tag}>" for tag, line in lines)
