"""All the facts about a program, behind one door."""

from prefixlint.analyzer.frontend.facts.calls import Calls
from prefixlint.analyzer.frontend.facts.symbols import Symbols
from prefixlint.analyzer.frontend.facts.types import Typing
from prefixlint.analyzer.frontend.project import Project


class Program:
    def __init__(self, project: Project, paths: frozenset[str]) -> None:
        self.project = project
        self.symbols = Symbols(project, paths)
        self.typing = Typing(self.symbols)
        self.calls = Calls(self.symbols, self.typing)
