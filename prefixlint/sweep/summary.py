"""Counts across the repositories of a sweep."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from prefixlint.report.markdown import escape
from prefixlint.report.text import count
from prefixlint.sweep import states
from prefixlint.sweep.job import RESULT_VERSION, Result

Json = dict[str, Any]
COUNTS = {"errors": "Errors", "warnings": "Warnings", "notes": "Notes", "fixed": "Fixed", "left": "Left by hand"}
WORST = 5


def is_left(finding: Json) -> bool:
    return not finding["fixed"] and finding["severity"] != "note"


def _counts(findings: Sequence[Json]) -> dict[str, int]:
    tally = {f"{level}s": sum(one["severity"] == level for one in findings) for level in ("error", "warning", "note")}
    fixed = [one["severity"] for one in findings if one["fixed"]]
    return {**tally, "fixed": len(fixed), "errors_fixed": fixed.count("error"), "left": sum(map(is_left, findings))}


def _worst_first(rows: list[Json], name: str) -> list[Json]:
    def rank(row: Json) -> tuple[object, ...]:
        urgency = states.STATES.index(row.get("state", states.CLEAN))
        return -row["errors"], -row["warnings"], urgency, -row["notes"], row[name]

    return sorted(rows, key=rank)


def _row(file: str, name: str, result: Result) -> Json:
    followed, sites = states.coverage(result)
    return {
        **{key: result.get(key) for key in ("repository", "commit", "status", "failure", "patch", "pull_request")},
        "name": name,
        "state": states.state(result),
        "results": f"{file}.json",
        "unreadable": len(result["errors"]),
        "requests": sites,
        "followed": followed,
        **_counts(result["findings"]),
    }


def summarize(results: Mapping[str, Result]) -> Json:
    findings = [finding for result in results.values() for finding in result["findings"]]
    names = states.short_names(result["repository"] for result in results.values())
    repositories = [_row(file, names[result["repository"]], result) for file, result in results.items()]
    rules = [
        {"rule": rule, **_counts([one for one in findings if one["rule"] == rule])}
        for rule in {finding["rule"] for finding in findings}
    ]
    tally = Counter(row["state"] for row in repositories)
    done = [result for result in results.values() if "date" in result]
    return {
        "version": RESULT_VERSION,
        "models": sorted({result["target_model"] or "" for result in done}),
        "dates": sorted({result["date"] for result in done}),
        "totals": {"repositories": len(results), "failed": tally[states.FAILED], **_counts(findings)},
        "states": {state: tally[state] for state in states.STATES},
        "repositories": _worst_first(repositories, "repository"),
        "rules": _worst_first(rules, "rule"),
    }


def headline(overview: Json) -> str:
    total = overview["totals"]["repositories"]
    return f"{overview['states'][states.BREAKS]} of {total} {'repository' if total == 1 else 'repositories'} will break"


def judged(overview: Json) -> str:
    """Which model, and when."""
    models = " or ".join(name or "the models that the code names" for name in overview["models"])
    dates = " to ".join(dict.fromkeys([*overview["dates"][:1], *overview["dates"][-1:]]))
    return f"Judged for {models}, on {dates}." if dates else ""


def patched(overview: Json) -> str:
    totals = overview["totals"]
    if not totals["errors"] and not totals["warnings"]:
        return "There is nothing to fix."
    left = f"{count(totals['left'], 'finding')} left to change by hand."
    if not any(row["patch"] for row in overview["repositories"]):
        return f"No patch was written: {left}"
    return f"The patches fix {totals['errors_fixed']} of {count(totals['errors'], 'error')}, with {left}"


def worst(overview: Json, most: int = WORST) -> list[Json]:
    return [row for row in overview["repositories"][:most] if row["errors"]]


def remarks(row: Json) -> str:
    """What the state alone does not say."""
    if row["failure"]:
        return states.cause(row["failure"])
    parts = [f"{row['followed']} of {count(row['requests'], 'request')} followed"] * (row["followed"] < row["requests"])
    return ", ".join(parts + [f"{count(row['unreadable'], 'file')} not analyzed"] * bool(row["unreadable"]))


def as_markdown(overview: Json) -> str:
    def table(first: list[str], rows: list[tuple[list[str], Json]]) -> str:
        lines = [[*first, *COUNTS.values()], ["---"] * len(first) + ["--:"] * len(COUNTS)]
        lines += [[*map(escape, cells), *(str(row[key]) for key in COUNTS)] for cells, row in rows]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    ranked = ", ".join(f"{row['name']} ({count(row['errors'], 'error')})" for row in worst(overview))
    tally = ", ".join(f"{number} {state}" for state, number in overview["states"].items() if number)
    facts = [judged(overview), f"Worst: {ranked}." if ranked else "", patched(overview), f"By state: {tally}."]
    rows = [
        ([row["name"], "; ".join(filter(None, [row["state"], remarks(row)]))], row) for row in overview["repositories"]
    ]
    return "\n".join(
        [
            f"# {headline(overview)}\n",
            "".join(f"- {escape(fact)}\n" for fact in facts if fact),
            table(["Repository", "State"], rows),
            table(["Rule"], [([row["rule"]], row) for row in overview["rules"]]),
        ]
    )
