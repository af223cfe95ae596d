"""Locates and judges every conversation, traces those that are short enough, and accounts for each request."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from prefixlint.analyzer.frontend.facts.program import resolver
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.source import garbage
from prefixlint.analyzer.interpreter.semantics.state import Wrappers
from prefixlint.analyzer.interpreter.tracing.whole import trace
from prefixlint.analyzer.libraries.catalog.patterns import COMPLETIONS, OTHER_COMPLETIONS, SDK_METHODS
from prefixlint.analyzer.locator.entry_points import call_chains
from prefixlint.analyzer.locator.judges.results import judge_program
from prefixlint.analyzer.locator.request_files import RequestMethods
from prefixlint.analyzer.locator.unmodelled import unmodelled_calls
from prefixlint.analyzer.model import TRY_RUN, Analysis, Located, Site


def locate_and_trace(
    project: Project,
    files: Mapping[str, RequestMethods],
    focus: set[str],
    among: set[str],
    wrappers: Wrappers,
    target_model: str | None,
) -> Analysis:
    """Runs the whole analysis. `files` may make requests, and `among` are the files that imports connect to `focus`."""
    program = resolver(project)
    judged = judge_program(program, files, among, target_model)
    garbage.keep_all()
    is_partial = program.symbols.is_cut_short
    settled = _settled(project, judged.located) | (_too_far_to_trace(files, judged.located) if is_partial else set())
    chains = call_chains(program, {path: files[path] for path in files.keys() - settled}, judged.functions)
    traced = trace(program, chains, wrappers, target_model)
    located = tuple(part for part in judged.located if not _is_other_vendors(part, traced))
    unmodelled = [
        Site(call, "unfollowed", f"`{library}` builds these requests, and is not modelled; {TRY_RUN}")
        for call, library in unmodelled_calls(program, among)
    ]
    sites = sorted([*traced.sites, *_untraced(located, traced), *unmodelled], key=lambda site: site.node.order)
    sites += list(_unsearched(project, focus, sites)) if is_partial else []
    return replace(traced, sites=tuple(sites), located=located, refused=judged.refused)


def _settled(project: Project, located: Sequence[Located]) -> set[str]:
    """The files not worth tracing: those with a history too long to trace, and one-shot ones in the same program."""
    long = {site.node.source.path for part in located if not part.is_traceable for site in part.sites}
    near = set[str]().union(*map(project.program_of, long))
    sites = [site for part in located for site in part.sites if site.node.source.path in near]
    lasting = {site.node.source.path for site in sites if site.status != "one-shot"}
    return long | ({site.node.source.path for site in sites} - lasting)


def _too_far_to_trace(files: Mapping[str, RequestMethods], located: Sequence[Located]) -> set[str]:
    """The files not to trace in a partly searched program: all but those with a traceable history or a framework."""
    local = {site.node.source.path for part in located if part.is_traceable for site in part.sites}
    plain = SDK_METHODS | COMPLETIONS | OTHER_COMPLETIONS
    return {path for path in files.keys() - local if files[path].methods <= plain}


def _untraced(located: Sequence[Located], traced: Analysis) -> list[Site]:
    seen = {site.node.source.path for site in traced.sites}
    return list(
        {site.node: site for part in located for site in part.sites if site.node.source.path not in seen}.values()
    )


def _unsearched(project: Project, focus: set[str], sites: list[Site]) -> Iterator[Site]:
    """Yields an unfollowed site if a partly searched program lost a history outside `focus`: any file may edit it."""
    lost = {site.node.source.path for site in sites if site.status == "unfollowed"}
    named = sorted(path for path in focus if not project.is_test(path))
    if lost and lost.isdisjoint(focus) and named and (root := project.tree(named[0])):
        yield Site(root, "unfollowed", f"the program is too large to be searched whole; {TRY_RUN}")


def _is_other_vendors(located: Located, traced: Analysis) -> bool:
    """Whether the trace showed that all these requests go to another vendor.

    A trace knows which model a router picks, and reports no site for a request that does not go to Claude.
    """
    made = (request.node for conversation in traced.conversations for request in conversation.requests)
    others = traced.passed - {node.statement for node in (*made, *(site.node for site in traced.sites))}
    return located.is_routed and all(site.node.statement in others for site in located.sites)
