"""Gives a project's last report again if no file that it rests on has changed."""

import hashlib
import json
import os
from typing import Any

import prefixlint
from prefixlint import analyzer, checks, findings
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.reader import Reader
from prefixlint.analyzer.frontend.source.cache import Cache
from prefixlint.analyzer.frontend.source.limits import CRASHED
from prefixlint.analyzer.frontend.source.searching import is_found_anew
from prefixlint.check.lint import parses_all
from prefixlint.check.pins import Pins
from prefixlint.check.workspace import Workspace
from prefixlint.findings import Report


class LastReport:
    def __init__(self, workspace: Workspace, reader: Reader, cache: Cache, pins: Pins, *conditions: object) -> None:
        self.files, self.cache, self.pins = workspace.files, cache, pins
        scope = (
            sorted(workspace.files),
            sorted(workspace.selected),
            sorted(workspace.elsewhere),
            sorted(workspace.selected - workspace.walked),
            workspace.errors,
            workspace.base,
            workspace.top,
        )
        self.project = Project(self.files, reader)
        sizes = parses_all(workspace.files, workspace.selected)
        self.key = repr([_product(), scope, sizes, conditions])
        self.numbers = {path: number for number, path in enumerate(scope[0])}
        self.digests = {path: reader.digests.of(path, data) for path, data in self.files.items()}

    def load(self) -> Report | None:
        entry = self.cache.get(self.key)
        if entry is None:
            return None
        head, _, record = entry.partition(b"\n")
        last = json.loads(head)
        changed = [path for path, digest in self.digests.items() if digest != last["digests"][path]]
        if changed and self._matters(changed, json.loads(record)):
            return None
        if any(list(self.pins.ceiling(path) or ()) != pin for path, pin in last["pins"].items()):
            return None
        return findings.from_plain(last["report"])

    def _matters(self, changed: list[str], last: dict[str, Any]) -> bool:
        """Whether the last run read any of these files, or would now find other imports or patterns in them."""
        known = ((path, last["imports"][path]) for path in changed if path in last["imports"])
        return (
            not set(changed).isdisjoint(last["opened"])
            or any(imports != _digest(self.project.imports(path)) for path, imports in known)
            or any(is_found_anew(last["found"], self.numbers[path], path, self.files[path]) for path in changed)
        )

    def save(self, report: Report, project: Project) -> None:
        if CRASHED in project.errors.values():
            return  # It may not happen again.
        record = {
            "opened": list(project.files.opened),
            "found": project.files.found(self.numbers),
            "imports": {path: _digest(imported) for path, imported in project.known_imports.items()},
        }
        entry = {
            "digests": self.digests,
            "pins": {path: pin or () for path, pin in self.pins.asked.items()},
            "report": findings.plain(report),
        }
        self.cache.put(self.key, f"{json.dumps(entry)}\n{json.dumps(record)}".encode())


def _digest(paths: set[str]) -> str:
    return hashlib.sha256(ascii(sorted(paths)).encode()).hexdigest()[:16]


def _product() -> list[int]:
    """Tells apart two builds that have one version number."""
    packages = analyzer, checks, prefixlint
    paths = (f"{folder}/{name}" for one in packages for folder, _, names in os.walk(one.__path__[0]) for name in names)
    return [os.stat(path).st_mtime_ns for path in sorted(paths) if path.endswith((".py", ".toml"))]
