"""The files of one run: those to report on, and the rest of their projects as context."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from prefixlint.analyzer.frontend.source.files import Walker, load, project_root
from prefixlint.analyzer.frontend.source.text import Unreadable
from prefixlint.check.pins import MANIFESTS
from prefixlint.check.settings import Settings, UsageError

SMALL_SELECTION_BYTES = 100_000
UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def absolute(path: str | Path) -> str:
    return os.path.abspath(path).replace(os.sep, "/")


def relative(path: str, base: Path) -> str:
    """The path relative to `base`, with `/`. On Windows, a path on another drive stays absolute."""
    is_near = Path(path).drive.lower() == base.drive.lower()
    return (os.path.relpath(path, base) if is_near else path).replace(os.sep, "/")


@dataclass
class Workspace:
    """The files of one run, keyed by absolute paths that use `/`."""

    base: Path
    """What reported paths are relative to."""
    files: dict[str, bytes] = field(default_factory=dict)
    selected: set[str] = field(default_factory=set)
    walked: set[str] = field(default_factory=set)
    """Files that are selected only as part of a folder. A test among them is not reported on."""
    elsewhere: set[str] = field(default_factory=set)
    """Files that other settings report on."""
    errors: dict[str, str] = field(default_factory=dict)
    roots: set[Path] = field(default_factory=set)
    manifests: Mapping[str, bytes] | None = None
    """The files that pin dependencies, for a project that is not on disk."""
    unsaved: Mapping[str, bytes] = field(default_factory=dict)

    def shown(self, path: str) -> str:
        return relative(path, self.base)

    @property
    def top(self) -> Path:
        """What fingerprints and patches are relative to, so that they hold from any folder of a repository."""
        return next((folder for folder in (self.base, *self.base.parents) if (folder / ".git").exists()), self.base)

    @property
    def has_small_selection(self) -> bool:
        """Whether the selection is small enough to check each file's syntax, even if it makes no request."""
        return sum(len(self.files[path]) for path in self.selected) < SMALL_SELECTION_BYTES

    def part(self, paths: Collection[str]) -> "Workspace":
        own = set(paths)
        files = {path: self.files[path] for path in paths}
        return Workspace(
            self.base,
            files,
            self.selected & own,
            self.walked & own,
            self.elsewhere & own,
            {},
            self.roots,
            self.manifests,
        )

    def add(self, path: str, is_selected: bool) -> None:
        try:
            data = self.unsaved[path] if path in self.unsaved else self.files.get(path) or load(path)
            self.put(path, data, is_selected)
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


def from_paths(
    paths: Iterable[str | Path], settings: Settings, base: Path, unsaved: Mapping[str, bytes] | None = None
) -> Workspace:
    """Loads the paths and the rest of their projects. `unsaved` overrides the disk, even for files not on it."""
    workspace = Workspace(base, unsaved=unsaved or {})
    walker = Walker(settings.exclude, settings.folder or base)
    folders, named = set(), set()
    for path in (Path(absolute(base / given)) for given in paths):
        if not os.path.lexists(path) and absolute(path) not in workspace.unsaved:
            raise UsageError(f"{workspace.shown(str(path))}: no such file or folder")
        if path.is_dir():
            folders.add(path)
            for file in walker.walk(path):
                workspace.add(absolute(file), True)
                workspace.walked.add(absolute(file))
        elif not walker.is_excluded(str(path)):
            workspace.add(absolute(path), True)
            named.add(absolute(path))
        workspace.roots.add(project_root(path))
    workspace.walked -= named
    workspace.errors.update({absolute(path): cause for path, cause in walker.problems.items()})
    for root in sorted(workspace.roots - folders):
        for file in walker.walk(root):
            workspace.add(absolute(file), False)
    return workspace


def from_sources(sources: Mapping[str, str | bytes]) -> Workspace:
    workspace = Workspace(Path(absolute("/sources")))
    files = {
        absolute(workspace.base / name): text.encode() if isinstance(text, str) else text
        for name, text in sources.items()
    }
    workspace.manifests = {path: data for path, data in files.items() if path.endswith(MANIFESTS)}
    for path in sorted(files.keys() - workspace.manifests.keys()):
        workspace.put(path, files[path])
    return workspace
