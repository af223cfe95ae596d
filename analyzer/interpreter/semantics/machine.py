"""The state of one trace, and the operations that every part of the interpreter shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.budget import Budget
from prefixlint.analyzer.interpreter.semantics.state import Context, Observations, World
from prefixlint.analyzer.interpreter.values import resets
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    UNSET,
    Atom,
    Cell,
    HeapObject,
    Item,
    ListObject,
    Record,
    Unknown,
    Value,
    just,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments, Frame
from prefixlint.analyzer.interpreter.values.heap import Heap, Junction, PathCondition
from prefixlint.analyzer.interpreter.values.inspect import is_old, origins_of, sent_messages, was_sent
from prefixlint.analyzer.interpreter.values.join import join_all
from prefixlint.analyzer.model import Request, Use
from prefixlint.analyzer.origins import NO_ORIGINS, Origin, Origins, causes

T = TypeVar("T")
NEAR = 3


@dataclass(slots=True)
class Iteration:
    """One iteration of a loop."""

    node: Node
    item: Item
    subject: HeapObject | None
    born: int
    order: Origins
    """What makes the order of its list unreliable."""
    over_turns: bool
    """Whether its list is a history."""
    drives: bool = False
    """Whether the loop makes requests."""


class Machine(ABC):
    def __init__(self, context: Context, main: Node) -> None:
        self.context, self.chain = context, context.chain
        self.program, self.project = context.program, context.program.project
        self.heap = Heap()
        self.world = World()
        self.seen = Observations()
        self.budget = Budget()
        self.now = 0
        self.stack = [Frame(main, 0)]
        self.iterations: list[Iteration] = []
        self.catchers: list[Junction] = []
        self.requests: list[Request] = []
        self.site: Node | None = None
        """The node that named the external method that is being called."""
        self.steady = NO_ORIGINS
        """Origins that select or reset a history, and so cannot change within one conversation."""
        self.caught = Cell(NONE, 0)
        """The handler that the path went through since its last request."""
        self.unanswered = Cell(NONE, 0)
        """The tick of a request whose reply the path has not stored yet."""

    @abstractmethod
    def eval(self, node: Node) -> Value: ...

    @abstractmethod
    def run(self, block: Node) -> None: ...

    @abstractmethod
    def statement(self, node: Node) -> None: ...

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
        return tuple(frame.call for frame in dict.fromkeys(self.stack) if frame.call)

    def tick(self) -> int:
        self.now += 1
        self.budget.steps += 1
        return self.now

    def fresh(self, kind: str, node: Node, detail: str = "") -> Origins:
        return frozenset({Origin(kind, self.tick(), detail, node)})

    def config(self, node: Node, name: str = "?") -> Value:
        """Something from outside that stays the same for the whole run."""
        return just(self.unknown(node, frozenset({Origin("config", 0, name, node)}), name))

    def listing(self, node: Node, items: Iterable[Item] = (), taint: Origins = NO_ORIGINS) -> Value:
        return just(ListObject(node, self.tick(), items, taint))

    def list_of(self, node: Node, values: Iterable[Value]) -> Value:
        return self.listing(node, (Item(value, node) for value in values))

    def record(self, node: Node, kind: str = "dict", /, **fields: Value) -> Record:
        return Record(node, self.tick(), kind, fields)

    def unknown(self, node: Node, origins: Origins = NO_ORIGINS, name: str = "?") -> Unknown:
        return Unknown(node, self.tick(), name, origins)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Run code outside the current branch and its undo trail, for work that happens once, such as an import."""
        saved = self.heap, self.iterations, self.catchers
        self.heap, self.iterations, self.catchers = Heap(), [], []
        try:
            with self.budget.exempt():
                yield
        finally:
            self.heap, self.iterations, self.catchers = saved

    def needs(self, origins: Iterable[Origin]) -> None:
        """Record that the skipped calls among these origins must be followed after all."""
        self.seen.needed.update(origin.node for origin in origins if origin.kind == "skipped" and origin.node)

    def names(self, site: Node, value: Value) -> None:
        """Record the site at which a request method is named, since it may be called far from there."""
        self.seen.passed.add(site)
        self.seen.sites.update(dict.fromkeys(value.each(Unknown), site))

    def reads(self, name: str, home: Node | None = None) -> None:
        """Record a read of state by code near a request, so that the writers of that state can be found later."""
        frame, seen = self.stack[-1], self.seen
        if frame.detour <= NEAR:
            seen.state_read.add(name)
            seen.state_homes.add(frame.node.source.path)
            if home:
                seen.state_homes.add(home.source.path)

    def use(self, listing: ListObject, kind: str, node: Node) -> None:
        """Remember who reads a history, since a fix must not surprise them."""
        if messages := sent_messages(listing.items):
            self.seen.uses.setdefault((node, messages[0].root), Use(kind, node, messages[0].root))

    def guard(self, node: Node, tested: Origins = NO_ORIGINS, iterations: Origins = NO_ORIGINS) -> PathCondition:
        subject = None
        for iteration in self.iterations:
            subject = iteration.subject if iteration.subject and not iteration.drives else subject
        if tested and subject and is_old(subject) and not _is_tool(subject):
            # What a message holds, and how it came to be in the list, is the same at each request.
            own, began, last = origins_of(just(subject), depth=2), self.iterations[-1].born, self.last_request
            tested = frozenset(
                [origin for origin in tested - own if origin.tick > (began if origin.kind == "choice" else last)]
            )
        return PathCondition(node, self.tick(), causes(tested) if tested else NO_ORIGINS, iterations, subject)

    def close(self, junction: Junction) -> None:
        """Continue from all the paths that reached the junction."""
        heap = self.heap
        if not junction.outcomes and heap.alive:
            return
        heap.leave(junction)
        heap.rewind(junction)
        if junction.outcomes:
            for outcome in junction.outcomes:
                self.budget.steps += len(outcome.writes)
            kept = resets.continuing(junction.outcomes, len(junction.guards))
            if len(kept) < len(junction.outcomes):
                self.steady |= resets.unchanged_origins(junction.outcomes, kept)
            heap.apply(join_all(junction.outcomes, kept, self.tick))
        else:
            heap.alive = False

    def branch(self, guard: PathCondition, paths: Sequence[Callable[[], Value | None]]) -> Value:
        """Run each path from the current state, and join the states and the results."""
        heap, result = self.heap, Cell(UNSET, self.now, self.frame)
        junction = heap.open()
        caller = self.frame.call
        for arm, path in enumerate(paths):
            heap.rewind(junction)
            heap.guards += (
                PathCondition(guard.node, guard.tick, guard.causes, guard.iterations, guard.subject, caller, arm),
            )
            if (value := path()) is not None:
                heap.write(result, value, guard.node)
            heap.leave(junction)
        self.close(junction)
        value = result.value
        assert isinstance(value, Value)
        return value

    def maybe(self, guard: PathCondition, path: Callable[[], object]) -> None:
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
        guard = self.guard(node, value.taint) if tested else self.guard(node, iterations=value.taint)
        return self.branch(guard, paths) if paths else UNSET


def _is_tool(item: HeapObject) -> bool:
    """Whether an untraced list item is a tool and not a message: only its `name` is ever read."""
    return isinstance(item, Unknown) and not was_sent(item) and item.fields.keys() == {"name"}
