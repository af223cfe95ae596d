"""The newest `anthropic` release that a project's requirements and lock files allow."""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from prefixlint.analyzer.source.files import load
from prefixlint.analyzer.source.text import Unreadable

MANIFESTS = (".txt", ".in", ".lock", "pyproject.toml", "setup.cfg", "Pipfile", "environment.yml")
LOCKED = re.compile(rb'name = "anthropic"\s+version = "(\d+)\.(\d+)|"anthropic": {[^{}]*"version": "==(\d+)\.(\d+)')
REQUIRED = re.compile(rb"""(?:^|["']|- )[ \t]*anthropic(?:\[[^]]*\])?([ \t]*[=<>~^(][^#;\r\n]*)""", re.M | re.I)
CEILING = re.compile(rb"""(==|<=?|~=|\^|~|^ ?= ?["']?)[ \t]*(\d+)(?:\.(\d+))?(\.\d+)?""")
NO_LIMIT = 10_000
Version = tuple[int, int]


class Pins:
    def __init__(self, manifests: Mapping[str, bytes] | None) -> None:
        self.manifests = manifests
        self.asked: dict[str, Version | None] = {}

    def ceiling(self, path: str) -> Version | None:
        """From the nearest folder above a source file that limits the package, within its repository."""
        if path not in self.asked:
            self.asked[path] = None
            for folder in Path(path).parents:
                self.asked[path] = min((one for data in self._in(folder) for one in _ceilings(data)), default=None)
                if self.asked[path] or (self.manifests is None and (folder / ".git").exists()):
                    break
        return self.asked[path]

    def _in(self, folder: Path) -> Iterator[bytes]:
        if self.manifests is not None:
            yield from (data for path, data in self.manifests.items() if posixpath.dirname(path) == folder.as_posix())
            return
        for path in [*folder.glob("*"), *folder.glob("requirements/*")]:
            if path.name.endswith(MANIFESTS) and (path.suffix != ".txt" or "requirements" in path.as_posix()):
                with contextlib.suppress(Unreadable):
                    yield load(str(path))


def _ceilings(data: bytes) -> Iterator[Version]:
    for match in LOCKED.finditer(data):
        major, minor = map(int, filter(None, match.groups()))
        yield major, minor
    for specifiers in REQUIRED.findall(data):
        for sign, major, minor, micro in CEILING.findall(specifiers):
            if sign == b"<" and not int(micro[1:] or 0):
                yield (int(major), int(minor) - 1) if int(minor or 0) else (int(major) - 1, NO_LIMIT)
            else:
                is_loose = not minor or (sign == b"~=" and not micro) or (sign == b"^" and int(major) > 0)
                yield int(major), NO_LIMIT if is_loose else int(minor)
