"""The inputs of a trace, the state of the traced program, and what the trace has observed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.values.atoms import (
    Atom,
    Cell,
    Class,
    Function,
    HeapObject,
    ListObject,
    Record,
    Unknown,
    Value,
)
from prefixlint.analyzer.interpreter.values.frames import Frame
from prefixlint.analyzer.locator.call_chain import CallChain
from prefixlint.analyzer.model import Use
from prefixlint.analyzer.origins import Origin

Wrappers = Mapping[str, Mapping[str, str | int]]
"""The functions that the settings declare to make a request, with the parameter for each part of it."""


@dataclass(frozen=True)
class Context:
    """What all the traces of one call chain share."""

    program: Program
    chain: CallChain
    wrappers: Wrappers
    wanted: set[Node] = field(default_factory=set)
    """The functions that an earlier trace skipped and then needed."""
    costly: dict[Node, int] = field(default_factory=dict)
    """The functions that ran out of steps, with the most that they were given."""


@dataclass
class World:
    """The program state that lasts from one call of an entry point to the next."""

    modules: dict[str, Frame] = field(default_factory=dict)
    externals: dict[str, Value] = field(default_factory=dict)
    memo: dict[object, Value] = field(default_factory=dict)
    instances: dict[Class, Record] = field(default_factory=dict)
    made_up: set[Atom] = field(default_factory=set)
    """Synthetic instances. Each stands for an object whose construction was not traced, which may be of a subclass."""
    handlers: dict[Node, Function] = field(default_factory=dict)
    decorated: dict[Unknown, list[tuple[Node, Function]]] = field(default_factory=dict)
    """Functions that an object from outside registered, each with its decorator."""
    timers: dict[Node, Value] = field(default_factory=dict)
    """The functions that may run at any time, and so between two requests."""
    hosted: dict[Record, Callable[[], None]] = field(default_factory=dict)
    """Agents that a framework's server may run, each with a callback that runs one turn of its conversation."""
    started: set[Record] = field(default_factory=set)
    saved: dict[str, Cell] = field(default_factory=dict)
    """What the program last wrote to each file, table or key."""
    persisted_lists: list[ListObject] = field(default_factory=list)
    """Lists in a mapping that saves itself."""
    related: dict[str, str] = field(default_factory=dict)
    """The table behind each name of a Django related manager."""
    newest_first: set[str] = field(default_factory=set)
    """The tables and lists that are read newest first."""

    def restarted(self) -> "World":
        """The state for the next run of the program, which keeps only what lives outside it, such as saved data."""
        return World(externals=self.externals, saved=self.saved, related=self.related, newest_first=self.newest_first)


@dataclass
class Observations:
    executed: set[Node] = field(default_factory=set)
    state_read: set[str] = field(default_factory=set)
    state_homes: set[str] = field(default_factory=set)
    """The files that read or define the names in `state_read`."""
    uses: dict[tuple[Node, object], Use] = field(default_factory=dict)
    sites: dict[Atom, Node] = field(default_factory=dict)
    """The site at which each method from outside was last named."""
    passed: set[Node] = field(default_factory=set)
    """The request sites that the trace reached."""
    forgotten: set[HeapObject] = field(default_factory=set)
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
    compaction_hazards: list[Node] = field(default_factory=list)
    first_blocks: dict[tuple[Node, int], None] = field(default_factory=dict)
    assumed: set[str] = field(default_factory=set)
