"""Turns the places where a trace may start into jobs, one for each module."""

from collections.abc import Generator, Iterator
from functools import reduce
from itertools import groupby
from operator import or_

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index.names import unit_of
from prefixlint.analyzer.interpreter.tracing.runner import Runner
from prefixlint.analyzer.interpreter.tracing.scouting import Scout
from prefixlint.analyzer.interpreter.tracing.tasks import Result, Task
from prefixlint.analyzer.model import Trace
from prefixlint.analyzer.slicing.callers import Callers

MAX_OPTIONAL = 60_000
"""Past this for one program, jobs start only where a conversation is known to be."""
MAX_TOTAL = 200_000
"""Past this, none starts, and the requests that no trace came to are reported as such."""
BATCH = 2
"""So many jobs run side by side. It is fixed, so that results do not depend on the number of processes."""


class Plan:
    """For one program. Outermost code first: what it does not turn out to trace well is then an entry point itself."""

    def __init__(self, callers: Callers) -> None:
        self.callers, self.scout = callers, Scout(callers)
        self.spent = 0
        self.traces: list[Trace] = []

    def tasks(self) -> Generator[list[Task], list[Result], None]:
        yield from self.scout.search()
        chain, starts = self.callers.chain(), self.scout.starts
        remaining = {unit for unit in starts if not self.callers.is_dead(unit)}
        while remaining:
            for batch in self._batches(remaining):
                known = [tops for tops in batch if len(tops) == 1 and tops[0] in self.scout.finished]
                new = [tops for tops in batch if tops not in known]
                lessons = (reduce(or_, (starts[unit].lessons for unit in tops)) for tops in new)
                results = yield [Task(tops, chain, own) for tops, own in zip(new, lessons, strict=True)]
                results += [self.scout.finished[tops[0]] for tops in known]
                for result in results:
                    self.spent += result.steps
                    self.traces += [result.trace] if result.trace else []
                    remaining -= _covered(result, self.scout.replaying)

    def _batches(self, remaining: set[Node]) -> Iterator[list[tuple[Node, ...]]]:
        groups = [tuple(group) for _, group in groupby(self.callers.tops(remaining), lambda unit: unit.root)]
        groups.sort(key=self.scout.replaying.isdisjoint)
        for at in range(0, len(groups), BATCH):
            batch = [tuple(unit for unit in group if unit in remaining) for group in groups[at : at + BATCH]]
            remaining.difference_update(*batch)
            yield [tops for tops in batch if tops and self._is_worth_it(tops)]

    def _senders(self, tops: tuple[Node, ...]) -> set[Node]:
        return {self.scout.starts[unit].sender for unit in tops}

    def _is_worth_it(self, tops: tuple[Node, ...]) -> bool:
        senders = self._senders(tops)
        is_optional = senders.isdisjoint(tops) and self.scout.replaying.isdisjoint(tops)
        return self.spent <= (MAX_OPTIONAL if is_optional else MAX_TOTAL)


def traces(programs: list[Callers], runner: Runner) -> list[list[Trace]]:
    """For each program."""
    plans = [Plan(callers) for callers in programs]
    runner.drive([plan.tasks() for plan in plans])
    return [plan.traces for plan in plans]


def _covered(result: Result, replaying: set[Node]) -> set[Node]:
    """The functions that need no job of their own after this one."""
    trace = result.trace
    if not trace or any(node.kind in ("def", "module") for node in trace.bounded):
        return set()
    through = {unit_of(node) for one in trace.requests if one.replays for node in (*one.stack, one.node)}
    return {unit for unit in result.executed if unit.kind != "module" and (unit in through or unit not in replaying)}
