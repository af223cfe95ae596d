"""Gives a project's last report again if no file that it rests on has changed."""

import hashlib
import json
import os
import re

import prefixlint
from prefixlint import analyzer, checks, findings
from prefixlint.analyzer.index.project import Project
from prefixlint.analyzer.source.cache import Cache
from prefixlint.analyzer.source.limits import CRASHED
from prefixlint.analyzer.syntax.reader import Reader
from prefixlint.findings import Report
from prefixlint.lint import parses_all
from prefixlint.pins import Pins
from prefixlint.workspace import Workspace


class LastReport:
    def __init__(self, workspace: Workspace, reader: Reader, cache: Cache, pins: Pins, *conditions: object) -> None:
        self.files, self.cache, self.pins = workspace.files, cache, pins
        scope = (
            sorted(workspace.files),
            sorted(workspace.selected),
            sorted(workspace.elsewhere),
            workspace.errors,
            workspace.base,
            workspace.top,
        )
        self.project = Project(self.files, reader)
        sizes = parses_all(workspace.files, workspace.selected)
        self.key = repr([_product(), scope, sizes, conditions])
        self.digests = {path: reader.digests.of(path, data) for path, data in self.files.items()}

    def load(self) -> Report | None:
        entry = self.cache.get(self.key)
        if entry is None:
            return None
        last, project = json.loads(entry), self.project
        for path in (path for path, digest in self.digests.items() if digest != last["digests"][path]):
            imports = last["imports"].get(path)
            if path in last["opened"] or (imports is not None and imports != _digest(project.imports(path))):
                return None
            if any(re.search(pattern.encode("latin-1"), self.files[path]) for pattern in last["searches"]):
                return None
        if any(list(self.pins.ceiling(path) or ()) != pin for path, pin in last["pins"].items()):
            return None
        return findings.from_plain(last["report"])

    def save(self, report: Report, project: Project) -> None:
        if CRASHED in project.errors.values():
            return  # It may not happen again.
        entry = {
            "digests": self.digests,
            "opened": dict.fromkeys(project.files.opened),
            "searches": [pattern.decode("latin-1") for pattern in project.files.searches],
            "imports": {path: _digest(imported) for path, imported in project.known_imports.items()},
            "pins": {path: pin or () for path, pin in self.pins.asked.items()},
            "report": findings.plain(report),
        }
        self.cache.put(self.key, json.dumps(entry).encode())


def _digest(paths: set[str]) -> str:
    return hashlib.sha256(ascii(sorted(paths)).encode()).hexdigest()[:16]


def _product() -> list[int]:
    """Tells apart two builds that have one version number."""
    packages = analyzer, checks, prefixlint
    paths = (f"{folder}/{name}" for one in packages for folder, _, names in os.walk(one.__path__[0]) for name in names)
    return [os.stat(path).st_mtime_ns for path in sorted(paths) if path.endswith((".py", ".toml"))]
