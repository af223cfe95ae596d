"""Traces whole conversations, from the entry points that lead to their requests."""

from collections.abc import Mapping

from prefixlint.analyzer import faults
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index.graph import CallGraph
from prefixlint.analyzer.index.sites import Sought, request_sites
from prefixlint.analyzer.interpreter.compare import coverage
from prefixlint.analyzer.interpreter.compare.conversations import conversations
from prefixlint.analyzer.interpreter.tracing.jobs import traces
from prefixlint.analyzer.interpreter.tracing.runner import Runner
from prefixlint.analyzer.model import Analysis, Conversation
from prefixlint.analyzer.slicing.callers import programs


def trace(
    project: Project,
    files: Mapping[str, Sought],
    wrappers: Mapping[str, Mapping[str, str | int]],
    target_model: str | None,
) -> Analysis:
    graph = CallGraph(project)
    parts = programs(graph, request_sites(project, files))
    by_program = traces(parts, Runner(graph, wrappers))
    sites = [site for callers, own in zip(parts, by_program, strict=True) for site in coverage.sites(callers, own)]
    done = [one for own in by_program for one in own]
    unmodelled = {use for traced in done for use in traced.unmodelled}
    unfollowed = [site for site in sites if site.status == coverage.UNFOLLOWED]
    lost = {site.node.statement for site in unfollowed if site.source not in unmodelled}
    open_ended = {site.node.statement for site in unfollowed}
    found: list[Conversation] = []
    well_traced: set[Conversation] = set()
    for one in done:
        try:
            own = list(conversations(one, target_model))
        except Exception as error:
            project.errors[one.requests[0].node.source.path] = faults.internal(error)
            continue
        found += own
        whole = (each for each in own if each.steps and lost.isdisjoint(_statements(each)))
        well_traced.update(whole if not one.bounded and not one.escapes else ())
    return Analysis(
        conversations=tuple(found),
        bounded=tuple(dict.fromkeys(node for one in done for node in one.bounded)),
        unready=tuple(dict.fromkeys(node for one in done for node in one.unready)),
        sites=tuple(sites),
        passed=frozenset(node.statement for one in done for node in one.passed),
        complete=frozenset(each for each in well_traced if open_ended.isdisjoint(_statements(each))),
        well_traced=frozenset(well_traced),
    )


def _statements(conversation: Conversation) -> set[Node]:
    """Those that make its requests, or build the agent that does."""
    return {node.statement for one in conversation.requests for node in (one.node, one.site) if node}
