"""All that a trace may ask about a project. Its result holds for as long as the answers stay the same."""

from abc import ABC, abstractmethod
from typing import Any

from prefixlint.analyzer.index.graph import CallGraph
from prefixlint.analyzer.index.names import unit_of, units
from prefixlint.analyzer.syntax.node import Node

Question = tuple[Any, ...]


class Code(ABC):
    def __init__(self) -> None:
        self.asked: dict[Question, Any] = {}

    @abstractmethod
    def answer(self, question: Question) -> Any: ...

    @abstractmethod
    def read(self, path: str) -> Node | None:
        """A file's tree, with no record that it was asked for."""

    def ask(self, *question: object) -> Any:
        if question not in self.asked:
            self.asked[question] = self.answer(question)
        return self.asked[question]

    def tree(self, path: str) -> Node | None:
        self.ask("digest", path)
        return self.read(path)

    def resolve(self, name: str, importer: Node) -> str | None:
        """The project's module that an import means."""
        module: str | None = self.ask("resolve", name, importer.source.path)
        return module

    def file_of(self, module: str) -> str | None:
        path: str | None = self.ask("file_of", module)
        return path

    def is_module(self, module: str) -> bool:
        return bool(self.ask("is_module", module))

    def spells(self, path: str, word: str) -> bool:
        return bool(self.ask("spells", path, word))

    def names_claude(self) -> bool:
        return bool(self.ask("names_claude"))

    def is_used(self, unit: Node) -> bool:
        """Whether other code may call it."""
        return bool(self.ask("is_used", unit.source.path, unit.start))

    def is_overridden(self, method: Node) -> bool:
        return bool(self.ask("is_overridden", method.source.path, method.start))


class ProjectCode(Code):
    def __init__(self, graph: CallGraph) -> None:
        super().__init__()
        self.graph, self.project = graph, graph.project

    def read(self, path: str) -> Node | None:
        return self.project.tree(path)

    def answer(self, question: Question) -> Any:
        project = self.project
        match question:
            case "digest", path:
                return project.files.digest(path)
            case "resolve", name, importer:
                return project.resolve(name, importer)
            case "file_of", module:
                return project.file_of(module)
            case "is_module", module:
                return module in project.modules
            case "spells", path, word:
                return word.encode() in project.files.get(path, b"")
            case "is_used", path, start:
                return any(unit_of(use) is not one for one in self._at(path, start) for use in self.graph.uses(one))
            case "is_overridden", path, start:
                return any(map(self.graph.overrides, self._at(path, start)))
        return project.names_claude

    def _at(self, path: str, start: int) -> list[Node]:
        return [unit for tree in self.project.read_all([path]) for unit in units(tree) if unit.start == start]
