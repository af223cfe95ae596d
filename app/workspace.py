"""The files of one run: those to report on, and the rest of their projects as context."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from prefixlint.analyzer.read.source import Unreadable
from prefixlint.analyzer.select.files import SUFFIXES, Walker, load, project_root
from prefixlint.app.settings import Settings, UsageError

UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def absolute(path: str | Path) -> str:
    return os.path.abspath(path).replace(os.sep, "/")


@dataclass
class Workspace:
    """Keys are absolute paths with `/`."""

    base: Path
    """What reported paths are relative to."""
    files: dict[str, bytes] = field(default_factory=dict)
    selected: set[str] = field(default_factory=set)
    errors: dict[str, str] = field(default_factory=dict)
    roots: set[Path] = field(default_factory=set)

    def shown(self, path: str) -> str:
        return os.path.relpath(path, self.base).replace(os.sep, "/")

    @property
    def top(self) -> Path:
        """What fingerprints and patches are relative to, so that they hold from any folder of a repository."""
        return next((one for one in (self.base, *self.base.parents) if (one / ".git").exists()), self.base)

    def add(self, path: str, is_selected: bool) -> None:
        try:
            self.put(path, self.files.get(path) or load(path), is_selected)
        except Unreadable as error:
            self.errors.update({path: str(error)} if is_selected else {})

    def put(self, path: str, data: bytes, is_selected: bool = True) -> None:
        # The search for requests reads bytes, and would pass such a file as having none.
        if data.startswith(UTF16_MARKS) or b"\0" in data[:200]:
            why = "saved as UTF-16 or binary, which Python cannot run; save it as UTF-8"
            self.errors.update({path: why} if is_selected else {})
        else:
            self.files[path] = data
            self.selected.update([path] if is_selected else [])


def from_paths(paths: Iterable[str | Path], settings: Settings, base: Path) -> Workspace:
    workspace = Workspace(base)
    walker = Walker(settings.exclude, settings.folder or base)
    folders = set()
    for path in (Path(absolute(base / one)) for one in paths):
        if not os.path.lexists(path):
            raise UsageError(f"{workspace.shown(str(path))}: no such file or folder")
        if path.is_dir():
            folders.add(path)
            for file in walker.walk(path):
                workspace.add(absolute(file), True)
        elif not walker.is_excluded(str(path)):
            _add_named(workspace, path)
        workspace.roots.add(project_root(path))
    workspace.errors.update({absolute(path): cause for path, cause in walker.problems.items()})
    for root in sorted(workspace.roots - folders):
        for file in walker.walk(root):
            workspace.add(absolute(file), False)
    return workspace


def _add_named(workspace: Workspace, path: Path) -> None:
    if path.suffix in (*SUFFIXES, "", ".pyw", ".pyi"):
        workspace.add(absolute(path), True)
    else:
        workspace.errors[absolute(path)] = "not a Python file or a notebook"


def from_sources(sources: Mapping[str, str | bytes]) -> Workspace:
    workspace = Workspace(Path(absolute("/sources")))
    for name, text in sources.items():
        workspace.put(absolute(workspace.base / name), text.encode() if isinstance(text, str) else text)
    return workspace
