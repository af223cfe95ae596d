"""Renders `report.html`: a single file, with no JavaScript, that embeds the patches. The templates escape all input."""

import base64
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from textwrap import dedent

from jinja2 import Environment, PackageLoader, StrictUndefined

from prefixlint.checks.rule import SENT_HERE, SEVERITIES
from prefixlint.report.markdown import edited_files
from prefixlint.report.text import count
from prefixlint.sweep import pull_request, states, summary
from prefixlint.sweep.job import Result
from prefixlint.sweep.summary import Json

BARS = 6
SHADES = {
    states.BREAKS: "error",
    states.LOSES_CACHE: "warning",
    states.UNTRACED: "unknown",
    states.FAILED: "unknown",
    states.PARTLY: "unknown",
    states.CLEAN: "good",
    states.NO_CLAUDE: "note",
}
HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))?")


def render(overview: Json, results: Mapping[str, Result], folder: Path) -> str:
    """The page's HTML. The patches to embed are read from `folder`."""

    def embedded(name: str) -> str:
        return "data:application/octet-stream;base64," + base64.b64encode((folder / name).read_bytes()).decode()

    loader = PackageLoader("prefixlint.sweep")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters.update(embedded=embedded, marked=marked, hunks=hunks, spans=spans, place=pull_request.place)
    pages.globals.update(summary=summary, count=count, by_hand=pull_request.by_hand, join=shlex.join)
    pages.globals.update(fix_command=fix_command)
    pages.globals.update(SHADES=SHADES, MEANINGS=states.MEANINGS, BARS=BARS, SENT_HERE=SENT_HERE)
    ordered = {
        name: {
            **result,
            "findings": sorted(result["findings"], key=lambda finding: -SEVERITIES.index(finding["severity"])),
        }
        for name, result in results.items()
    }
    return pages.get_template("report.html").render(overview=overview, results=ordered)


def fix_command(result: Result) -> str:
    """The command that fixes a checkout with the sweep's options, and so without a baseline."""
    given = {"target_model": [result.get("target_model")], **result.get("rule_options", {})}
    options = (f"--{key.replace('_', '-')}={value}" for key, values in given.items() for value in values if value)
    return shlex.join(["prefixlint", "check", "--fix", "--unsafe-fixes", "--no-baseline", *options])


def spans(message: str) -> list[str]:
    """Splits a message at its backticks into alternating prose and code."""
    parts = message.split("`")
    return parts if len(parts) % 2 else [message]


def marked(finding: Json) -> tuple[str, str, str]:
    """The finding's dedented code in three parts: before the faulty expression, the expression, and after it."""
    lines = finding["code"].split("\n")
    indent = len(lines[0]) - len(dedent(finding["code"]).split("\n")[0])
    code = "\n".join(line[indent:] for line in lines)
    start = max(finding["column"] - 1 - indent, 0)
    end = len(code) - max(len(lines[-1]) - finding["end_column"] + 1, 0)
    return code[:start], code[start:end], code[end:]


def hunks(finding: Json) -> tuple[list[str], list[str]]:
    """The lines of the fix's diff in two lists: the hunks at the finding itself, and the rest."""
    own: list[str] = []
    rest: list[str] = []
    for file in edited_files(finding["fix"]["diff"]):
        head, *parts = re.split(r"(?m)^(?=@@ )", file.partition("\n")[2])
        is_own_file = f"+++ b/{finding['path']}" in head.replace('"', "").splitlines()
        here = [hunk for hunk in parts if is_own_file and _covers(hunk, finding["line"])]
        for lines, chosen in ((own, here), (rest, [hunk for hunk in parts if hunk not in here])):
            lines += "".join([head, *chosen]).splitlines() if chosen else []
    return (own, rest) if own else (rest, [])


def _covers(hunk: str, line: int) -> bool:
    span = HUNK.match(hunk)
    return bool(span and int(span[1]) <= line < int(span[1]) + int(span[2] or 1))
