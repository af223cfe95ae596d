"""Turns the places where a trace may start into jobs, one for each module, and runs them."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from prefixlint.analyzer import faults
from prefixlint.analyzer.index.names import unit_of
from prefixlint.analyzer.interpret.machine import Machine
from prefixlint.analyzer.interpret.state import Program
from prefixlint.analyzer.model import Request, Trace
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.tracing import runs, scouting

MAX_SPENT = 500_000
"""Past this for one request, jobs start only where a conversation is known to be."""


def traces(program: Program) -> Iterator[Trace]:
    """Outermost code first. What it does not turn out to trace well is then an entry point itself."""
    callers = program.callers
    starts = scouting.starts(program)
    remaining = {unit for unit in starts.units if not callers.is_dead(unit)}
    spent = Counter[Node]()
    while remaining:
        for tree, group in groupby(callers.tops(remaining), lambda unit: unit.root):
            if tops := [unit for unit in group if unit in remaining]:
                remaining -= set(tops)
                senders = {starts.senders.get(unit, unit) for unit in tops}
                is_optional = senders.isdisjoint(tops) and starts.replaying.isdisjoint(tops)
                if is_optional and all(spent[sender] > MAX_SPENT for sender in senders):
                    continue
                try:
                    m = (len(tops) == 1 and starts.finished.get(tops[0])) or runs.run(program, tree, tops)
                except Exception as error:
                    program.project.errors[tree.source.path] = faults.internal(error)
                    continue
                if os.environ.get("DBG"):
                    print(
                        "JOB",
                        tops,
                        [t.text for t in tops],
                        m.budget.steps,
                        len(m.requests),
                        sum(r.replays for r in m.requests),
                        m.seen.bounded[:4],
                        flush=True,
                    )
                spent.update(dict.fromkeys(senders, m.budget.steps))
                remaining -= _covered(m, starts.replaying)
                yield _trace(m, tops)


def _covered(m: Machine, replaying: set[Node]) -> set[Node]:
    """The functions that need no job of their own after this one."""
    through = {unit for request in m.requests if request.replays for unit in _units(request)}
    if any(node.kind in ("def", "module") for node in m.seen.bounded):
        return set()
    return {unit for unit in m.seen.executed if unit.kind != "module" and (unit in through or unit not in replaying)}


def _units(request: Request) -> set[Node]:
    return {unit_of(node) for node in (*request.stack, request.node)}


def _trace(m: Machine, tops: list[Node]) -> Trace:
    seen = m.seen
    reads = "input_transformations" in seen.state_read
    found = tuple(m.requests), tuple(seen.uses.values()), frozenset(seen.forgotten), tuple(seen.bounded)
    return Trace(*found, reads, tuple(seen.unready), frozenset(seen.passed), tuple(tops))
