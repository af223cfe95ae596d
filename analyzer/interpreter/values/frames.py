"""Stack frames, call arguments and variable lookup."""

from collections.abc import Callable
from dataclasses import dataclass, field

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.values.atoms import UNSET, Cell, Class, Function, ListObject, Unknown, Value
from prefixlint.analyzer.interpreter.values.heap import Junction


@dataclass(eq=False)
class Frame:
    node: Node
    born: int
    parent: "Frame | None" = None
    """The enclosing scope."""
    cells: dict[str, Cell] = field(default_factory=dict)
    outer: set[str] = field(default_factory=set)
    """Names declared `nonlocal`."""
    globals: set[str] = field(default_factory=set)
    stars: list[str] = field(default_factory=list)
    function: Function | None = None
    owner: Class | None = None
    """The class whose body this is."""
    call: Node | None = None
    exit: Junction | None = None
    loops: list[tuple[Junction, Junction]] = field(default_factory=list)
    """Where `break` and `continue` go."""
    finals: list[Node] = field(default_factory=list)
    yields: ListObject | None = None
    consumer: "Callable[[Value], None] | None" = None
    """The body of the loop that takes what a generator yields."""
    captured: bool = False
    finished: bool = False
    detour: int = 0
    """How many calls lie between this frame and code that leads to a request."""

    def __post_init__(self) -> None:
        self.result = Cell(UNSET, self.born, self)

    @property
    def module(self) -> "Frame":
        return self.parent.module if self.parent else self

    def cell(self, name: str) -> Cell:
        if name not in self.cells:
            self.cells[name] = Cell(UNSET, self.born, self if self.parent else None)
        return self.cells[name]


@dataclass
class Arguments:
    node: Node
    positional: list[Value] = field(default_factory=list)
    named: dict[str, Value] = field(default_factory=dict)
    open: Unknown | None = None
    """A `**` argument whose keys are not known."""
    consumer: Callable[[Value], None] | None = None
    """The body of the `for` loop that iterates over the call's result."""

    def get(self, index: int, name: str = "") -> Value:
        return self.positional[index] if index < len(self.positional) else self.named.get(name, UNSET)

    def keyword(self, name: str) -> Value:
        return self.named.get(name, UNSET)

    @property
    def has_unknown_names(self) -> bool:
        return bool(self.open) or "**" in self.named

    @property
    def values(self) -> list[Value]:
        return [*self.positional, *self.named.values()]


def find_cell(frame: Frame, name: str) -> Cell | None:
    scope: Frame | None = frame.module if name in frame.globals else frame
    while scope:
        cell = scope.cells.get(name)
        if cell and cell.value.atoms and (scope is frame or not isinstance(scope.node, ir.ClassDef)):
            return cell
        scope = scope.parent
    return None


def cell_to_write(frame: Frame, name: str) -> Cell:
    if name in frame.globals:
        return frame.module.cell(name)
    outer = find_cell(frame.parent, name) if name in frame.outer and frame.parent else None
    return outer or frame.cell(name)


def capture(frame: Frame) -> Frame:
    """Mark a frame and its enclosing scopes as captured by a closure, so that their variables outlive their calls."""
    scope: Frame | None = frame
    while scope:
        scope.captured = True
        scope = scope.parent
    return frame
