"""A project's bytes, with a record of how they were used, so that a later run can tell if a change matters.

What was found in a file is also handed to the next run, which then searches only the files that differ.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar

from prefixlint.analyzer.frontend.source.searching import code_has, words_of

T = TypeVar("T")
WORTH_WORDS = 5
"""After searching all files for so many names, it pays to split them into words."""


def digest_of(data: bytes) -> str:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


class Digests:
    """Hashes a file once in a run, however often the project is analyzed."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[bytes, str]] = {}

    def of(self, path: str, data: bytes) -> str:
        if path not in self._last or self._last[path][0] is not data:
            self._last[path] = data, digest_of(data)
        return self._last[path][1]


class Contents(Mapping[str, bytes]):
    def __init__(self, files: Mapping[str, bytes], digests: Digests) -> None:
        self._files, self._digests = files, digests
        self._matches: dict[bytes, list[str]] = {}
        self._facts: dict[str, dict[str, Any]] = {}
        self._earlier: dict[str, list[str]] = {}
        self.changed: list[str] = []
        """Since the run that this one resumes."""
        self._words: dict[str, set[bytes]] = {}
        self._names_sought = 0
        self.opened: set[str] = set()
        self._needs: dict[bytes, bytes] = {}
        """Each pattern that all files were searched for, with a word that a match must have."""
        self._probes: dict[bytes, set[str]] = {}
        """Each pattern that was sought in the code of single files, with those files."""

    def __getitem__(self, path: str) -> bytes:
        self.opened.add(path)
        return self._files[path]

    def __contains__(self, path: object) -> bool:
        return path in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    @property
    def size(self) -> int:
        return sum(map(len, self._files.values()))

    def matching(self, pattern: bytes) -> list[str]:
        """In order. Fast if the pattern starts with plain text."""
        return self._search(pattern, b"", lambda: self._files)

    def naming(self, name: str, before: bytes = b"") -> list[str]:
        """The files that have this whole word, after a pattern if one is given."""
        word = name.encode()
        return self._search(rb"%s%s(?!\w)" % (before, re.escape(word)), word, lambda: self._with_word(word))

    def _search(self, pattern: bytes, word: bytes, candidates: Callable[[], Iterable[str]]) -> list[str]:
        if pattern not in self._matches:
            earlier = self._earlier.get(pattern.decode("latin-1"))
            paths = candidates() if earlier is None else self._having(word, self.changed)
            is_word = bool(word) and pattern.startswith(re.escape(word) + b"(?!")
            search = re.compile(pattern).search if paths and not is_word else None
            found = [path for path in paths if not search or search(self._files[path])]
            self._matches[pattern] = sorted([*(earlier or ()), *found])
            self._needs[pattern] = word
        return self._matches[pattern]

    def _with_word(self, word: bytes) -> list[str]:
        self._names_sought += 1
        if self._names_sought < WORTH_WORDS:
            return self._having(word, self._files)
        return self._by_word.get(word, [])

    def _having(self, word: bytes, paths: Iterable[str]) -> list[str]:
        files = self._files
        return [path for path in paths if not word or (word in files[path] and word in self._words_of(path))]

    def _words_of(self, path: str) -> set[bytes]:
        if path not in self._words:
            self._words[path] = words_of(self._files[path], path)
        return self._words[path]

    @cached_property
    def _by_word(self) -> dict[bytes, list[str]]:
        found = defaultdict(list)
        for path, data in self._files.items():
            for word in words_of(data, path):
                found[word].append(path)
        return found

    def has_in_code(self, path: str, pattern: bytes) -> bool:
        """Rather than in a comment or a docstring."""
        self._probes.setdefault(pattern, set()).add(path)
        return self.fact(f"code with {pattern!r}", path, lambda: code_has(self._files[path], pattern))

    def digest(self, path: str) -> str:
        self.opened.add(path)
        return self._digest(path)

    def digest_of_all(self, paths: Iterable[str]) -> str:
        """Not recorded."""
        return digest_of(ascii([(path, self._digest(path)) for path in sorted(paths)]).encode())

    def _digest(self, path: str) -> str:
        return self._digests.of(path, self._files[path]) if path in self._files else ""

    def for_imports(self, path: str) -> bytes:
        """Not recorded: the project keeps the imports that it finds."""
        return self._files[path]

    def fact(self, question: str, path: str, find: Callable[[], T]) -> T:
        """An answer, as JSON could hold it, that depends only on the question and the file's bytes."""
        answers = self._facts.setdefault(question, {})
        if path not in answers:
            answers[path] = find()
        answer: T = answers[path]
        return answer

    def knows(self, question: str, path: str) -> bool:
        return path in self._facts.get(question, ())

    def found(self, numbers: Mapping[str, int]) -> dict[str, Any]:
        """For `is_found_anew`, as JSON: the patterns that this run sought, and in which files it found them."""
        searches = [
            [pattern.decode("latin-1"), self._needs[pattern].decode("latin-1"), [numbers[path] for path in paths]]
            for pattern, paths in self._matches.items()
        ]
        probes = {
            pattern.decode("latin-1"): {numbers[path]: self.has_in_code(path, pattern) for path in paths}
            for pattern, paths in self._probes.items()
        }
        return {"searches": searches, "probes": probes}

    def index(self) -> dict[str, Any]:
        """For `resume`, as JSON."""
        matches = {pattern.decode("latin-1"): paths for pattern, paths in self._matches.items()}
        return {"digests": {path: self._digest(path) for path in self}, "matches": matches, "facts": self._facts}

    def resume(self, earlier: dict[str, Any]) -> None:
        same = {path for path, digest in earlier["digests"].items() if self._digest(path) == digest}
        self.changed = [path for path in self if path not in same]
        self._earlier = {key: [one for one in paths if one in same] for key, paths in earlier["matches"].items()}
        for question, answers in earlier["facts"].items():
            self._facts[question] = {path: answer for path, answer in answers.items() if path in same}

    def forget(self, question: str) -> None:
        self._facts.pop(question, None)
