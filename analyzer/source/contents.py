"""A project's bytes, with a record of how they were used, so that a later run can tell if a change matters."""

import codecs
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

IN_WORD = re.compile(rb"[\w\x80-\xff]")
SPACED = bytes(byte if IN_WORD.match(bytes([byte])) else 32 for byte in range(256))
"""A table that leaves only the words."""


class Contents(Mapping[str, bytes]):
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._digests: dict[str, str] = {}
        self._matches: dict[bytes, list[str]] = {}
        self.opened: set[str] = set()
        self.searches: set[bytes] = set()
        """The patterns that every file was searched for."""

    def __getitem__(self, path: str) -> bytes:
        self.opened.add(path)
        return self._files[path]

    def __contains__(self, path: object) -> bool:
        return path in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def matching(self, pattern: bytes) -> list[str]:
        """Fast if the pattern starts with plain text."""
        return self._search(pattern, self._files)

    def naming(self, name: str, before: bytes = b"") -> list[str]:
        """The files that have this whole word, after a pattern if one is given."""
        word = name.encode()
        pattern = rb"%s%s(?!\w)" % (before, re.escape(word))
        if pattern not in self._matches:
            spaced = b" %s " % word
            self._search(pattern, [path for path, words in self._words.items() if spaced in words])
        return self._matches[pattern]

    def _search(self, pattern: bytes, paths: Iterable[str]) -> list[str]:
        if pattern not in self._matches:
            search = re.compile(pattern).search
            self._matches[pattern] = [path for path in paths if search(self._files[path])]
            self.searches.add(pattern)
            self.opened.update(self._matches[pattern])
        return self._matches[pattern]

    @cached_property
    def _words(self) -> dict[str, bytes]:
        """Each file's words, once each: a sixth of its size, and the call graph searches them hundreds of times."""
        return {path: _words(data, path) for path, data in self._files.items()}

    def digest(self, path: str) -> str:
        if path not in self._digests:
            data = self.get(path)
            self._digests[path] = "" if data is None else hashlib.sha1(data, usedforsecurity=False).hexdigest()
        return self._digests[path]

    def for_imports(self, path: str) -> bytes:
        """Not recorded: the project keeps the imports that it finds."""
        return self._files[path]


def _words(data: bytes, path: str) -> bytes:
    if path.endswith(".ipynb"):
        data = re.sub(rb"\\[nt]", b" ", data)
    return b" %s " % b" ".join(set(data.removeprefix(codecs.BOM_UTF8).translate(SPACED).split()))
