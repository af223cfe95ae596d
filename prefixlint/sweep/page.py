"""`report.html`: one file, with no script. All text from a repository goes through `escape`."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from urllib.parse import quote

from prefixlint.sweep import sections, summary
from prefixlint.sweep.job import Result
from prefixlint.sweep.summary import COUNTS, Json

BARS = 6
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{headline} - prefixlint sweep</title>
<style>{style}</style>
<header>
<h1>{headline}</h1>
<p>{judged} {patched}</p>
<ul class="states">{states}</ul>
{charts}
</header>
<main>
<h2 id="repositories">Repositories</h2>
{repositories}
<h2>Rules</h2>
{rules}
{sections}
</main>
</html>
"""


def render(overview: Json, results: Mapping[str, Result]) -> str:
    rows = overview["repositories"]
    states = (
        f"<li>{sections.badge(state, f'{number} {state}')}" for state, number in overview["states"].items() if number
    )
    described = (f"{sections.badge(row['state'])} <small>{escape(summary.remarks(row))}</small>" for row in rows)
    return PAGE.format(
        style=Path(__file__).with_name("report.css").read_text(encoding="utf-8"),
        headline=escape(summary.headline(overview)),
        judged=escape(summary.judged(overview)),
        patched=escape(summary.patched(overview)),
        states="".join(states),
        charts=_charts(overview),
        repositories=_table(
            ["Repository", "State"], [([_link(row), text], row) for row, text in zip(rows, described, strict=True)]
        ),
        rules=_table(["Rule"], [([escape(row["rule"])], row) for row in overview["rules"]]),
        sections="\n".join(sections.repository(row, results[sections.anchor(row)]) for row in rows),
    )


def _link(row: Json) -> str:
    return f'<a href="#{quote(sections.anchor(row))}">{escape(row["name"])}</a>'


def _charts(overview: Json) -> str:
    if not overview["totals"]["errors"]:
        return ""
    repositories = _bars("Errors by repository", [(_link(row), row) for row in summary.worst(overview, BARS)])
    rules = _bars("Errors by rule", [(escape(row["rule"]), row) for row in overview["rules"][:BARS] if row["errors"]])
    key = '<p class="key"><i class="fixed"></i> fixed by a patch <i class="left"></i> left by hand</p>'
    return f'<div class="charts">{repositories}{rules}</div>{key}'


def _bars(title: str, rows: list[tuple[str, Json]]) -> str:
    def bar(row: Json) -> str:
        shares = {"fixed": row["errors_fixed"], "left": row["errors"] - row["errors_fixed"]}
        parts = (
            f'<i class="{kind}" style="width:{85 * n / rows[0][1]["errors"]:.1f}%"></i>' for kind, n in shares.items()
        )
        return f'<dd title="{shares["fixed"]} fixed, {shares["left"]} left">{"".join(parts)}<b>{row["errors"]}</b></dd>'

    bars = "".join(f"<dt>{name}</dt>{bar(row)}" for name, row in rows)
    return f"<figure><figcaption>{title}</figcaption><dl>{bars}</dl></figure>"


def _table(first: list[str], rows: list[tuple[list[str], Json]]) -> str:
    head = "".join(f"<th>{name}</th>" for name in first)
    head += "".join(f'<th class="n of-{key}">{name}</th>' for key, name in COUNTS.items())
    body = (
        "".join(f"<td>{cell}</td>" for cell in cells)
        + "".join(f'<td class="n of-{key}">{row[key] or ""}</td>' for key in COUNTS)
        for cells, row in rows
    )
    return f"<table><thead><tr>{head}</tr></thead>\n" + "".join(f"<tr>{row}</tr>\n" for row in body) + "</table>"
