"""The on-disk cache. Each program's entry has its last report and the questions asked about its files.

An answer about a file is valid while that file has the same bytes. A report is valid while every answer that it
depends on is unchanged, and opening a file counts as asking for all of its bytes.
"""

import contextlib
import hashlib
import json
import os
import sys
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import prefixlint
from prefixlint import analyzer, checks
from prefixlint.analyzer.frontend.source.contents import Answers, Contents

MAX_BYTES = 200_000_000


@dataclass
class Entry:
    digests: dict[str, str] = field(default_factory=dict)
    answers: Answers = field(default_factory=Answers)
    opened: list[str] = field(default_factory=list)
    conditions: str = ""
    """A digest of the report's inputs other than the files: the settings, the selection and the known findings."""
    pins: dict[str, list[int]] = field(default_factory=dict)
    """The newest `anthropic` release that each file's project allowed."""
    report: dict[str, Any] | None = None

    def changed(self, digests: Mapping[str, str]) -> set[str]:
        return {path for path, digest in digests.items() if self.digests.get(path) != digest}

    def holds_for(self, files: Mapping[str, bytes], digests: Mapping[str, str]) -> bool:
        changed = self.changed(digests)
        if digests.keys() != self.digests.keys() or not changed.isdisjoint(self.opened):
            return False
        return not changed or Contents(files, self.answers, changed).has_same_answers()


class Cache:
    """Entries are compressed JSON: zlib's checksum shows damage, and loading one runs nothing."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        import platformdirs  # Slow to import, and not every run uses the cache.

        home = os.environ.get("PREFIXLINT_CACHE_DIR") or platformdirs.user_cache_path("prefixlint")
        self.folder, self.max_bytes, self.grew = Path(home, "facts"), max_bytes, False

    def get(self, name: str) -> Entry:
        """The stored entry, or an empty one if it is missing or damaged."""
        try:
            fields = json.loads(zlib.decompress(self._path(name).read_bytes()))
        except (OSError, zlib.error):
            return Entry()
        return Entry(**{**fields, "answers": Answers(**fields["answers"])})

    def put(self, name: str, entry: Entry) -> None:
        """Stores an entry. A failed write is ignored, since it only makes a later run slower."""
        with contextlib.suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            staged = self.folder / os.urandom(8).hex()
            staged.write_bytes(zlib.compress(json.dumps(entry, default=vars).encode(), 1))
            staged.replace(self._path(name))
            self.grew = True

    def prune(self) -> None:
        """Drops the oldest entries past the size limit."""
        with contextlib.suppress(OSError):  # Another run may be pruning too.
            entries = [(entry.stat(), entry.path) for entry in os.scandir(self.folder)] if self.grew else []
            total = 0
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                total += status.st_size
                if total > self.max_bytes:
                    os.unlink(path)

    def _path(self, name: str) -> Path:
        return self.folder / digest_of(ascii([_build(), name]).encode())


def digest_of(data: bytes) -> str:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


@cache
def _build() -> str:
    """A digest that tells apart builds with the same version number, and Python versions, which parse differently."""
    folders = (package.__path__[0] for package in (analyzer, checks, prefixlint))
    paths = (f"{folder}/{name}" for top in folders for folder, _, names in os.walk(top) for name in names)
    times = [os.stat(path).st_mtime_ns for path in sorted(paths) if path.endswith((".py", ".toml"))]
    return digest_of(ascii([analyzer.VERSION, sys.version, times]).encode())
