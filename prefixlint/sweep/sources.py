"""The repositories of a sweep, and their names in the results."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from prefixlint.check.settings import UsageError

HOST = r"(?:[\w-]+(?:\.[\w-]+)+|localhost|\[[\w:.]+\]|)(?::\d+)?"
URL = re.compile(
    rf"([A-Za-z][\w+.-]*://)(?:(?={HOST}/)|(\S*?)@(?={HOST}/)|(\S*[^/\s])@|)([^?#]*)([?#].*)?",
    re.S,
)
"""Captures the scheme, credentials, address and query.

A path may hold an `@`, and a pasted password a `/`, so the address starts at the first thing that is surely a host, or
else after the last `@`.
"""
SCP = re.compile(r"[^/\\:]{2,}:")
"""Matches an scp-style address by git's rule: a colon before any slash, except in a Windows drive."""


@dataclass(frozen=True)
class Source:
    location: str
    """The path or URL. It may hold credentials, so it goes to git and nowhere else."""

    def __repr__(self) -> str:
        return self.shown

    @property
    def is_remote(self) -> bool:
        return bool(URL.match(self.location) or (SCP.match(self.location) and not os.path.lexists(self.location)))

    @property
    def shown(self) -> str:
        url = URL.fullmatch(self.location)
        return url[1] + url[4] if url else self.location

    @property
    def credentials(self) -> str:
        url = URL.fullmatch(self.location)
        return url[2] or url[3] or "" if url else ""

    @property
    def name(self) -> str:
        """The stem of the result files: readable, and distinct for two repositories with the same name."""
        slug = re.sub(r"[^\w.-]+", "-", re.split(r"[/\\:]", self.shown.rstrip("/"))[-1].removesuffix(".git")).strip(
            ".-"
        )
        return f"{slug[:60] or 'repository'}-{hashlib.sha256(os.fsencode(self.shown)).hexdigest()[:8]}"

    def scrub(self, text: str) -> str:
        url = URL.fullmatch(self.location)
        secrets = re.split(r"[:@?#&]", f"{self.credentials}&{url[5] or ''}") if url else []
        text = text.replace(self.location, self.shown)
        for secret in sorted({*secrets, *map(unquote, secrets)} - {"", "git"}, key=len, reverse=True):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return text


def gather(given: Sequence[str], listed: Path | None) -> list[Source]:
    """The distinct repositories in `given` and the `listed` file. All paths are relative to the working directory."""
    try:
        lines = listed.read_text(encoding="utf-8-sig").splitlines() if listed else []
    except UnicodeError as error:
        raise UsageError(f"{listed} is not UTF-8 text; save it as UTF-8") from error
    entries = [re.sub(r"(^|\s)#.*", "", line).strip().strip("\"'") for line in lines]
    sources = [Source(entry) for entry in (*given, *entries) if entry]
    sources = [
        source if source.is_remote else Source(os.path.abspath(os.path.expanduser(source.location)))
        for source in sources
    ]
    if not sources:
        raise UsageError("name at least one repository, or give --from FILE")
    distinct: dict[str, Source] = {}
    for source in sources:
        if distinct.setdefault(source.shown, source) != source and "/" in source.credentials:
            raise UsageError(f"two URLs both read as {source.shown}; write an `@` in a path as %40")
    return list(distinct.values())
