"""The state of one trace, and the operations that every part of the tracer shares."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TypeVar

from prefixlint.analyzer.index.project import Project
from prefixlint.analyzer.model import Request, Use
from prefixlint.analyzer.origins import NO_ORIGINS, Origin, Origins, causes
from prefixlint.analyzer.slicing.callers import Callers
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.tracing.effort import MAX_STEPS, Effort
from prefixlint.analyzer.values import resets
from prefixlint.analyzer.values.atoms import (
    NONE,
    UNSET,
    Atom,
    Cell,
    Class,
    Function,
    Item,
    Listing,
    Record,
    Thing,
    Unknown,
    Value,
    just,
)
from prefixlint.analyzer.values.heap import Guard, Heap, Junction
from prefixlint.analyzer.values.inspect import sent_messages
from prefixlint.analyzer.values.join import join_all

T = TypeVar("T")
NEAR = 3


class OutOfSteps(Exception):
    pass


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
    call: Node | None = None
    exit: Junction | None = None
    loops: list[tuple[Junction, Junction]] = field(default_factory=list)
    """Where `break` and `continue` go."""
    finals: list[Node] = field(default_factory=list)
    yields: Listing | None = None
    captured: bool = False
    finished: bool = False
    detour: int = 0
    """How many calls lie between it and code that leads to a request."""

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

    def get(self, index: int, name: str = "") -> Value:
        return self.positional[index] if index < len(self.positional) else self.named.get(name, UNSET)

    @property
    def has_unknown_names(self) -> bool:
        return bool(self.open) or "**" in self.named

    @property
    def values(self) -> list[Value]:
        return [*self.positional, *self.named.values()]


@dataclass
class Pass:
    """One time round a loop."""

    node: Node
    item: Item
    subject: Thing | None
    born: int
    order: Origins
    """What makes the order of its list unreliable."""
    drives: bool = False
    """Whether the loop makes requests."""


@dataclass(frozen=True)
class Program:
    """What every trace of a project shares."""

    project: Project
    callers: Callers
    wrappers: Mapping[str, Mapping[str, str | int]]
    wanted: set[str] = field(default_factory=set)
    """Modules that a trace skipped and then needed."""
    _generators: dict[Node, bool] = field(default_factory=dict)

    @cached_property
    def effort(self) -> Effort:
        return Effort(self.callers)

    def is_generator(self, function: Node) -> bool:
        if function not in self._generators:
            self._generators[function] = any("yield" in node.kind for node in function.walk(into_scopes=False))
        return self._generators[function]


class Machine(ABC):
    def __init__(self, program: Program, main: Node) -> None:
        self.program = program
        self.main = main
        self.needed: set[str] = set()
        """Modules that were skipped, and turned out to matter."""
        self.heap = Heap()
        self.now = 0
        self.steps = 0
        self.max_steps = MAX_STEPS
        self.spent = 0
        """The steps of the entry points called so far."""
        self.detour_began = 0
        self.stack = [Frame(main, 0)]
        self.passes: list[Pass] = []
        self.catchers: list[Junction] = []
        self.modules: dict[str, Frame] = {}
        self.externals: dict[str, Value] = {}
        self.memo: dict[object, Value] = {}
        self.instances: dict[Class, Record] = {}
        self.handlers: dict[Node, Function] = {}
        self.decorated: dict[Unknown, list[tuple[Node, Function]]] = {}
        """Functions that an object from outside registered, each with its decorator."""
        self.executed: set[Node] = set()
        self.state_read: set[str] = set()
        self.saved: dict[str, Cell] = {}
        """What the program last wrote to each file, table or key."""
        self.related: dict[str, str] = {}
        """The table behind each name of a Django related manager."""
        self.forgotten: set[Thing] = set()
        """Messages that the trace dropped to keep a history short."""
        self.steady = NO_ORIGINS
        """Values that pick a history, or reset it when they change."""
        self.tool_runs: Counter[Node] = Counter()
        self.reentries: Counter[Node] = Counter()
        self.loop_runs: Counter[Node] = Counter()
        self.requests: list[Request] = []
        self.uses: dict[tuple[Node, object], Use] = {}
        self.bounded: list[Node] = []
        self.unready: list[Node] = []
        self.caught = Cell(NONE, 0)
        """The handler that the path went through since its last request."""
        self.unanswered = Cell(NONE, 0)
        """The tick of a request whose reply the path has not stored yet."""

    @abstractmethod
    def eval(self, node: Node) -> Value: ...

    @abstractmethod
    def run(self, block: Node) -> None: ...

    @abstractmethod
    def call(self, callee: Value, arguments: Arguments) -> Value: ...

    @abstractmethod
    def method(self, owner: Atom, name: str, node: Node) -> Value | None:
        """The bound method, if the owner is of a project class that has it."""

    @abstractmethod
    def assign(self, target: Node, value: Value, site: Node) -> None: ...

    @property
    def frame(self) -> Frame:
        return self.stack[-1]

    @property
    def last_request(self) -> int:
        return self.requests[-1].tick if self.requests else 0

    @property
    def calls(self) -> tuple[Node, ...]:
        return tuple(frame.call for frame in self.stack if frame.call)

    def tick(self) -> int:
        self.now += 1
        self.steps += 1
        return self.now

    def fresh(self, kind: str, node: Node, detail: str = "") -> Origins:
        return frozenset({Origin(kind, self.tick(), detail, node)})

    def config(self, node: Node, name: str = "?") -> Value:
        """Something from outside that stays the same for the whole run."""
        return just(self.unknown(node, frozenset({Origin("config", 0, name, node)}), name))

    def listing(self, node: Node, items: Iterable[Item] = (), taint: Origins = NO_ORIGINS) -> Value:
        return just(Listing(node, self.tick(), items, taint))

    def list_of(self, node: Node, values: Iterable[Value]) -> Value:
        return self.listing(node, (Item(value, node) for value in values))

    def record(self, node: Node, kind: str = "dict", /, **fields: Value) -> Record:
        return Record(node, self.tick(), kind, fields)

    def unknown(self, node: Node, origins: Origins = NO_ORIGINS, name: str = "?") -> Unknown:
        return Unknown(node, self.tick(), name, origins)

    def reads(self, name: str) -> None:
        """State that code near a request reads is worth finding the writers of."""
        if self.frame.detour <= NEAR:
            self.state_read.add(name)

    def use(self, listing: Listing, kind: str, node: Node) -> None:
        """Remember who reads a history, since a fix must not surprise them."""
        if messages := sent_messages(listing.items):
            self.uses.setdefault((node, messages[0].root), Use(kind, node, messages[0].root))

    def guard(self, node: Node, tested: Origins = NO_ORIGINS, passes: Origins = NO_ORIGINS) -> Guard:
        subject = next((one.subject for one in reversed(self.passes) if one.subject and not one.drives), None)
        return Guard(node, self.tick(), causes(tested), passes, subject)

    def close(self, junction: Junction) -> None:
        """Continue from all the paths that reached the junction."""
        heap = self.heap
        if not junction.outcomes and heap.alive:
            return
        heap.leave(junction)
        heap.rewind(junction)
        if junction.outcomes:
            self.steps += sum(len(outcome.writes) for outcome in junction.outcomes)
            kept = resets.continuing(junction.outcomes)
            if len(kept) < len(junction.outcomes):
                self.steady |= resets.held_equal(junction.outcomes, kept)
            heap.apply(join_all(junction.outcomes, kept, self.tick))
        else:
            heap.alive = False

    def branch(self, guard: Guard, paths: Sequence[Callable[[], Value | None]]) -> Value:
        """Run each path from the current state, and join the states and the results."""
        heap, result = self.heap, Cell(UNSET, self.now, self.frame)
        junction = heap.open()
        caller = self.frame.call
        for arm, path in enumerate(paths):
            heap.rewind(junction)
            heap.guards += (Guard(guard.node, guard.tick, guard.causes, guard.passes, guard.subject, caller, arm),)
            if (value := path()) is not None:
                heap.write(result, value, guard.node)
            heap.leave(junction)
        self.close(junction)
        value = result.value
        assert isinstance(value, Value)
        return value

    def maybe(self, guard: Guard, path: Callable[[], object]) -> None:
        def taken() -> None:
            path()

        self.branch(guard, [taken, lambda: None])

    def each(
        self, node: Node, value: Value, options: Sequence[T], path: Callable[[T], Value | None], tested: bool = False
    ) -> Value:
        """Run a path for each thing that a value may be or, if `tested`, for each case that it picks among."""
        if len(options) == 1:
            return path(options[0]) or UNSET
        paths = [partial(path, option) for option in options]
        guard = self.guard(node, value.taint) if tested else self.guard(node, passes=value.taint)
        return self.branch(guard, paths) if paths else UNSET
