"""Finds the Python files of a project, honouring `.gitignore` and `exclude`."""

import contextlib
import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prefixlint.analyzer.frontend.source.limits import MAX_NOTEBOOK_BYTES, check_size
from prefixlint.analyzer.frontend.source.text import Unreadable

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

SUFFIXES = (".py", ".ipynb")
GUARD = "claude_guard"
NEVER_SOURCE = frozenset(
    {".git", ".hg", ".tox", ".nox", ".venv", ".eggs", ".ipynb_checkpoints", "__pycache__", "node_modules"}
    | {"site-packages", ".mypy_cache", ".ruff_cache", ".pytest_cache"}
)
PROJECT_MARKS = (".git", "prefixlint.toml", "pyproject.toml", "setup.py")

Ignores = tuple[tuple[str, "GitIgnoreSpec"], ...]


def patterns(lines: Sequence[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec  # Slow to import, and not every project has patterns.

    usable: list[Any] = []
    for line in lines:
        # Git takes a malformed pattern, such as `[z-a]`, to match nothing.
        with contextlib.suppress(ValueError, re.error):
            usable += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(usable)


def project_root(path: Path) -> Path:
    """The root folder of the project that contains `path`. Its other files are analyzed as context."""
    start = path if path.is_dir() else path.parent
    for folder in (start, *start.parents):
        if folder.name in NEVER_SOURCE:
            break
        if any((folder / mark).exists() for mark in PROJECT_MARKS):
            return folder
    if not path.is_dir() and start.is_relative_to(Path.cwd()) and Path.cwd() not in (Path.home(), Path("/")):
        return Path.cwd()
    while (start / "__init__.py").exists() and (start.parent / "__init__.py").exists():
        start = start.parent
    return start


def load(path: str) -> bytes:
    try:
        status = os.stat(path)
    except OSError:
        status = None
    if not status or not stat.S_ISREG(status.st_mode):
        raise Unreadable("not a regular file (a broken link, a pipe or a device)")
    check_size(status.st_size, MAX_NOTEBOOK_BYTES)
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from error


class Walker:
    def __init__(self, exclude: Sequence[str], base: Path) -> None:
        self.excluded: Ignores = ((os.path.join(base, ""), patterns(exclude)),) if exclude else ()
        self.problems: dict[str, str] = {}

    def is_excluded(self, path: str) -> bool:
        """Whether `exclude` matches a path. It never hides a copy of the guard, whose presence must be detected."""
        return os.path.basename(path) != f"{GUARD}.py" and _matches(self.excluded, path.replace("/", os.sep))

    def walk(self, folder: Path) -> Iterator[str]:
        """Yields the source files under a folder. Symlinks to folders are not followed, as they may form a loop."""
        pending = [(str(folder), self._inherited(folder))]
        while pending:
            current, ignores = pending.pop()
            entries = self._entries(current)
            if "pyvenv.cfg" in entries and current != str(folder):
                continue
            if ".gitignore" in entries:
                ignores += self._gitignore(current)
            for name, entry in entries.items():
                if entry.is_dir(follow_symlinks=False):
                    if name not in NEVER_SOURCE and not self._skips(ignores, entry.path + os.sep):
                        pending.append((entry.path, ignores))
                elif name.endswith(SUFFIXES) and not self._skips(ignores, entry.path):
                    yield entry.path

    def _skips(self, ignores: Ignores, path: str) -> bool:
        return _matches(ignores, path) or self.is_excluded(path)

    def _entries(self, folder: str) -> dict[str, os.DirEntry[str]]:
        try:
            return {entry.name: entry for entry in os.scandir(folder)}
        except OSError as error:
            self.problems[folder] = error.strerror or str(error)
            return {}

    def _inherited(self, folder: Path) -> Ignores:
        """The `.gitignore` patterns of the parent folders, or none if they ignore the folder that was asked for."""
        top = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)
        above = [
            parent
            for parent in reversed(folder.parents)
            if parent.is_relative_to(top) and (parent / ".gitignore").exists()
        ]
        ignores = tuple(ignore for parent in above for ignore in self._gitignore(str(parent)))
        return () if _matches(ignores, os.path.join(folder, "")) else ignores

    def _gitignore(self, folder: str) -> Ignores:
        path = os.path.join(folder, ".gitignore")
        try:
            lines = load(path).decode("utf-8-sig", "surrogateescape").splitlines()
            return ((os.path.join(folder, ""), patterns(lines)),)
        except Unreadable as error:
            self.problems[path] = str(error)
            return ()


def _matches(ignores: Ignores, path: str) -> bool:
    for base, spec in reversed(ignores):
        if path.startswith(base) and (verdict := spec.check_file(path[len(base) :]).include) is not None:
            return verdict
    return False
