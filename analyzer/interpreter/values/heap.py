"""Mutable state that can be rewound, so that each branch runs from the same start and the results are joined."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.values.atoms import Cell, HeapObject
from prefixlint.analyzer.origins import NO_ORIGINS, Origins

if TYPE_CHECKING:
    from prefixlint.analyzer.interpreter.values.frames import Frame

Write = tuple[Any, Node | None]


@dataclass(eq=False, slots=True)
class PathCondition:
    """One term of the path condition: a test that the trace could not decide, and the arm that it took."""

    node: Node
    tick: int
    causes: Origins = NO_ORIGINS
    iterations: Origins = NO_ORIGINS
    """Earlier choices that this branch merely inherits, as a loop does over a list that a branch chose."""
    subject: HeapObject | None = None
    """The item of the innermost loop."""
    caller: Node | None = None
    arm: int | None = None


@dataclass(eq=False, slots=True)
class Outcome:
    writes: dict[Cell, Write]
    guards: tuple[PathCondition, ...]


@dataclass
class Junction:
    """A place where paths meet: the end of an `if`, a loop or a call."""

    mark: int
    guards: tuple[PathCondition, ...]
    outcomes: list[Outcome]
    ends: "Frame | None" = None
    """The frame of the call that returns at this junction. Its variables need no joining."""


class Heap:
    def __init__(self) -> None:
        self.trail: list[tuple[Cell, Any, Node | None]] = []
        self.guards: tuple[PathCondition, ...] = ()
        self.alive = True

    def write(self, cell: Cell, value: Any, site: Node | None) -> None:
        self.trail.append((cell, cell.value, cell.site))
        cell.value, cell.site = value, site

    def open(self) -> Junction:
        return Junction(len(self.trail), self.guards, [])

    def note(self, junction: Junction) -> None:
        """Record that the current path may jump to the junction."""
        if not self.alive:
            return
        ends = junction.ends if junction.ends and not junction.ends.captured else None
        writes: dict[Cell, Write] = {}
        for cell, _, _ in self.trail[junction.mark :]:
            frame = cell.frame
            if not frame or not (frame.finished or (frame is ends and cell is not frame.result)):
                writes[cell] = cell.value, cell.site
        junction.outcomes.append(Outcome(writes, self.guards))

    def leave(self, junction: Junction) -> None:
        self.note(junction)
        self.alive = False

    def rewind(self, junction: Junction) -> None:
        trail = self.trail
        while len(trail) > junction.mark:
            cell, value, site = trail.pop()
            cell.value, cell.site = value, site
        self.guards, self.alive = junction.guards, True

    def compact(self, junction: Junction) -> None:
        """Shorten the undo trail after a call, to the first write to each cell that outlives the call."""
        first = {entry[0]: entry for entry in reversed(self.trail[junction.mark :])}
        self.trail[junction.mark :] = [
            entry for cell, entry in reversed(first.items()) if not (cell.frame and cell.frame.finished)
        ]

    def apply(self, outcome: Outcome) -> None:
        for cell, write in outcome.writes.items():
            self.trail.append((cell, cell.value, cell.site))
            cell.value, cell.site = write
        self.guards = outcome.guards
