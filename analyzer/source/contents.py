"""A project's bytes, with a record of how they were used, so that a later run can tell if a change matters."""

import hashlib
import re
from collections.abc import Iterator, Mapping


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
        if pattern not in self._matches:
            search = re.compile(pattern).search
            self._matches[pattern] = [path for path, data in self._files.items() if search(data)]
            self.searches.add(pattern)
            self.opened.update(self._matches[pattern])
        return self._matches[pattern]

    def digest(self, path: str) -> str:
        if path not in self._digests:
            data = self.get(path)
            self._digests[path] = "" if data is None else hashlib.sha1(data, usedforsecurity=False).hexdigest()
        return self._digests[path]

    def for_imports(self, path: str) -> bytes:
        """Not recorded: the project keeps the imports that it finds."""
        return self._files[path]
