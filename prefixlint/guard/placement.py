"""Where a file's copy of the guard lives, and how the file imports it.

An import that fails would break the program, so each form rests on how the project already imports its own code.
"""

import posixpath
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from prefixlint.analyzer.index.guarding import MODULE
from prefixlint.analyzer.index.project import Project
from prefixlint.analyzer.syntax.node import Node
from prefixlint.fixes.edit.syntax import need

RUNS_ON_IMPORT = ("for", "while", "with")


@dataclass(frozen=True)
class Placement:
    folder: str
    module: str
    """As the import spells it."""
    is_either: bool = False
    """Whether the file may be run as a script or imported from its package, which need different imports."""

    @property
    def path(self) -> str:
        return f"{self.folder}/{MODULE}.py"


def imports_ahead(use: Node) -> list[Node]:
    """The imports that have surely run by then."""
    return [node for node in use.root.kids if node.kind in ("import", "from") and node.end <= use.start]


def imported_names(statement: Node) -> list[str]:
    return [statement.text] if statement.kind == "from" else [alias.text for alias in statement.kids]


def place(project: Project, use: Node, roots: Container[str], copies: Container[str]) -> Placement:
    """`roots` are the folders of the projects, and `copies` the paths of those that exist or are planned."""
    path, folder = use.source.path, posixpath.dirname(use.source.path)
    names = [name for statement in imports_ahead(use) for name in imported_names(statement)]
    imported = list(_own_imports(project, names, path))
    package = _package(project, path, roots)
    has_siblings = any(posixpath.dirname(top) == folder for top, _ in imported)
    if package in dict(imported) and not _is_package(project, posixpath.dirname(package)):
        return _absolute(project, package, path)
    if any(name.startswith(".") for name in names) or (package and not has_siblings and not _is_script(use.root)):
        home = _home(project, package or folder, path)
        return Placement(home, "." * (1 + folder[len(home) :].count("/")) + MODULE)
    if not package and f"{folder}/{MODULE}.py" not in copies:
        borrowed = [(top, _absolute(project, top, module)) for top, module in imported]
        for top, option in sorted(borrowed, key=lambda pair: pair[1].path not in copies):
            is_near = f"{folder}/".startswith(posixpath.dirname(top) + "/")
            if option.path in copies or (is_near and _is_package(project, option.folder)):
                return option
    if not package and (has_siblings or folder in roots or project.importers(path) or not path.endswith(".py")):
        return Placement(folder, MODULE)
    is_plug_in = not package and not _is_script(use.root) and project.files.naming("spec_from_file_location")
    need(not is_plug_in, "its file may be loaded by path, so import the guard there by hand")
    return Placement(folder, MODULE, is_either=True)


def _absolute(project: Project, package: str, member: str) -> Placement:
    home = _home(project, package, member)
    return Placement(home, f"{posixpath.relpath(home, posixpath.dirname(package)).replace('/', '.')}.{MODULE}")


def _home(project: Project, package: str, member: str) -> str:
    """The first folder on the way to a member that has modules of its own. One that has none is seldom shipped."""
    inner = package + "/" + member[len(package) + 1 :].partition("/")[0]
    is_folder = inner in project.modules and f"{inner}.py" not in project.files and inner not in project.files
    modules = (path for path in project.files if posixpath.dirname(path) == package)
    is_bare = all(path.endswith("/__init__.py") and not project.imports(path) for path in modules)
    return _home(project, inner, member) if is_folder and is_bare else package


def _is_package(project: Project, folder: str) -> bool:
    return f"{folder}/__init__.py" in project.files


def _own_imports(project: Project, names: list[str], path: str) -> Iterator[tuple[str, str]]:
    """The project's modules that a file imports by their full names, each behind its top-level package."""
    for name in (name for name in names if not name.startswith(".")):
        if module := project.resolve(name, path):
            yield module.removesuffix("".join(f"/{part}" for part in name.split(".")[1:])), module


def _package(project: Project, path: str, roots: Container[str]) -> str:
    """The top-level package that holds a file, or nothing."""
    folders = [posixpath.dirname(path)]
    while folders[-1] not in roots and posixpath.dirname(folders[-1]) in project.modules:
        folders.append(posixpath.dirname(folders[-1]))
    named = [folder for folder in folders if _is_imported_by_name(project, folder)]
    outermost = [folder for folder in named if not _is_package(project, posixpath.dirname(folder))]
    if named:
        return (outermost or named)[0]
    # An `__init__.py` in `src` or in the project's own folder is often there only for a tool's sake.
    found = folders[0] if _is_package(project, folders[0]) or _is_imported_relatively(project, path) else ""
    for folder in folders[1:] if found else ():
        if not _is_package(project, folder) or folder in roots or folder.endswith("/src"):
            break
        found = folder
    return found


def _is_imported_by_name(project: Project, folder: str) -> bool:
    name = posixpath.basename(folder)
    importers = project.files.matching(rb"(?:from|import) %s\b" % re.escape(name).encode())
    statement = rb"(?m)^[ \t]*(?:from|import) %s\b" % re.escape(name).encode()
    own = (path for path in importers if not project.is_test(path) and project.resolve(name, path) == folder)
    return any(project.files.has_in_code(path, statement) for path in own)


def _is_imported_relatively(project: Project, path: str) -> bool:
    name = re.escape(posixpath.basename(path).removesuffix(".py")).encode()
    pattern = rb"from \.[\w.]*\b%s import|from \.+ import[^\n]*\b%s\b" % (name, name)
    return any(project.files.has_in_code(importer, pattern) for importer in project.importers(path))


def _is_script(tree: Node) -> bool:
    is_guarded_main = any(node.kind == "if" and "__main__" in node.test.code for node in tree.kids)
    return is_guarded_main or any(node.kind in RUNS_ON_IMPORT for node in tree.kids)
