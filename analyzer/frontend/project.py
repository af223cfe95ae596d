"""A project's files, and which of them an import means."""

import json
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import TypeVar

from prefixlint.analyzer.frontend.guarding import version_of
from prefixlint.analyzer.frontend.reader import Reader
from prefixlint.analyzer.frontend.source.contents import Contents, digest_of
from prefixlint.analyzer.frontend.source.text import Unreadable
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.frontend.syntax.trees import Tree

T = TypeVar("T")
# Described rather than read, even where the project holds a copy or a module of the same name.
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
IMPORT = re.compile(  # At the start of a line of a file, which may open with a BOM, or of a notebook's JSON.
    rb'[ \t"\xef\xbb\xbf]*(?:from[ \t]+([\w.\x80-\xff]+)[ \t]+)?import[ \t]+(\([^)]*\)|[^\r\n#;]*)'
)
CLAUDE = b"laude|nthropic|ANTHROPIC"
WORTH_KEEPING = 500_000
"""Fewer bytes are searched again in less time than their index takes to load."""
TEST_CODE = re.compile(
    rb"(?m)^[ \t\xef\xbb\xbf]*(?:(?:async )?def test|class Test|(?:from|import) [\w., ]*(?:py|unit)test\b)"
)
TEST_FILE = re.compile(r"(^|/)(tests?/|test_[^/]*$|[^/]*_test\.py$|conftest\.py$)")


def stem(path: str) -> str:
    """A module's identity: its path without `.py` or `/__init__.py`."""
    return path.removesuffix(".py").removesuffix("/__init__")


class Project:
    """Paths are absolute, with `/`."""

    def __init__(self, files: Mapping[str, bytes], reader: Reader) -> None:
        self.guards = {path for path, data in files.items() if version_of(path, data)}
        """The copies of the guard, which are not analyzed."""
        self.files = Contents({path: files[path] for path in files if path not in self.guards}, reader.digests)
        self.reader = reader
        self.trees: dict[str, Tree] = {}
        self.errors: dict[str, str] = {}
        self.known_imports: dict[str, set[str]] = {}
        self._tests: dict[str, bool] = {}
        self._known: set[str] = set()
        self._resolved: dict[tuple[str, str, bool], str | None] = {}
        self._path_users: dict[str, bool] = {}
        self._programs: dict[str, set[str]] = {}

    def resume(self) -> None:
        """Takes up what the last analysis of this folder found in the files that are still the same."""
        if self.files.size > WORTH_KEEPING and (kept := self.reader.recall(f"index of {self._top}")):
            earlier = json.loads(kept)
            self.files.resume(earlier)
            if earlier["digests"].keys() != set(self.files):
                self.files.forget("imports")  # A new or deleted file can change what any import means.

    def remember(self) -> None:
        if self.files.size > WORTH_KEEPING:
            self.reader.keep(f"index of {self._top}", json.dumps(self.files.index()).encode())

    def tree(self, path: str) -> Tree | None:
        if path not in self.trees and path not in self.errors:
            try:
                self.trees[path] = self.reader.read(path, self.files[path])
            except Unreadable as error:
                self.errors[path] = str(error)
        return self.trees.get(path)

    def read_all(self, paths: Iterable[str]) -> list[Node]:
        ordered = sorted(paths)
        self.reader.read_ahead((path, self.files[path]) for path in ordered)
        return [tree for path in ordered if (tree := self.tree(path))]

    def about(self, questions: Mapping[str, str], find: Callable[[Tree], T]) -> dict[str, T]:
        """Puts a question to the tree of each path. A file for which the last run knew the answer stays unread."""
        self.read_all(path for path, question in questions.items() if not self.files.knows(question, path))
        found = {}
        for path, question in sorted(questions.items()):
            self.files.opened.add(path)
            if self.files.knows(question, path) or path in self.trees:
                found[path] = self.files.fact(question, path, partial(self._answer, find, path))
        self._known.update(found)
        return found

    def _answer(self, find: Callable[[Tree], T], path: str) -> T:
        return find(self.trees[path])

    @property
    def parsed(self) -> int:
        """How many files' syntax the analysis rests on."""
        return len(self._known.union(self.trees))

    @cached_property
    def layout(self) -> str:
        """A digest of the paths, on which it depends what an import means."""
        return digest_of(ascii(sorted(self.files)).encode())

    def file_of(self, module: str) -> str | None:
        return self._files_by_module.get(module) or (module if module in self.files else None)

    @cached_property
    def _files_by_module(self) -> dict[str, str]:
        """Of `a.py` and `a/__init__.py`, the first."""
        paths = sorted((path for path in self.files if path.endswith(".py")), key=len, reverse=True)
        return {module: path for path in paths for module in (stem(path), path.removesuffix(".py"))}

    def is_test(self, path: str) -> bool:
        """A module that is only named like one, and that the program imports, is none."""
        if path not in self._tests:
            is_like_one = self._is_named_as_test(path) and TEST_CODE.search(self.files[path])
            self._tests[path] = "/tests/" in path[len(self._top) :] or bool(
                is_like_one and all(map(self._is_named_as_test, self.importers(path)))
            )
        return self._tests[path]

    def _is_named_as_test(self, path: str) -> bool:
        return bool(TEST_FILE.search(path[len(self._top) :]))

    @cached_property
    def names_claude(self) -> bool:
        is_near = any(re.search(CLAUDE, self.files[path]) for path in self.trees)
        return is_near or bool(self.files.matching(CLAUDE))

    @cached_property
    def _top(self) -> str:
        return posixpath.dirname(posixpath.commonprefix(list(self.files)))

    @cached_property
    def modules(self) -> set[str]:
        """Every module, and every folder as a namespace package."""
        found = {stem(path) for path in self.files}
        folders = {posixpath.dirname(module) for module in found}
        while folders := {folder for folder in folders if len(folder) >= max(len(self._top), 2)}:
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
        key = name, posixpath.dirname(importer), self._extends_path(importer)
        if key not in self._resolved:
            self._resolved[key] = self._relative(*key[:2]) if name.startswith(".") else self._absolute(*key)
        return self._resolved[key]

    def _extends_path(self, path: str) -> bool:
        """Such a file can import from any folder, also one that is a package."""
        if path not in self._path_users:
            self._path_users[path] = b"sys.path" in self.files.for_imports(path)
        return self._path_users[path]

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
        if path not in self.known_imports:
            self.known_imports[path] = set(self.files.fact("imports", path, lambda: self._scan_imports(path)))
        return self.known_imports[path]

    def _scan_imports(self, path: str) -> list[str]:
        data, names = self.files.for_imports(path), set()
        at = data.find(b"import ")
        while at >= 0:
            start = data.rfind(b"\n", 0, at) + 1
            if match := IMPORT.match(data, max(start, data.rfind(b"\r", start, at) + 1)):
                names |= _imported(match[1], match[2])
            at = data.find(b"import ", at + 7)
        modules = (self.resolve(name, path) for name in names)
        return list({file for module in modules if module and (file := self.file_of(module))})

    def importers(self, path: str) -> set[str]:
        return self._importers.get(path, set())

    def connected(self, paths: set[str]) -> set[str]:
        """The files that can be part of one program with any of these."""
        if len(paths) == len(self.files):
            return paths
        return closure(closure(paths, self.importers), self.imports)

    def program_of(self, path: str) -> set[str]:
        """`connected` for one file, which a trace asks for again and again."""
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
    while level := {other for one in level for other in neighbours(one)} - found:
        found |= level
    return found


def _imported(module: bytes | None, names: bytes) -> set[str]:
    members = set(re.findall(r"[\w.]+", names.decode(errors="replace")))
    if module is None:
        return members
    package = module.decode(errors="replace")
    if package.partition(".")[0] in EXTERNAL:
        return set()
    return {package, *(package + "." * (not package.endswith(".")) + member for member in members)}
