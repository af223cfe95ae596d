"""From bytes to syntax trees. Each parser reads a file at most once, and only when its tree is asked for."""

import ast
from functools import cached_property

from prefixlint.analyzer.frontend.facts import parsing
from prefixlint.analyzer.frontend.facts.module import Module
from prefixlint.analyzer.frontend.source.limits import check_size
from prefixlint.analyzer.frontend.source.notebook import Notebook
from prefixlint.analyzer.frontend.source.text import Source, Unreadable
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.skeleton import holes_of


class Outdated(BaseException):
    """Cancels an analysis whose result is no longer wanted. As a `BaseException`, it gets past error handlers."""


class File:
    """One version of a file. Its properties raise `Unreadable` if it cannot be decoded or parsed."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.data = path, data
        self.problem = ""
        """Why the file cannot be analyzed, or "" if no problem is known yet."""

    @cached_property
    def source(self) -> Source:
        decode = Notebook if self.path.endswith(".ipynb") else Source.decode
        source = decode(self.path, self.data)
        check_size(len(source.text))
        return source

    @cached_property
    def native_tree(self) -> ast.Module | None:
        """The `ast` tree, or None if the syntax is invalid or newer than this Python. Only libcst can tell which."""
        try:
            return parsing.parse(self.source.code)
        except parsing.REFUSALS:
            return None

    @cached_property
    def tree(self) -> ir.Module:
        from prefixlint.analyzer.frontend.syntax.lower import lower  # libcst is slow to import.

        return lower(self.source, holes_of(self.source, self.native_tree) if self.native_tree else ())

    @cached_property
    def module(self) -> Module:
        if self.native_tree:
            return Module(self.source, self.native_tree, self.source)
        respelled = Source(self.path, parsing.respell(self.tree))
        try:
            return Module(self.source, parsing.parse(respelled.text), respelled)
        except parsing.REFUSALS as error:
            if isinstance(error, RecursionError | MemoryError):
                raise Unreadable("it is nested too deeply for Python's own parser") from error
            raise Unreadable(f"this Python cannot read its syntax ({error}); run prefixlint on a newer one") from error


class Reader:
    """Keeps the files that have been read, so that an analysis after a fix or a keystroke parses only what changed."""

    def __init__(self) -> None:
        self._files: dict[tuple[str, bytes], File] = {}
        self.is_outdated = False
        """Another thread sets this to cancel the analysis."""

    def file(self, path: str, data: bytes) -> File:
        self.raise_if_outdated()
        self._files[path, data] = self._files.pop((path, data), File(path, data))
        return self._files[path, data]

    def renew(self) -> None:
        """Prepares for another run. Only the last used version of each file stays, so memory does not grow."""
        newest = {file.path: file for file in self._files.values()}
        self._files = {(path, file.data): file for path, file in newest.items()}
        self.is_outdated = False

    def raise_if_outdated(self) -> None:
        if self.is_outdated:
            raise Outdated
