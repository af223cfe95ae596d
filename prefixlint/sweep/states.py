"""Sums up a repository's result as one state, in plain words."""

import re
from collections import Counter
from collections.abc import Iterable

from prefixlint.sweep.job import Result
from prefixlint.sweep.sources import SCP

BREAKS, LOSES_CACHE, UNTRACED, FAILED = "will break", "loses its cache", "not fully traced", "failed"
PARTLY, CLEAN, NO_CLAUDE = "partly checked", "clean", "no Claude code"
MEANINGS = {
    BREAKS: "It has an error: the API can refuse a request.",
    LOSES_CACHE: "It has a warning and no error: it misses the cache or loses reasoning.",
    UNTRACED: "Unknown: nothing was found, but a request was not followed or a file was not analyzed.",
    FAILED: "Unknown: it could not be fetched, or the analysis crashed or timed out.",
    PARTLY: "Unknown: nothing was found, but some rules, files or findings were left out.",
    CLEAN: "Every request was followed, with at most notes.",
    NO_CLAUDE: "No request to Claude was found.",
}
STATES = tuple(MEANINGS)
"""The states, most urgent first."""
CAUSES = {
    r"Authentication|could not read (Username|Password)|Permission denied|\b40[13]\b": "git was refused access",
    r"resolve host|Failed to connect|Connection (refused|timed out)|Couldn't connect": "git could not reach the host",
    r"remote ref HEAD": "the repository has no commit",
    r"not found|not appear to be a git|does not exist": "git found no repository there",
    r"unable to read|bad object|missing blob|corrupt": "objects are missing from the repository",
}


def state(result: Result) -> str:
    severities = {finding["severity"] for finding in result["findings"]}
    if result["status"] != "done":
        return FAILED
    if severities & {"error", "warning"}:
        return BREAKS if "error" in severities else LOSES_CACHE
    followed, sites = coverage(result)
    # A stored result with no `requests` list shows an unfollowed history only by this note.
    if (
        followed < sites
        or result["errors"]
        or any(finding["rule"] == "history-unfollowed" for finding in result["findings"])
    ):
        return UNTRACED
    if result.get("omitted"):
        return PARTLY
    return CLEAN if sites or result["summary"]["conversations"] else NO_CLAUDE


def coverage(result: Result) -> tuple[int, int]:
    """How many request sites were followed or need no following, and how many there are."""
    sites = result.get("requests", ())
    return sum(site["status"] != "unfollowed" for site in sites), len(sites)


def cause(failure: str) -> str:
    return next(
        (words for sign, words in CAUSES.items() if re.search(sign, failure)), failure.strip().partition("\n")[0][:160]
    )


def short_names(repositories: Iterable[str]) -> dict[str, str]:
    """The shortest ending that tells each path or URL from the others. A URL keeps its owner too."""
    parts = {
        repository: re.split(r"[/\\:]+", re.sub(r"[/\\]?\.git$", "", repository.rstrip("/")))
        for repository in repositories
    }
    names: dict[str, str] = {}
    for size in range(1, max(map(len, parts.values()), default=0) + 1):
        ends = {
            repository: "/".join(own[-max(size, 1 + _is_hosted(repository)) :]) for repository, own in parts.items()
        }
        counts = Counter(ends.values())
        names = {repository: end for repository, end in ends.items() if counts[end] == 1} | names
    return {repository: names.get(repository, repository) for repository in parts}


def _is_hosted(repository: str) -> bool:
    return bool(SCP.match(repository)) and not repository.startswith("file:")
