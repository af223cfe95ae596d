"""All that a trace may ask about a project. Its result holds for as long as the answers stay the same.

A trace that takes a module's tree depends on its outline. It must `enter` a function before it looks inside.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.frontend.syntax.trees import Tree
from prefixlint.analyzer.index import pieces, writers
from prefixlint.analyzer.index.graph import CallGraph
from prefixlint.analyzer.index.names import unit_of

Question = tuple[Any, ...]
OF_ONE_FILE: dict[str, Callable[..., Any]] = {
    "outline": pieces.outline,
    "piece": pieces.piece,
    "spelling": pieces.spelling,
    "writing": writers.writing,
    "calling": writers.calling,
    "naming": writers.naming,
}
"""Questions whose answers depend only on the file that they name first."""


class Code(ABC):
    def __init__(self) -> None:
        self.asked: dict[Question, Any] = {}
        self._entered: set[Node] = set()

    @abstractmethod
    def of_project(self, question: Question) -> Any: ...

    @abstractmethod
    def read(self, path: str) -> Tree | None:
        """A file's tree, with no record that it was asked for."""

    def answer(self, question: Question) -> Any:
        if question[0] not in OF_ONE_FILE:
            return self.of_project(question)
        tree = self.read(question[1])
        return tree and OF_ONE_FILE[question[0]](tree, *question[2:])

    def ask(self, *question: object) -> Any:
        if question not in self.asked:
            self.asked[question] = self.answer(question)
        return self.asked[question]

    def tree(self, path: str) -> Tree | None:
        self.ask("outline", path)
        return self.read(path)

    def enter(self, *nodes: Node) -> None:
        """The result depends on all of these functions, or of the functions around these nodes."""
        for node in nodes:
            if node not in self._entered:
                self._entered.add(node)
                tree = self.tree(node.source.path)
                if tree and (number := pieces.number_at(tree, node.end - 1)) is not None:
                    self.ask("piece", node.source.path, number)

    def search(self, scope: Node, word: str) -> None:
        """The result depends on all code in that file that has the word."""
        self.ask("spelling", scope.source.path, word)

    def text(self, node: Node) -> str:
        """Of the whole file."""
        self.ask("digest", node.source.path)
        return node.source.text

    def units(self, question: str, trees: Iterable[Node], *words: str) -> Iterator[Node]:
        """The functions of these modules that are `writing`, `calling` or `naming` the words."""
        return (tree.at(one) for tree in trees for one in self.ask(question, tree.source.path, *words))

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
        return bool(self.ask("is_used", unit.source.path, *unit.address))

    def is_overridden(self, method: Node) -> bool:
        return bool(self.ask("is_overridden", method.source.path, *method.address))


class ProjectCode(Code):
    def __init__(self, graph: CallGraph) -> None:
        super().__init__()
        self.graph, self.project = graph, graph.project

    def read(self, path: str) -> Tree | None:
        return self.project.tree(path) if path in self.project.files else None

    def of_project(self, question: Question) -> Any:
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
            case "is_used", path, *address:
                return any(unit_of(use) is not one for one in self._at(path, address) for use in self.graph.uses(one))
            case "is_overridden", path, *address:
                return any(map(self.graph.overrides, self._at(path, address)))
        return project.names_claude

    def _at(self, path: str, address: list[int]) -> list[Node]:
        nodes = [tree.at(address) for tree in self.project.read_all([path])]
        return [node for node in nodes if unit_of(node) is node]
