"""The analyzer's front door: files in; conversations, and the edits in their parts, out."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from prefixlint.analyzer.frontend.programs import programs
from prefixlint.analyzer.frontend.project import CLAUDE, Project
from prefixlint.analyzer.index.sites import COMPLETIONS, OTHER_COMPLETIONS, SDK_METHODS, Sought, request_files
from prefixlint.analyzer.index.unmodelled import unmodelled_calls
from prefixlint.analyzer.model import TRY_RUN, Analysis, Located, Site

Wrappers = Mapping[str, Mapping[str, str | int]]


def analyze(project: Project, focus: set[str], wrappers: Wrappers, target_model: str | None) -> Analysis:
    """Every conversation that the files in `focus` can take part in."""
    among = project.connected(focus)
    unmodelled = [
        Site(call, "unfollowed", f"`{library}` builds these requests, and is not modelled; {TRY_RUN}")
        for call, library in unmodelled_calls(project, among)
    ]
    files = request_files(project, wrappers, among)
    if not (senders := set(files) | may_send(project, among)):
        return Analysis(sites=tuple(unmodelled))
    project.reader.prepare((path, project.files[path]) for path in project.files.changed or files)
    # Most projects make no request, and importing the rest takes longer than finding that out.
    from prefixlint.analyzer.interpreter.tracing.located import judged
    from prefixlint.analyzer.interpreter.tracing.whole import trace

    untraced_findings = judged(project, files, senders, among, target_model)
    located = list(untraced_findings.located)
    seeds = {site.node.source.path for part in located if part.is_vast for site in part.sites}
    vast = programs(project, seeds) if seeds else []
    settled = _settled(project, located) | _in_vast_programs(vast, files, located)
    traced = trace(project, {path: one for path, one in files.items() if path not in settled}, wrappers, target_model)
    seen = {one.node.source.path for one in traced.sites}
    located = [one for one in located if not _is_other_vendors(one, traced)]
    untraced = {site.node: site for one in located for site in one.sites if site.node.source.path not in seen}
    sites = sorted([*traced.sites, *untraced.values(), *unmodelled], key=lambda one: one.node.order)
    sites += list(_unsearched(project, focus, vast, sites))
    return replace(traced, sites=tuple(sites), located=tuple(located), refused=untraced_findings.refused)


def _settled(project: Project, located: list[Located]) -> set[str]:
    """The files to which a trace would add nothing: those of a long history, and the single questions beside one."""
    long = {site.node.source.path for one in located if not one.is_traceable for site in one.sites}
    near = set[str]().union(*map(project.program_of, long))
    sites = [site for one in located for site in one.sites if site.node.source.path in near]
    lasting = {one.node.source.path for one in sites if one.status != "one-shot"}
    return long | ({one.node.source.path for one in sites} - lasting)


def _in_vast_programs(vast: list[frozenset[str]], files: Mapping[str, Sought], located: list[Located]) -> set[str]:
    """There a trace is kept for what lies within one file, and for a framework's requests, which only it knows."""
    local = {site.node.source.path for part in located if part.is_traceable for site in part.sites}
    paths = set[str]().union(*vast)
    plain = SDK_METHODS | COMPLETIONS | OTHER_COMPLETIONS
    return {path for path in paths.intersection(files) - local if files[path].methods <= plain}


def _unsearched(project: Project, focus: set[str], vast: list[frozenset[str]], sites: list[Site]) -> Iterator[Site]:
    """Where a program was searched only in part, any of its files may hold an edit to a history that was lost."""
    for program in vast:
        lost = {site.node.source.path for site in sites if site.status == "unfollowed"} & program
        named = sorted(path for path in focus & program if not project.is_test(path))
        if lost and lost.isdisjoint(focus) and named and (root := project.tree(named[0])):
            yield Site(root, "unfollowed", f"the program is too large to be searched whole; {TRY_RUN}")


def _is_other_vendors(located: Located, traced: Analysis) -> bool:
    """A trace knows which model a router picks, and reports no site for a request that does not go to Claude."""
    made = (request.node for conversation in traced.conversations for request in conversation.requests)
    others = traced.passed - {node.statement for node in (*made, *(site.node for site in traced.sites))}
    return located.is_routed and all(one.node.statement in others for one in located.sites)


def may_send(project: Project, among: set[str]) -> set[str]:
    """The files that hand `messages` to something, in a project that names Claude. No request need be recognised."""
    named = [path for path in project.files.matching(CLAUDE) if path in among and not project.is_test(path)]
    handing = project.files.matching(rb"messages(?:=|[\"']\s*:)") if named else []
    return {path for path in handing if path in among and not project.is_test(path)}
