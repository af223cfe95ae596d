"""Runs the entry points of a call chain as jobs, one for each module, for as long as the budget lasts."""

from collections.abc import Iterator
from itertools import groupby

from prefixlint.analyzer.faults import reported_as_error
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.source import garbage
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.state import Context
from prefixlint.analyzer.interpreter.tracing.runs import run_job
from prefixlint.analyzer.locator.call_chain import CallChain
from prefixlint.analyzer.model import Trace

MAX_OPTIONAL = 60_000
"""After this many steps, only entry points that contain a request or a known conversation turn are run."""
MAX_TOTAL = 200_000
"""After this many steps no job starts, and the requests that no trace reached are reported as such."""


def traces(context: Context) -> list[Trace]:
    """Trace a call chain, outermost code first. A function that is not covered that way then gets its own job."""
    chain, project, found, spent = context.chain, context.program.project, [], 0
    remaining, essential = set(chain.entry_points), chain.turns | set(map(ir.top_level, chain.sites))
    for group in _jobs(chain, remaining, project):
        project.reader.raise_if_outdated()
        entry_points = [member for member in group if spent <= MAX_OPTIONAL or member in essential]
        if entry_points and spent <= MAX_TOTAL:
            with reported_as_error(project.errors, entry_points[0].source.path):
                trace, steps = run_job(context, entry_points)
                found.append(trace)
                spent += steps
                remaining -= _covered(trace, chain)
            garbage.collect()
    return found


def _jobs(chain: CallChain, remaining: set[Node], project: Project) -> Iterator[list[Node]]:
    """Yield each job's entry points and remove them from `remaining`, which the caller shrinks too. Tests come last."""
    while remaining:
        own = {member for member in remaining if not project.is_test(member.source.path)}
        groups = [list(group) for _, group in groupby(chain.outermost(own or remaining), lambda member: member.source)]
        for group in sorted(groups, key=chain.turns.isdisjoint):
            if entry_points := [member for member in group if member in remaining]:
                remaining.difference_update(entry_points)
                yield entry_points


def _covered(trace: Trace, chain: CallChain) -> set[Node]:
    """The functions that need no job of their own after this trace."""
    if any(isinstance(node, (ir.FunctionDef, ir.Module)) for node in trace.bounded):
        return set()
    replaying = (request for request in trace.requests if request.replays)
    through = {ir.top_level(call) for request in replaying for call in (*request.stack, request.node)}
    functions = (function for function in trace.executed if not isinstance(function, ir.Module))
    return {function for function in functions if function in through or function not in chain.turns}
