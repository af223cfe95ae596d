"""The resolver: what the names, types and calls of a program mean."""

from prefixlint.analyzer.frontend.facts.calls import Calls
from prefixlint.analyzer.frontend.facts.symbols import Symbols
from prefixlint.analyzer.frontend.facts.types import Typing
from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.project import Project


class Program:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.symbols = Symbols(project)
        self.typing = Typing(self.symbols)
        self.calls = Calls(self.symbols, self.typing)


@memoized
def resolver(project: Project) -> Program:
    """The project's one `Program`. The locator, the interpreter, the fixes and the guard share its cached answers."""
    return Program(project)
