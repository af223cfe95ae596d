"""Bytes to tree, through the cache."""

import ast
import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice
from threading import Thread

from prefixlint.analyzer.frontend.source.cache import Cache, default_folder
from prefixlint.analyzer.frontend.source.contents import Digests
from prefixlint.analyzer.frontend.source.limits import check_shape, check_size
from prefixlint.analyzer.frontend.source.notebook import Notebook
from prefixlint.analyzer.frontend.source.text import Source, Unreadable
from prefixlint.analyzer.frontend.syntax.node import Hole
from prefixlint.analyzer.frontend.syntax.trees import Parse, Tree

FEW_FILES = 5
PARALLEL_BYTES = 1_000_000
"""Until so much has had to be parsed, a second parser costs more to start than it saves."""


def decode(path: str, data: bytes) -> Source:
    return Notebook(path, data) if path.endswith(".ipynb") else Source.decode(path, data)


def is_plain_python(path: str, data: bytes) -> bool:
    """Whether this Python can parse it, which is far quicker to find out than to start libcst."""
    try:
        code = decode(path, data).code
        check_shape(code)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(code)
    except (Unreadable, SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def tree_of(path: str, data: bytes, parse: Parse) -> Tree | Unreadable:
    try:
        source = decode(path, data)
        check_size(len(source.text))
        return Tree(source, parse)
    except Unreadable as error:
        return error


def _key(code: str, holes: list[Hole] | None) -> str:
    return f"{holes}{code}"


class Outdated(BaseException):
    """Ends an analysis that nobody waits for. It is no fault, so nothing that reports faults may catch it."""


class Reader:
    """Remembers trees and traces, so that analyzing again after a fix redoes only what changed."""

    def __init__(self, use_cache: bool = True, jobs: int = 1) -> None:
        self.cache = Cache(default_folder()) if use_cache else None
        self.jobs = jobs
        self.traced = 0
        """How many traces have been run, and not recalled."""
        self._trees: dict[tuple[str, bytes], Tree | Unreadable] = {}
        self.digests = Digests()
        self.parsed_bytes = 0
        self.analyses = count()
        self._kept: dict[str, bytes] = {}
        self.facts: dict[str, tuple[bytes, object]] = {}
        """By path, with the bytes that they are about. The last was used last."""
        self.most_facts = 1_500_000
        """So many bytes of source keep their facts for the next analysis, as after a fix."""
        self.is_outdated = False
        """Another thread may set it, to end the analysis."""

    def renew(self) -> None:
        """For another run. Of each file only the newest tree is kept, so that memory does not grow with each edit."""
        newest = {path: (path, data) for path, data in self._trees}
        self._trees = {file: self._trees[file] for file in newest.values()}
        self._kept, self.analyses, self.is_outdated = {}, count(), False

    def check_wanted(self) -> None:
        if self.is_outdated:
            raise Outdated

    @property
    def parsed(self) -> int:
        return len(self._trees)

    def read(self, path: str, data: bytes) -> Tree:
        self.read_ahead([(path, data)])
        tree = self._trees[path, data]
        if isinstance(tree, Unreadable):
            raise tree
        return tree

    def prepare(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Starts a parser if one of these needs it. It takes a while to import libcst, and the caller need not wait."""
        if any(self._needs_parser(*file) for file in islice(files, FEW_FILES)):
            from prefixlint.analyzer.frontend.syntax import parser

            with parser.PARSERS.borrowed():
                pass

    @contextmanager
    def parsing(self, files: list[tuple[str, bytes]]) -> Iterator[None]:
        """Has many files parsed meanwhile. The parser is another process, so the caller loses no time."""
        is_worth_it = self.jobs > 1 and sum(len(data) for _, data in files) > PARALLEL_BYTES
        todo = [file for file in files if is_worth_it and file not in self._trees]
        thread = Thread(target=self._parse_all, args=[todo], daemon=True)
        thread.start()
        try:
            yield
        finally:
            todo.clear()
            thread.join()

    def _parse_all(self, todo: list[tuple[str, bytes]]) -> None:
        for path, data in todo:
            with suppress(Unreadable):  # It is reported when the file is read.
                source = decode(path, data)
                check_size(len(source.text))
                self.parse(source.code, None)

    def _needs_parser(self, path: str, data: bytes) -> bool:
        try:
            return (path, data) not in self._trees and self.recall(_key(decode(path, data).code, None)) is None
        except Unreadable:
            return False

    def read_whole(self, path: str, data: bytes) -> None:
        """Again, and with no holes, which gives the file's error."""
        code = decode(path, data).code
        self._kept[_key(code, None)] = self.parse(code, [])  # Not on disk: another run may never need that piece.
        del self._trees[path, data]

    def read_ahead(self, files: Iterable[tuple[str, bytes]]) -> None:
        wanted = sorted((file for file in files if file not in self._trees), key=lambda file: -len(file[1]))
        while wanted and (self.jobs == 1 or len(wanted) == 1 or self.parsed_bytes < PARALLEL_BYTES):
            file = wanted.pop(0)
            self._trees[file] = self._build(file)
        if wanted:
            from multiprocessing.pool import ThreadPool  # Slow to import, like the parser.

            with ThreadPool(self.jobs) as pool:
                self._trees.update(zip(wanted, pool.map(self._build, wanted, chunksize=1), strict=True))

    def _build(self, file: tuple[str, bytes]) -> Tree | Unreadable:
        return tree_of(*file, self.parse)

    def parse(self, code: str, holes: list[Hole] | None) -> bytes:
        """JSON: the lowered tree with its holes, or a string that says why there is none."""
        key = _key(code, holes)
        if (facts := self.recall(key)) is None:
            from prefixlint.analyzer.frontend.syntax import parser  # Many runs parse nothing.

            self.parsed_bytes += len(code)
            try:
                self.keep(key, facts := parser.parse(code, holes))
            except Unreadable as error:
                return json.dumps(str(error)).encode()
        return facts

    def recall(self, key: str) -> bytes | None:
        self.check_wanted()
        return self._kept.get(key) or (self.cache.get(key) if self.cache else None)

    def keep(self, key: str, value: bytes) -> None:
        self._kept[key] = value
        if self.cache:
            self.cache.put(key, value)

    def close(self) -> None:
        if self.cache:
            self.cache.prune()
