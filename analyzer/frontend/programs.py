"""Divides a project into programs: the packages and folders that import each other. Each is analyzed by itself."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from prefixlint.analyzer.frontend.project import Project, closure
from prefixlint.analyzer.frontend.reader import Reader
from prefixlint.analyzer.frontend.source.contents import Contents


def programs(project: Project, paths: set[str]) -> list[list[str]]:
    """The files of each program that holds any of these paths."""
    units = _units(project)
    members: dict[str, list[str]] = defaultdict(list)
    for path, unit in units.items():
        members[unit].append(path)
    links = _links(project, units) if len(members) > 1 else {}
    found, pending = [], {units[path] for path in paths if path in units}
    while pending:
        linked = closure({min(pending)}, lambda unit: links.get(unit, set()))
        found.append(sorted(path for unit in linked for path in members[unit]))
        pending -= linked
    return found


def divided(files: Mapping[str, bytes], paths: set[str]) -> Iterator[Project]:
    """Each program that holds any of these paths, as a project of its own."""
    whole = Project.of(files)
    for program in programs(whole, paths):
        contents = Contents({path: files[path] for path in program}, whole.files.answers)
        yield Project(contents, Reader(), whole.layout)


def _units(project: Project) -> dict[str, str]:
    """Maps each file to its outermost package, or else its folder. A package stays whole, as it may import by name."""

    @cache
    def unit_of(folder: str) -> str:
        parent = posixpath.dirname(folder)
        outer = unit_of(parent) if parent != folder else folder
        return outer if f"{outer}/__init__.py" in project.files else folder

    return {path: unit_of(path.rpartition("/")[0]) for path in project.files}


def _links(project: Project, units: dict[str, str]) -> dict[str, set[str]]:
    links: dict[str, set[str]] = defaultdict(set)
    for path, unit in units.items():
        for other in {units[imported] for imported in project.imports(path)} - {unit} - links[unit]:
            if _may_reach(project, path, other):
                links[unit].add(other)
                links[other].add(unit)
    for loader, unit in _loaded_by_name(project, units):
        links[units[loader]].add(unit)
        links[unit].add(units[loader])
    return links


def loaders_of(project: Project, folder: str, paths: Iterable[str]) -> Iterator[str]:
    """The files among `paths` that import a folder's modules dynamically, as in `import_module(f"plugins.{name}")`."""
    pattern = rb"""%s\.(?<=["']%s\.)(?:\{|%%s|["'] *\+)""" % ((re.escape(posixpath.basename(folder)).encode(),) * 2)
    above = posixpath.dirname(folder)
    return (path for path in paths if path.rpartition("/")[0] == above and project.files.has_in_code(path, pattern))


def _loaded_by_name(project: Project, units: dict[str, str]) -> Iterator[tuple[str, str]]:
    by_folder = defaultdict(list)
    for path in units:
        by_folder[path.rpartition("/")[0]].append(path)
    for unit in set(units.values()):
        yield from ((loader, unit) for loader in loaders_of(project, unit, by_folder[posixpath.dirname(unit)]))


def _may_reach(project: Project, path: str, unit: str) -> bool:
    """Whether a file may import from a unit. `import jwt` does not mean a `jwt.py` in a package that it never names."""
    is_package = f"{unit}/__init__.py" in project.files
    return not is_package or posixpath.basename(unit).encode() in project.files[path]
