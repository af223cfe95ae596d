"""A unit of tracing. Its result depends only on the task and on what it asks about the code."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.state import Lessons
from prefixlint.analyzer.model import Trace
from prefixlint.analyzer.slicing.chain import Chain, name_of


@dataclass(frozen=True, eq=False)
class Task:
    tops: tuple[Node, ...]
    """Where it starts, all in one file."""
    chain: Chain
    lessons: Lessons
    trial_steps: int = 0
    """Set if it is a single call, to see if the function's callers matter."""

    def key(self, wrappers: Mapping[str, object]) -> str:
        lessons = self.lessons
        costly = sorted((name_of(node), steps) for node, steps in lessons.costly.items())
        readers = sorted(
            (name_of(node), sorted((one.kind, one.detail, name_of(one.node or node)) for one in kept))
            for node, kept in lessons.readers.items()
        )
        known = sorted(map(name_of, lessons.wanted)), costly, readers
        return repr([[*map(name_of, self.tops)], self.trial_steps, self.chain.digest, known, wrappers])


@dataclass(frozen=True)
class Result:
    trace: Trace | None = None
    steps: int = 0
    steps_to_request: int = 0
    executed: frozenset[Node] = frozenset()
    learned: Lessons = field(default_factory=Lessons)
    is_open: bool = False
    """Whether the history comes from outside the call, or outlives it."""
    fault: str = ""
