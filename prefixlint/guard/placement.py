"""Where a file's copy of the guard lives, and how the file imports it.

An import that fails would break the program, so each form rests on how the project already imports its own code.
"""

import posixpath
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from prefixlint.analyzer.frontend.guarding import MODULE
from prefixlint.analyzer.frontend.programs import loaders_of
from prefixlint.analyzer.frontend.project import Project, stem
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit.syntax import need

RUNS_ON_IMPORT = (ir.For, ir.While, ir.With)
RELATIVELY = r"from \.(?:[\w.]*\b%s import|\.* import.*\b%s\b)"


@dataclass(frozen=True)
class Placement:
    folder: str
    module: str
    """The module's name, as written in the import."""
    is_script_or_module: bool = False
    """Whether the file may be run as a script or imported from its package, which need different imports."""

    @property
    def path(self) -> str:
        return f"{self.folder}/{MODULE}.py"


def imports_ahead(use: Node) -> list[Node]:
    """The top-level imports that have certainly run before this statement."""
    return [node for node in use.root.kids if isinstance(node, (ir.Import, ir.ImportFrom)) and node.end <= use.start]


def imported_names(statement: Node) -> list[str]:
    return [statement.text] if isinstance(statement, ir.ImportFrom) else [alias.text for alias in statement.kids]


def place(project: Project, use: Node, roots: Container[str], copies: Container[str]) -> Placement:
    """Chooses where the guard goes for the file of `use`, and how that file imports it.

    `roots` are the projects' folders, and `copies` the paths of the guard's existing or planned copies.
    """
    path, folder = use.source.path, posixpath.dirname(use.source.path)
    names = [name for statement in imports_ahead(use) for name in imported_names(statement)]
    imported = list(_own_imports(project, names, path))
    package = _package(project, path, roots) if path.endswith(".py") else ""
    if package in ("", folder) and any(loaders_of(project, folder, project.files)):
        return Placement(posixpath.dirname(folder), MODULE)  # In that folder, the copy would be loaded as a plug-in.
    if package in dict(imported) and not _is_package(project, posixpath.dirname(package)):
        return _absolute(project, package, path)
    # The enclosing folders that the file's imports show to be on `sys.path`, nearest first.
    on_path = sorted({posixpath.dirname(top) for top, _ in imported if _holds(posixpath.dirname(top), path)})[::-1]
    is_bare = project.resolve(posixpath.basename(stem(path)), path) == stem(path)  # And not a library's name.
    is_top_level = folder in on_path or (is_bare and _is_imported_as(project, path, r"(?:from|import) %s\b"))
    is_plug_in = not project.importers(path) and project.layout.loads_by_path and not _is_script(use.root)
    is_member = package and (project.importers(path) or not (is_plug_in or _calls_on_import(use.root)))
    if any(name.startswith(".") for name in names) or (is_member and not is_top_level and not _is_script(use.root)):
        home = _home(project, package or folder, path)
        return Placement(home, "." * (1 + folder[len(home) :].count("/")) + MODULE)
    if not package and f"{folder}/{MODULE}.py" not in copies and (shared := _shared(project, imported, path, copies)):
        return shared
    if folder.endswith("/pages") and "streamlit" in names:  # Streamlit runs these from the main script's folder.
        return Placement(posixpath.dirname(folder), MODULE)
    if not package and (is_top_level or folder in roots or not path.endswith(".py")):
        return Placement(folder, MODULE)
    if not package and on_path:
        return Placement(on_path[0], MODULE)
    need(not is_plug_in, "its file may be loaded by path, so import the guard there by hand")
    return Placement(folder, MODULE, is_script_or_module=True)


def _holds(folder: str, path: str) -> bool:
    return path.startswith(f"{folder}/")


def _shared(project: Project, imported: list[tuple[str, str]], path: str, copies: Container[str]) -> Placement | None:
    """The copy in a package that the script imports, which is preferred because the package is what gets shipped."""
    options = [(top, _absolute(project, top, module)) for top, module in imported]
    own = (
        option
        for top, option in options
        if _holds(posixpath.dirname(top), path) and _is_package(project, option.folder)
    )
    return next((option for _, option in options if option.path in copies), None) or next(own, None)


def _absolute(project: Project, package: str, member: str) -> Placement:
    home = _home(project, package, member)
    return Placement(home, f"{posixpath.relpath(home, posixpath.dirname(package)).replace('/', '.')}.{MODULE}")


def _home(project: Project, package: str, member: str) -> str:
    """The folder for the copy: the package, or the member's subfolder if the package is only a namespace.

    A namespace folder itself is seldom shipped.
    """
    inner = package + "/" + member[len(package) + 1 :].partition("/")[0]
    entries = {module for module in project.modules if posixpath.dirname(module) == package}
    has_modules = any(f"{entry}.py" in project.files for entry in entries)
    is_namespace = not has_modules and (len(entries) == 1 or not _is_package(project, package))
    return inner if is_namespace and inner in entries else package


def _is_package(project: Project, folder: str) -> bool:
    return f"{folder}/__init__.py" in project.files


def _own_imports(project: Project, names: list[str], path: str) -> Iterator[tuple[str, str]]:
    """Yields (top-level package, module) for each of the project's modules that a file imports absolutely."""
    for name in (name for name in names if not name.startswith(".")):
        if module := project.resolve(name, path):
            yield module.removesuffix("".join(f"/{part}" for part in name.split(".")[1:])), module


def _package(project: Project, path: str, roots: Container[str]) -> str:
    """The top-level package that holds a file, or an empty string."""
    folders = [posixpath.dirname(path)]
    while folders[-1] not in roots and posixpath.dirname(folders[-1]) in project.modules:
        folders.append(posixpath.dirname(folders[-1]))
    named = [folder for folder in folders if _is_imported_by_name(project, folder)]
    outermost = [folder for folder in named if not _is_package(project, posixpath.dirname(folder))]
    if named:
        return (outermost or named)[0]
    # An `__init__.py` in `src` or in the project's own folder is often there only for a tool's sake.
    found = folders[0] if _is_package(project, folders[0]) or _is_imported_as(project, path, RELATIVELY) else ""
    for folder in folders[1:] if found else ():
        if not _is_package(project, folder) or folder in roots or folder.endswith("/src"):
            break
        found = folder
    return found


def _is_imported_by_name(project: Project, folder: str) -> bool:
    name = posixpath.basename(folder)
    importers = (path for word in (b"from ", b"import ") for path in project.files.naming(name, word))
    statement = rb"(?m)^[ \t]*(?:from|import) %s\b" % re.escape(name).encode()
    own = (path for path in importers if not project.is_test(path) and project.resolve(name, path) == folder)
    return any(project.files.has_in_code(path, statement) for path in own)


def _is_imported_as(project: Project, path: str, statement: str) -> bool:
    """Whether an importer has this statement, a pattern with `%s` for the module's own name."""
    name = re.escape(posixpath.basename(path).removesuffix(".py"))
    pattern = rb"(?m)^[ \t]*" + statement.replace("%s", name).encode()
    return any(project.files.has_in_code(importer, pattern) for importer in project.importers(path))


def _calls_on_import(tree: Node) -> bool:
    return any(isinstance(node, ir.Expr) and isinstance(node.value, ir.Call) for node in tree.kids)


def _is_script(tree: Node) -> bool:
    is_guarded_main = any(isinstance(node, ir.If) and "__main__" in node.test.code for node in tree.kids)
    return is_guarded_main or any(isinstance(node, RUNS_ON_IMPORT) for node in tree.kids)
