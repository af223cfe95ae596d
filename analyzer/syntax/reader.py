"""Bytes to tree, through the cache."""

import json
from collections.abc import Iterable

from prefixlint.analyzer.source.cache import Cache, default_folder
from prefixlint.analyzer.source.limits import check_size
from prefixlint.analyzer.source.notebook import Notebook
from prefixlint.analyzer.source.text import Source, Unreadable
from prefixlint.analyzer.syntax.kinds import build
from prefixlint.analyzer.syntax.node import Node

PARALLEL_BYTES = 100_000
"""Starting a second parser costs about as much as parsing this much."""


def decode(path: str, data: bytes) -> Source:
    return Notebook(path, data) if path.endswith(".ipynb") else Source.decode(path, data)


class Reader:
    """Remembers trees, so that analyzing again after a fix reads only what changed."""

    def __init__(self, use_cache: bool = True, jobs: int = 1) -> None:
        self.cache = Cache(default_folder()) if use_cache else None
        self.jobs = jobs
        self._trees: dict[tuple[str, bytes], Node | Unreadable] = {}

    def read(self, path: str, data: bytes) -> Node:
        self.read_ahead([(path, data)])
        tree = self._trees[path, data]
        if isinstance(tree, Unreadable):
            raise tree
        return tree

    def read_ahead(self, files: Iterable[tuple[str, bytes]]) -> None:
        wanted = sorted((file for file in files if file not in self._trees), key=lambda file: -len(file[1]))
        if self.jobs > 1 and sum(len(data) for _, data in wanted[1:]) > PARALLEL_BYTES:
            from concurrent.futures import ThreadPoolExecutor  # Slow to import, like the parser.

            with ThreadPoolExecutor(self.jobs) as pool:
                self._trees.update(zip(wanted, pool.map(self._build, wanted), strict=True))
        else:
            self._trees.update((file, self._build(file)) for file in wanted)

    def _build(self, file: tuple[str, bytes]) -> Node | Unreadable:
        try:
            source = decode(*file)
            check_size(len(source.text))
            raw = json.loads(self._facts(source.code))
        except Unreadable as error:
            return error
        return Unreadable(raw) if isinstance(raw, str) else build(raw, source)

    def _facts(self, code: str) -> bytes:
        facts = self.cache.get(code) if self.cache else None
        if facts is None:
            from prefixlint.analyzer.syntax import parser  # Many runs parse nothing.

            facts = parser.parse(code)
            if self.cache:
                self.cache.put(code, facts)
        return facts

    def close(self) -> None:
        if self.cache:
            self.cache.prune()
