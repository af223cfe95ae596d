"""A project's bytes, with a record of every question that was asked about them.

There are two kinds of question: a search of all files for a pattern, and a fact about one file. Any other use of a
file's bytes counts as opening it. An answer depends on nothing but the bytes of its file, so after a change only the
changed files are asked again.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from prefixlint.analyzer.frontend.source.searching import code_has, imported_names, searcher, words_of

WORTH_WORDS = 5
"""Once this many names have been searched for in all files, it is faster to build an index of their words."""
IMPORTS = ""
"""The question that asks for a file's imports. Any other question is a pattern to look for in the file's code."""


@dataclass
class Answers:
    """The recorded questions and their answers, in a form that JSON can hold. Patterns are decoded as Latin-1."""

    searches: dict[str, list[str]] = field(default_factory=dict)
    words: dict[str, str] = field(default_factory=dict)
    """For each search, a word that a match must have."""
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The answers about single files, by question and then by path."""


class Contents(Mapping[str, bytes]):
    def __init__(
        self, files: Mapping[str, bytes], earlier: Answers | None = None, changed: Collection[str] = ()
    ) -> None:
        """`earlier` has the answers of a previous run, which are reused for every file that is not in `changed`."""
        self._files, self._earlier, self._changed = files, earlier or Answers(), changed
        self._original: Contents | None = None
        self._names_sought = 0
        self.answers = Answers()
        self.opened: set[str] = set()

    def edited(self, changed: Mapping[str, bytes]) -> "Contents":
        """A copy with a fix applied. It passes questions about unchanged files to this object, which records them."""
        after = Contents({**self._files, **changed}, changed=changed)
        after._original, after.opened = self, self.opened
        return after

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
        """The sorted paths of the files that match a pattern. The search is fast if it starts with plain text."""
        return self._search(pattern.decode("latin-1"), "")

    def naming(self, name: str, before: bytes = b"") -> list[str]:
        """The files that contain `name` as a whole word, directly after the pattern `before` if one is given."""
        word = name.encode().decode("latin-1")
        return self._search(rf"{before.decode()}{re.escape(word)}(?!\w)" if before else f"(?#{word})", word)

    def has_in_code(self, path: str, pattern: bytes) -> bool:
        """Whether a file has a pattern outside its comments and docstrings."""
        return bool(self._fact(pattern.decode("latin-1"), path))

    def imported_names(self, path: str) -> list[str]:
        names: list[str] = self._fact(IMPORTS, path)
        return names

    def known_imports(self, paths: Iterable[str]) -> dict[str, list[str]]:
        known = self.answers.facts.get(IMPORTS, {})
        return {path: known[path] for path in paths if path in known}

    def has_same_answers(self) -> bool:
        """Whether the changed files answer each earlier question as they did before."""
        earlier = self._earlier
        asked = (
            (question, path) for question, known in earlier.facts.items() for path in self._changed if path in known
        )
        return all(self._fact(question, path) == earlier.facts[question][path] for question, path in asked) and all(
            self._search(pattern, earlier.words[pattern]) == paths for pattern, paths in earlier.searches.items()
        )

    def _fact(self, question: str, path: str) -> Any:
        if self._original and path not in self._changed:
            return self._original._fact(question, path)
        known = self.answers.facts.setdefault(question, {})
        if path not in known:
            earlier, data = self._earlier.facts.get(question, {}), self._files[path]
            if path in earlier and path not in self._changed:
                known[path] = earlier[path]
            else:
                known[path] = code_has(data, question.encode("latin-1")) if question else imported_names(data)
        return known[path]

    def _search(self, pattern: str, word: str) -> list[str]:
        if pattern not in self.answers.searches:
            earlier = self._original._search(pattern, word) if self._original else self._earlier.searches.get(pattern)
            kept = [path for path in earlier or () if path in self._files and path not in self._changed]
            paths = self._with_word(word.encode("latin-1"), self._files if earlier is None else self._changed)
            if paths and not pattern.startswith("(?#"):
                search = searcher(pattern.encode("latin-1"))
                paths = [path for path in paths if search(self._files[path])]
            self.answers.searches[pattern], self.answers.words[pattern] = sorted(kept + paths), word
        return self.answers.searches[pattern]

    def _with_word(self, word: bytes, paths: Iterable[str]) -> list[str]:
        if not word:
            return list(paths)
        if paths is self._changed:
            return self._changed_by_word.get(word, [])
        self._names_sought += 1
        if self._names_sought < WORTH_WORDS:
            return [path for path, data in self._files.items() if word in data and word in words_of(data, path)]
        return self._by_word.get(word, [])

    @cached_property
    def _by_word(self) -> dict[bytes, list[str]]:
        return self._index(self._files)

    @cached_property
    def _changed_by_word(self) -> dict[bytes, list[str]]:
        return self._index(self._changed)

    def _index(self, paths: Iterable[str]) -> dict[bytes, list[str]]:
        found = defaultdict(list)
        for path in paths:
            for word in words_of(self._files[path], path):
                found[word].append(path)
        return found
