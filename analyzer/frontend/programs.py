"""Divides a project into programs, so that a name is sought only where it can be meant."""

import posixpath
from collections import defaultdict
from functools import cache

from prefixlint.analyzer.frontend.project import Project, closure


def programs(project: Project, paths: set[str]) -> list[frozenset[str]]:
    """Those that hold any of these files. A package is never divided, since it may load its own modules by name."""

    @cache
    def unit_of(folder: str) -> str:
        """The outermost package around it, or itself."""
        parent = posixpath.dirname(folder)
        outer = unit_of(parent) if parent != folder else folder
        return outer if f"{outer}/__init__.py" in project.files else folder

    units = {path: unit_of(posixpath.dirname(path)) for path in project.files}
    links: dict[str, set[str]] = defaultdict(set)
    for path, unit in units.items() if len(set(units.values())) > 1 else ():
        imported = {units[one] for one in project.imports(path)} - {unit}
        for other in (one for one in imported if _may_reach(project, path, one)):
            links[unit].add(other)
            links[other].add(unit)
    found: list[frozenset[str]] = []
    for path in sorted(paths):
        if not any(path in one for one in found):
            linked = closure({units[path]}, links.__getitem__)
            found.append(frozenset(one for one, unit in units.items() if unit in linked))
    return found


def _may_reach(project: Project, path: str, unit: str) -> bool:
    """`import jwt` does not mean a `jwt.py` deep in a package that the file never names."""
    is_package = f"{unit}/__init__.py" in project.files
    return not is_package or posixpath.basename(unit).encode() in project.files.for_imports(path)
