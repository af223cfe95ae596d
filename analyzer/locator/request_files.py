"""Finds the files that may make a request, by searching bytes before parsing anything."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from prefixlint.analyzer.frontend.project import CLAUDE, Project
from prefixlint.analyzer.libraries.catalog.patterns import (
    API_HOST,
    CLAUDE_MODEL,
    LIBRARY_PATTERNS,
    ROUTED_MODEL,
    SDK_METHODS,
    UNMODELLED,
    LibraryPattern,
)


@dataclass
class RequestMethods:
    """The methods to look for in one file."""

    methods: set[str] = field(default_factory=set)
    of_libraries: set[str] = field(default_factory=set)
    """The methods that belong to libraries other than the SDK."""


def request_files(project: Project, wrappers: Iterable[str], among: Container[str]) -> dict[str, RequestMethods]:
    sought: dict[str, RequestMethods] = defaultdict(RequestMethods)
    direct: set[str] = set()
    for pattern in sorted(_patterns(wrappers), key=lambda pattern: pattern.is_gateway):
        for path in _files_using(project, pattern, direct):
            direct.update([] if pattern.is_gateway else [path])
            sought[path].methods.update(pattern.methods or SDK_METHODS)
            sought[path].of_libraries.update(pattern.methods)
    return {path: wanted for path, wanted in sought.items() if path in among}


def _patterns(wrappers: Iterable[str]) -> list[LibraryPattern]:
    declared = (name.rpartition(".")[2] for name in wrappers)
    return [*LIBRARY_PATTERNS, *(LibraryPattern((re.escape(name).encode(),), frozenset({name})) for name in declared)]


def _is_near_claude(project: Project, path: str, pattern: LibraryPattern, direct: set[str]) -> bool:
    if pattern.is_gateway and not direct.isdisjoint(project.program_of(path)):
        return project.files.has_in_code(path, ROUTED_MODEL)
    named = project.program_of(path).intersection(project.files.matching(CLAUDE_MODEL))
    return any(not project.is_test(other) and project.files.has_in_code(other, CLAUDE_MODEL) for other in named)


def _files_using(project: Project, pattern: LibraryPattern, direct: set[str]) -> set[str]:
    files = project.files
    is_foreign = pattern.needs_claude or pattern.is_gateway
    if is_foreign and not files.matching(CLAUDE_MODEL) and not files.matching(API_HOST):
        return set()  # Saves searches of all files, which are costly in a project with no request.
    found = ((path, mark) for mark in pattern.marks for path in files.matching(pattern.package or mark))
    marked = {path for path, mark in found if project.files.has_in_code(path, mark)}
    if is_foreign:
        marked = {path for path in marked if _is_near_claude(project, path, pattern, direct)}
    if not pattern.call:
        return marked
    for path in list(marked):
        names = _assigned(files[path], pattern.marks) if pattern.by_name else [b""]
        importers = project.importers(path) if names else ()
        marked.update(importer for importer in importers if any(not name or name in files[importer] for name in names))
        if pattern.package:  # A model is also handed down, as to the nodes of a graph.
            marked.update(project.imports(path).intersection(files.matching(pattern.package)))
    return {path for path in marked if project.files.has_in_code(path, pattern.call)}


def _assigned(data: bytes, marks: tuple[bytes, ...]) -> list[bytes]:
    starts = (match.start() for mark in marks for match in re.finditer(mark, data))
    lines = (data[data.rfind(b"\n", 0, start) + 1 : start] for start in starts)
    return [match[1] for line in lines if (match := re.match(rb"(?:    |\t)?(\w+)[^=(]*= ", line))]


def files_handing_messages(project: Project, among: set[str]) -> list[str]:
    """The files that pass `messages` to something, in a program that names Claude. No request need be recognised."""
    named = [path for path in project.files.matching(CLAUDE) if path in among and not project.is_test(path)]
    handing = project.files.matching(rb"messages(?:=|[\"']\s*:)") if named else []
    return [path for path in handing if path in among and not project.is_test(path)]


def files_with_unmodelled_library(project: Project, among: Container[str]) -> list[str]:
    statement = rb"(?:from|import) (?:%s)\b" % "|".join(UNMODELLED).encode()
    named = (path for path in project.files.matching(CLAUDE_MODEL) if path in among)
    return [path for path in named if project.files.has_in_code(path, statement)]
