"""Counts steps rather than seconds, so that results do not depend on the machine."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from prefixlint.analyzer.frontend.syntax.node import Node

JOB_STEPS = 150_000
"""After this many steps, a job calls no further entry point."""
ENTRY_STEPS = 120_000
"""The steps allowed for one call of one entry point."""
FIRST_STEPS = 40_000
"""The lower allowance that applies until the trace has seen a reply stored."""


class OutOfSteps(Exception):
    pass


class Budget:
    def __init__(self) -> None:
        self.steps = 0
        self.job_steps = JOB_STEPS
        self.entry_steps = self.limit = FIRST_STEPS
        """`limit` is the nearest of the deadlines."""
        self._deadlines = [FIRST_STEPS]
        self.runs: defaultdict[str, Counter[Node]] = defaultdict(Counter)
        """How often each loop, call or tool has run, so that repeats that show nothing new can be skipped."""

    def begin(self) -> None:
        self.limit = self.steps + self.entry_steps
        self._deadlines = [self.limit]
        self.forget("turn")
        self.forget("self-contained")

    def widen(self) -> None:
        """Raise the entry point's allowance to `ENTRY_STEPS`, once a conversation has been found."""
        if self.entry_steps == FIRST_STEPS:
            self.entry_steps = ENTRY_STEPS
            self._deadlines[0] += ENTRY_STEPS - FIRST_STEPS
            self.limit = min(self._deadlines)

    def charge(self, steps: int) -> None:
        """Charge steps to the calls in progress, but not to the entry point."""
        self._deadlines[1:] = [deadline - steps for deadline in self._deadlines[1:]]
        self.limit = min(self._deadlines)

    def forget(self, kind: str) -> None:
        self.runs[kind].clear()

    @property
    def is_spent(self) -> bool:
        return self.steps > self.limit

    @contextmanager
    def within(self, steps: int) -> Iterator[None]:
        self._deadlines.append(self.steps + steps)
        self.limit = min(self._deadlines)
        try:
            yield
        finally:
            self._deadlines.pop()
            self.limit = min(self._deadlines)

    @contextmanager
    def exempt(self) -> Iterator[None]:
        """Charge the steps taken in this block to the entry point only, and not to the calls in progress."""
        (whole, *inner), began = self._deadlines, self.steps
        self._deadlines, self.limit = [whole], whole
        try:
            yield
        finally:
            self._deadlines = [self._deadlines[0], *(deadline + self.steps - began for deadline in inner)]
            self.limit = min(self._deadlines)
