"""Counts across the repositories of a sweep."""

from collections.abc import Mapping, Sequence
from typing import Any

from prefixlint.report.markdown import escape
from prefixlint.sweep.job import RESULT_VERSION, Result

Json = dict[str, Any]
COUNTS = {"errors": "Errors", "warnings": "Warnings", "notes": "Notes", "fixed": "Fixed", "left": "Left by hand"}


def _counts(findings: Sequence[Json]) -> dict[str, int]:
    fixed = sum(finding["fixed"] for finding in findings)
    tally = {f"{level}s": sum(one["severity"] == level for one in findings) for level in ("error", "warning", "note")}
    return {**tally, "fixed": fixed, "left": len(findings) - fixed}


def _worst_first(rows: list[Json], name: str) -> list[Json]:
    return sorted(rows, key=lambda row: (-row["errors"], -row["warnings"], -row["notes"], row[name]))


def summarize(results: Mapping[str, Result]) -> Json:
    findings = [finding for result in results.values() for finding in result["findings"]]
    repositories = [
        {
            **{key: result.get(key) for key in ("repository", "commit", "status", "failure", "patch")},
            "results": f"{name}.json",
            "unreadable": len(result["errors"]),
            **_counts(result["findings"]),
        }
        for name, result in results.items()
    ]
    names = {finding["rule"] for finding in findings}
    rules = [{"rule": name, **_counts([one for one in findings if one["rule"] == name])} for name in names]
    failed = sum(row["status"] != "done" for row in repositories)
    return {
        "version": RESULT_VERSION,
        "totals": {"repositories": len(results), "failed": failed, **_counts(findings)},
        "repositories": _worst_first(repositories, "repository"),
        "rules": _worst_first(rules, "rule"),
    }


def headline(overview: Json) -> str:
    words = "Repositories: {repositories} ({failed} failed). Errors: {errors}, warnings: {warnings}, notes: {notes}."
    return (words + " Fixed: {fixed}, left by hand: {left}.").format(**overview["totals"])


def status(row: Json) -> str:
    unreadable = f", files not analyzed: {row['unreadable']}" * bool(row["unreadable"])
    return f"{row['status']}: {row['failure']}" if row["failure"] else f"done{unreadable}"


def as_markdown(overview: Json) -> str:
    def table(first: list[str], rows: list[tuple[list[str], Json]]) -> str:
        lines = [[*first, *COUNTS.values()], ["---"] * len(first) + ["--:"] * len(COUNTS)]
        lines += [[*map(escape, cells), *(str(row[key]) for key in COUNTS)] for cells, row in rows]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    repositories = table(
        ["Repository", "Status"], [([row["repository"], status(row)], row) for row in overview["repositories"]]
    )
    rules = table(["Rule"], [([row["rule"]], row) for row in overview["rules"]])
    return f"# prefixlint sweep\n\n{headline(overview)}\n\n{repositories}\n{rules}"
