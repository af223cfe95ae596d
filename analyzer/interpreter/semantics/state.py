"""What a trace is given, what its program has set up, and what it has seen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index.code import Code
from prefixlint.analyzer.interpreter.values.atoms import (
    Atom,
    Cell,
    Class,
    Function,
    Listing,
    Record,
    Thing,
    Unknown,
    Value,
)
from prefixlint.analyzer.interpreter.values.frames import Frame
from prefixlint.analyzer.model import Use
from prefixlint.analyzer.origins import Origin, Origins
from prefixlint.analyzer.slicing.chain import Chain


@dataclass
class Lessons:
    """What earlier traces found out about functions, so that later ones need not pay for it again."""

    wanted: set[Node] = field(default_factory=set)
    """Those that were skipped and then needed."""
    costly: dict[Node, int] = field(default_factory=dict)
    """Those that ran out of steps, with the most that they were given."""
    readers: dict[Node, Origins] = field(default_factory=dict)
    """Those that make only text or a number of a history, with the origins of what they gave."""

    def __or__(self, other: "Lessons") -> "Lessons":
        costly = {node: max(steps, self.costly.get(node, 0)) for node, steps in other.costly.items()}
        return Lessons(self.wanted | other.wanted, self.costly | costly, other.readers | self.readers)

    def __sub__(self, known: "Lessons") -> "Lessons":
        costly = {node: steps for node, steps in self.costly.items() if steps != known.costly.get(node)}
        readers = {node: origins for node, origins in self.readers.items() if node not in known.readers}
        return Lessons(self.wanted - known.wanted, costly, readers)


@dataclass(frozen=True)
class Program:
    """What a trace is given."""

    code: Code
    chain: Chain
    wrappers: Mapping[str, Mapping[str, str | int]]
    lessons: Lessons


@dataclass(frozen=True)
class Recall:
    given: list[tuple[tuple[Atom, ...], object]]
    reads: list[tuple[Cell, Value, object]]
    result: Value


@dataclass
class World:
    """What lasts from one call of an entry point to the next."""

    modules: dict[str, Frame] = field(default_factory=dict)
    externals: dict[str, Value] = field(default_factory=dict)
    memo: dict[object, Value] = field(default_factory=dict)
    recalls: dict[object, Recall] = field(default_factory=dict)
    instances: dict[Class, Record] = field(default_factory=dict)
    made_up: set[Atom] = field(default_factory=set)
    """Instances that stand for one that was not seen being made, and may be of a subclass."""
    handlers: dict[Node, Function] = field(default_factory=dict)
    decorated: dict[Unknown, list[tuple[Node, Function]]] = field(default_factory=dict)
    """Functions that an object from outside registered, each with its decorator."""
    timers: dict[Node, Value] = field(default_factory=dict)
    """The functions that may run at any time, and so between two requests."""
    hosted: dict[Record, Callable[[], None]] = field(default_factory=dict)
    """Agents that a framework's server may run, each with a turn of its conversation."""
    started: set[Record] = field(default_factory=set)
    saved: dict[str, Cell] = field(default_factory=dict)
    """What the program last wrote to each file, table or key."""
    shelved: list[Listing] = field(default_factory=list)
    """Lists in a mapping that saves itself."""
    related: dict[str, str] = field(default_factory=dict)
    """The table behind each name of a Django related manager."""
    newest_first: set[str] = field(default_factory=set)
    """The tables and lists that are read in that order."""

    def restarted(self) -> "World":
        """For the next run of the program, which keeps only what was saved."""
        return World(externals=self.externals, saved=self.saved, related=self.related, newest_first=self.newest_first)


@dataclass
class Seen:
    executed: set[Node] = field(default_factory=set)
    state_read: set[str] = field(default_factory=set)
    state_homes: set[str] = field(default_factory=set)
    """The files that read that state, or define it."""
    uses: dict[tuple[Node, object], Use] = field(default_factory=dict)
    cells: list[Cell] = field(default_factory=list)
    """The fields and outer variables that were read, in order."""
    changers: int = 0
    """How often a function has run that may change what it is handed."""
    steps_to_request: int = 0
    touches: int = 0
    """How often a list of messages has been read."""
    sites: dict[Atom, Node] = field(default_factory=dict)
    """The site at which each method from outside was last named."""
    passed: set[Node] = field(default_factory=set)
    """The sites that the trace came to."""
    forgotten: set[Thing] = field(default_factory=set)
    """Messages that the trace dropped to keep a history short."""
    needed: set[Node] = field(default_factory=set)
    """Functions that were skipped, and turned out to matter."""
    bounded: list[Node] = field(default_factory=list)
    abandoned: set[Node] = field(default_factory=set)
    """Functions that ran out of steps."""
    escapes: dict[Node, None] = field(default_factory=dict)
    unmodelled: dict[Node, None] = field(default_factory=dict)
    unknown_calls: dict[Origin, Node] = field(default_factory=dict)
    """The calls into packages with no model since the last request, by the origin that their results have."""
    echoed: dict[Node, Node] = field(default_factory=dict)
    unready: list[Node] = field(default_factory=list)
    first_blocks: dict[tuple[Node, int], None] = field(default_factory=dict)
    assumed: set[str] = field(default_factory=set)
