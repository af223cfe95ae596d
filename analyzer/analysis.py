"""The analyzer's front door: files in, conversations out."""

from collections.abc import Mapping
from dataclasses import dataclass

from prefixlint.analyzer import faults
from prefixlint.analyzer.index.project import Project
from prefixlint.analyzer.index.sites import request_files, request_sites
from prefixlint.analyzer.index.unmodelled import unmodelled_calls
from prefixlint.analyzer.model import TRY_RUN, Conversation, Site
from prefixlint.analyzer.syntax.node import Node

Wrappers = Mapping[str, Mapping[str, str | int]]


@dataclass(frozen=True)
class Traced:
    conversations: tuple[Conversation, ...] = ()
    bounded: tuple[Node, ...] = ()
    """Where a trace hit one of its bounds."""
    unready: tuple[Node, ...] = ()
    """Code that would take a compaction block for another kind."""
    sites: tuple[Site, ...] = ()


def trace(project: Project, focus: set[str], wrappers: Wrappers, target_model: str | None) -> Traced:
    """Every conversation that the files in `focus` can take part in."""
    among = project.connected(focus)
    unmodelled = [
        Site(call, "unfollowed", f"`{library}` builds these requests, and is not modelled; {TRY_RUN}")
        for call, library in unmodelled_calls(project, among)
    ]
    if not (files := request_files(project, wrappers, among)):
        return Traced(sites=tuple(unmodelled))
    likely = project.files.changed or files
    project.reader.prepare((path, project.files[path]) for path in likely)
    # Most projects make no request, and importing the tracer takes longer than finding that out.
    from prefixlint.analyzer.compare import coverage
    from prefixlint.analyzer.compare.conversations import conversations
    from prefixlint.analyzer.index.graph import CallGraph
    from prefixlint.analyzer.slicing.callers import programs
    from prefixlint.analyzer.tracing.jobs import traces
    from prefixlint.analyzer.tracing.runner import Runner

    graph = CallGraph(project)
    parts = programs(graph, request_sites(project, files))
    by_program = traces(parts, Runner(graph, wrappers))
    covered = [site for callers, own in zip(parts, by_program, strict=True) for site in coverage.sites(callers, own)]
    done = [one for own in by_program for one in own]
    found: list[Conversation] = []
    for one in done:
        try:
            found += conversations(one, target_model)
        except Exception as error:
            project.errors[one.requests[0].node.source.path] = faults.internal(error)
    bounded = dict.fromkeys(node for one in done for node in one.bounded)
    unready = dict.fromkeys(node for one in done for node in one.unready)
    return Traced(
        tuple(found),
        tuple(bounded),
        tuple(unready),
        tuple(sorted(covered + unmodelled, key=lambda one: one.node.order)),
    )
