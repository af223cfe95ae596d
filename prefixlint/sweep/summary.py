"""Counts across the repositories of a sweep."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from prefixlint.report.markdown import escape
from prefixlint.report.text import count
from prefixlint.sweep import states
from prefixlint.sweep.job import RESULT_VERSION, Result

Json = dict[str, Any]
COUNTS = {
    "errors": "Errors",
    "warnings": "Warnings",
    "patched": "In a patch",
    "fixable": "Can be fixed",
    "left": "By hand",
    "notes": "Notes",
}
"""The column titles. `errors` and `warnings` together equal the sum of `patched`, `fixable` and `left`."""
TO_FIX = "prefixlint sweep --fix --unsafe-fixes"
WORST = 5


def fate(finding: Json) -> str:
    """One of `patched`, `fixable` and `left`, or an empty string for a note."""
    if finding["severity"] == "note":
        return ""
    return "patched" if finding["fixed"] else "fixable" if finding["fix"] else "left"


def _counts(findings: Sequence[Json]) -> dict[str, int]:
    tally = {
        f"{level}s": sum(finding["severity"] == level for finding in findings) for level in ("error", "warning", "note")
    }
    fixed = [finding["severity"] for finding in findings if finding["fixed"]]
    fates = {name: sum(fate(finding) == name for finding in findings) for name in ("patched", "fixable", "left")}
    fixable = sum(fate(finding) == "fixable" and finding["severity"] == "error" for finding in findings)
    return {**tally, **fates, "fixed": len(fixed), "errors_fixed": fixed.count("error"), "errors_fixable": fixable}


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
        "omitted": result.get("omitted", []),
        "unsafe": any(
            finding["fixed"] and (finding["fix"] or {}).get("safety") != "safe" for finding in result["findings"]
        ),
        "requests": sites,
        "followed": followed,
        **_counts(result["findings"]),
    }


def summarize(results: Mapping[str, Result]) -> Json:
    findings = [finding for result in results.values() for finding in result["findings"]]
    names = states.short_names(result["repository"] for result in results.values())
    repositories = [_row(file, names[result["repository"]], result) for file, result in results.items()]
    rules = [
        {"rule": rule, **_counts([finding for finding in findings if finding["rule"] == rule])}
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


def _is_unknown(row: Json) -> bool:
    """Whether the repository has no known error, but may have one where the sweep did not look."""
    return row["state"] != states.BREAKS and bool(remarks(row))


def headline(overview: Json) -> str:
    total, breaking = overview["totals"]["repositories"], overview["states"][states.BREAKS]
    of_all = f"of {total} {'repository' if total == 1 else 'repositories'}"
    unknown = list(filter(_is_unknown, overview["repositories"]))
    unchecked = "could not be checked" + " in full" * any(row["state"] != states.FAILED for row in unknown)
    if unknown and not breaking:
        return f"Unknown: {len(unknown)} {of_all} {unchecked}"
    return f"{breaking} {of_all} will break" + f", and {len(unknown)} {unchecked}" * bool(unknown)


def judged(overview: Json) -> str:
    """A sentence that says which models the sweep judged for, and on which dates."""
    models = " or ".join(name or "the models that the code names" for name in overview["models"])
    dates = " to ".join(dict.fromkeys([*overview["dates"][:1], *overview["dates"][-1:]]))
    return f"Judged for {models}, on {dates}." if dates else ""


def patched(overview: Json) -> str:
    totals = overview["totals"]
    if not (serious := totals["errors"] + totals["warnings"]):
        is_known = all(row["state"] in (states.CLEAN, states.NO_CLAUDE) for row in overview["repositories"])
        return "There is nothing to fix." if is_known else "Not all was checked, so there may be edits to fix."
    unsafe = " (with unsafe fixes)" * any(row["unsafe"] for row in overview["repositories"])
    fates = {
        f"{'has' if totals['patched'] == 1 else 'have'} a patch{unsafe}": totals["patched"],
        f"can be fixed by `{TO_FIX}`": totals["fixable"],
        "left to change by hand": totals["left"],
    }
    said = ", ".join(f"{number} {fate}" for fate, number in fates.items() if number)
    return f"Of {serious} {'error or warning' if serious == 1 else 'errors and warnings'}: {said}."


def worst(overview: Json, most: int = WORST) -> list[Json]:
    return [row for row in overview["repositories"][:most] if row["errors"]]


def remarks(row: Json) -> str:
    """The details beside a repository's state: why it failed, or what was not checked."""
    if row["failure"]:
        return states.cause(row["failure"])
    parts = [f"{row['followed']} of {count(row['requests'], 'request')} followed"] * (row["followed"] < row["requests"])
    parts += [f"{count(row['unreadable'], 'file')} not analyzed"] * bool(row["unreadable"])
    return "; ".join(parts + [f"not looked at: {'; '.join(row['omitted'])}"] * bool(row["omitted"]))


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
