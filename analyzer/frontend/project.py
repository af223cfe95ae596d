"""A project's files, and which of them an import means."""

import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple, TypeVar

from prefixlint.analyzer.frontend.facts.module import Module
from prefixlint.analyzer.frontend.guarding import without_guards
from prefixlint.analyzer.frontend.reader import File, Reader
from prefixlint.analyzer.frontend.source.contents import Answers, Contents
from prefixlint.analyzer.frontend.source.files import GUARD
from prefixlint.analyzer.frontend.source.text import Unreadable
from prefixlint.analyzer.frontend.syntax import ir

T = TypeVar("T")
# These imports never resolve to the project's files, even if it has a copy or a module of the same name.
EXTERNAL = sys.stdlib_module_names | {"anthropic", "openai", "litellm", "boto3", "streamlit", "pydantic", "redis"}
EXTERNAL |= {
    "langchain",
    "langchain_core",
    "langchain_anthropic",
    "pydantic_ai",
    "claude_agent_sdk",
    "httpx",
    "any_llm",
}
CLAUDE = b"laude|nthropic|ANTHROPIC"
TEST_CODE = re.compile(
    rb"(?m)^[ \t\xef\xbb\xbf]*(?:(?:async )?def test|class Test|(?:from|import) [\w., ]*(?:py|unit)test\b)"
)
TEST_FILE = re.compile(r"(^|/)(tests?/|test_[^/]*$|[^/]*_test\.py$|conftest\.py$)")


def stem(path: str) -> str:
    """A module's identity: its path without `.py` or `/__init__.py`."""
    return path.removesuffix(".py").removesuffix("/__init__")


class Layout(NamedTuple):
    """The facts about a whole project that are still needed after it is divided into programs."""

    top: str
    """The folder that holds all the files."""
    guards: frozenset[str]
    """The paths of the guard's copies, which are not analyzed."""
    loads_by_path: bool
    """Whether some file loads a module from a path, so that any file may be run outside its package."""
    packaging_files: dict[str, bytes]
    """The files that bear on where the guard can go: each `setup.py`, and other modules with the guard's name."""


def top_folder(paths: Iterable[str]) -> str:
    return posixpath.dirname(posixpath.commonprefix(list(paths)))


class Project:
    """A set of source files, with their trees and import graph. Paths are absolute and use `/`."""

    def __init__(self, files: Contents, reader: Reader, layout: Layout) -> None:
        self.files, self.reader, self.layout = files, reader, layout
        self.top, self.guards = layout.top, layout.guards
        self.trees: dict[str, ir.Module] = {}
        self.errors: dict[str, str] = {}
        self._imports: dict[str, set[str]] = {}
        self._tests: dict[str, bool] = {}
        self._resolved: dict[tuple[str, str, bool], str | None] = {}
        self._programs: dict[str, set[str]] = {}

    @classmethod
    def of(cls, files: Mapping[str, bytes], earlier: Answers | None = None, changed: Collection[str] = ()) -> "Project":
        """Builds a project from all of its files. `earlier` and `changed` are passed on to `Contents`."""
        analyzed = without_guards(files)
        contents = Contents(analyzed, earlier, analyzed.keys() & changed)
        packaging_files = {
            path: analyzed[path] for path in sorted(analyzed) if path.endswith(("/setup.py", f"/{GUARD}.py"))
        }
        guards, loaders = frozenset(files.keys() - analyzed.keys()), contents.matching(rb"spec_from_file_location\b")
        return cls(contents, Reader(), Layout(top_folder(analyzed), guards, bool(loaders), packaging_files))

    def edited(self, changed: Mapping[str, bytes]) -> "Project":
        """The project after a fix."""
        analyzed = without_guards(changed)
        layout = self.layout._replace(guards=self.guards.union(changed.keys() - analyzed.keys()))
        return Project(self.files.edited(analyzed), self.reader, layout)

    def file(self, path: str) -> File:
        return self.reader.file(path, self.files[path])

    def tree(self, path: str) -> ir.Module | None:
        """The file's `ir` tree, or None if the file cannot be read, which is then recorded in `errors`."""
        if path not in self.trees and (tree := self._read(path, lambda file: file.tree)):
            self.trees[path] = tree
        return self.trees.get(path)

    def module(self, path: str) -> Module | None:
        """The file's indexed `ast` tree, or None if the file cannot be read, which is then recorded in `errors`."""
        return self._read(path, lambda file: file.module)

    def read_all(self, paths: Iterable[str]) -> list[ir.Module]:
        return [tree for path in sorted(paths) if (tree := self.tree(path))]

    def check_syntax(self, path: str) -> None:
        self._read(path, lambda file: file.native_tree or file.tree)

    def _read(self, path: str, part: Callable[[File], T]) -> T | None:
        file = self.file(path)
        if not file.problem:
            try:
                return part(file)
            except Unreadable as error:
                file.problem = str(error)
        self.errors[path] = file.problem
        return None

    def file_of(self, module: str) -> str | None:
        return self._files_by_module.get(module) or (module if module in self.files else None)

    @cached_property
    def _files_by_module(self) -> dict[str, str]:
        """Maps each module to its file. If both `a.py` and `a/__init__.py` exist, `a.py` wins."""
        paths = sorted((path for path in self.files if path.endswith(".py")), key=len, reverse=True)
        return {module: path for path in paths for module in (stem(path), path.removesuffix(".py"))}

    def is_test(self, path: str) -> bool:
        """Whether a file is under `tests/`, or has a test's name and code and is imported only by tests."""
        if path not in self._tests:
            is_like_one = self._is_named_as_test(path) and TEST_CODE.search(self.files[path])
            self._tests[path] = "/tests/" in path[len(self.top) :] or bool(
                is_like_one and all(map(self._is_named_as_test, self.importers(path)))
            )
        return self._tests[path]

    def _is_named_as_test(self, path: str) -> bool:
        return bool(TEST_FILE.search(path[len(self.top) :]))

    @property
    def names_claude(self) -> bool:
        return bool(self.files.matching(CLAUDE))

    @cached_property
    def modules(self) -> set[str]:
        """Every module, and every folder as a namespace package."""
        found = {stem(path) for path in self.files}
        folders = {posixpath.dirname(module) for module in found}
        while folders := {folder for folder in folders if len(folder) >= max(len(self.top), 2)}:
            found |= folders
            folders = {posixpath.dirname(folder) for folder in folders}
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        named = defaultdict(list)
        for module in sorted(self.modules):
            named[posixpath.basename(module)].append(module)
        return named

    def resolve(self, name: str, importer: str) -> str | None:
        """The module that `import name` means in the file `importer`, if it is the project's own."""
        if name.rpartition(".")[2] not in self._by_name and not name.endswith("."):
            return None
        key = name, importer.rpartition("/")[0], importer in self._path_users
        if key not in self._resolved:
            self._resolved[key] = self._relative(*key[:2]) if name.startswith(".") else self._absolute(*key)
        return self._resolved[key]

    @cached_property
    def _path_users(self) -> set[str]:
        """The files that use `sys.path`. They can import from any folder, even from one inside a package."""
        return set(self.files.matching(rb"sys\.path"))

    def _relative(self, name: str, folder: str) -> str | None:
        rest = name.lstrip(".")
        ups = [".."] * (len(name) - len(rest) - 1)
        module = posixpath.normpath(posixpath.join(folder, *ups, *rest.split(".")))
        return module if module in self.modules else None

    def _absolute(self, name: str, folder: str, anywhere: bool) -> str | None:
        parts = name.split(".")
        if parts[0] in EXTERNAL:
            return None
        suffix = "/" + "/".join(parts)
        ranked = []
        for module in self._by_name.get(parts[-1], []):
            base = module.removesuffix(suffix)
            above = (folder + "/").startswith(base + "/")
            in_package = base + "/__init__.py" in self.files
            if module.endswith(suffix) and (above or anywhere or not in_package):
                shared = len(posixpath.commonprefix([base, folder]))
                ranked.append((self.file_of(module) is not None, above, not in_package, shared, module))
        return max(ranked)[-1] if ranked else None

    def imports(self, path: str) -> set[str]:
        """The project files that a file imports, found without parsing it."""
        if path not in self._imports:
            modules = (self.resolve(name, path) for name in self.files.imported_names(path))
            self._imports[path] = {file for module in modules if module and (file := self.file_of(module))}
        return self._imports[path]

    def importers(self, path: str) -> set[str]:
        return self._importers.get(path, set())

    def connected(self, paths: set[str]) -> set[str]:
        """The files that can be part of one program with any of these."""
        if len(paths) == len(self.files):
            return paths
        return closure(closure(paths, self.importers), self.imports)

    def program_of(self, path: str) -> set[str]:
        """The cached result of `connected` for one file, which a trace asks for repeatedly."""
        if path not in self._programs:
            self._programs[path] = self.connected({path})
        return self._programs[path]

    @cached_property
    def _importers(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path in self.files:
            for imported in self.imports(path):
                found[imported].add(path)
        return found


def closure(start: set[T], neighbours: Callable[[T], set[T]]) -> set[T]:
    found, level = set(start), start
    while level := {other for node in level for other in neighbours(node)} - found:
        found |= level
    return found
