"""The newest `anthropic` release that a project's requirements and lock files allow."""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from prefixlint.analyzer.frontend.source.files import load
from prefixlint.analyzer.frontend.source.text import Unreadable

MANIFESTS = (".txt", ".in", ".lock", "pyproject.toml", "setup.cfg", "Pipfile", "environment.yml")
LOCKED = re.compile(rb'name = "anthropic"\s+version = "(\d+)\.(\d+)|"anthropic": {[^{}]*"version": "==(\d+)\.(\d+)')
REQUIRED = re.compile(rb"""(?:^|["']|- )[ \t]*anthropic(?:\[[^]]*\])?([ \t]*[=<>~^(][^#;\r\n]*)""", re.M | re.I)
CLAUSE = re.compile(r"""(===?|[<>!~]=|[<>^~]|^ ?= ?["']?(?=\d))[ \t]*(\d[\w.*]*)""")
"""Matches a version clause in the syntax of PEP 508, Poetry, Pipenv or conda."""
NO_LIMIT = 10_000
Version = tuple[int, int]


class Pins:
    def __init__(self, manifests: Mapping[str, bytes] | None) -> None:
        self.manifests = manifests
        self.asked: dict[str, Version | None] = {}

    def ceiling(self, path: str) -> Version | None:
        """The newest release allowed for a file, from the nearest folder above it in its repository that sets one."""
        if path not in self.asked:
            self.asked[path] = None
            for folder in Path(path).parents:
                self.asked[path] = min(
                    (pin for data in self.manifests_in(folder) for pin in _ceilings(data)), default=None
                )
                if self.asked[path] or (self.manifests is None and (folder / ".git").exists()):
                    break
        return self.asked[path]

    def manifests_in(self, folder: Path) -> Iterator[bytes]:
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
        for sign, version in CLAUSE.findall(specifiers.decode(errors="replace")):
            yield from filter(None, [_ceiling(sign, version)])


def _ceiling(sign: str, version: str) -> Version | None:
    """The newest minor release that one clause allows."""
    from packaging.specifiers import InvalidSpecifier, Specifier  # Slow to import, and only fixes need it.
    from packaging.version import InvalidVersion
    from packaging.version import Version as Release

    try:
        release = Release(version.removesuffix(".*"))
        clause = Specifier(_standard(sign, version, release.major, release.minor))
    except (InvalidSpecifier, InvalidVersion):
        return None
    major, minor = release.major, release.minor
    options = [(NO_LIMIT, NO_LIMIT), (major, NO_LIMIT), (major, minor), (major, minor - 1), (major - 1, NO_LIMIT)]
    allowed = (
        option
        for option in options
        if min(option) >= 0 and any(f"{option[0]}.{option[1]}.{micro}" in clause for micro in (0, release.micro))
    )
    newest = next(allowed, (major, minor))
    return None if newest == options[0] else newest


def _standard(sign: str, version: str, major: int, minor: int) -> str:
    if sign in ("^", "~"):
        is_loose = (sign == "^" and major > 0) or "." not in version
        return f"=={major}.*" if is_loose else f"=={major}.{minor}.*"
    return f"=={version}" if sign.strip(" \"'") in ("=", "===") else sign + version
