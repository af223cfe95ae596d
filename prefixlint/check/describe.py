"""Converts an issue, which points into syntax trees, to a finding, which is plain data."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Site
from prefixlint.check.patches import patch
from prefixlint.check.workspace import Workspace
from prefixlint.checks import flows
from prefixlint.checks.advice import advice
from prefixlint.checks.rule import SENT_HERE, Issue
from prefixlint.findings import Finding, Fix, Related, RequestSite, TextEdit
from prefixlint.fixes.edit.plan import Declined, Plan, Splice


def describe(issue: Issue, plan: Plan | Declined | None, fingerprint: str, workspace: Workspace) -> Finding:
    problem, node = issue.problem, issue.node
    source = node.source
    end = source.line_end(node.start) if isinstance(node, (ir.FunctionDef, ir.Module, ir.Handler)) else node.end
    lines = source.text[source.line_start(node.start) : source.line_end(end)].replace("\r\n", "\n").split("\n")
    api = problem.request.api if problem.request else ""
    return Finding(
        issue.rule,
        problem.severity,
        problem.message,
        workspace.shown(source.path),
        *source.position(node.start),
        *source.position(end),
        related=_related(issue, workspace),
        fix=_fix(plan, workspace) if isinstance(plan, Plan) else None,
        fingerprint=fingerprint,
        advice=problem.advice or advice(issue.rule, api),
        declined=str(plan) if isinstance(plan, Declined) else "",
        code="\n".join(lines),
        cell=source.cell(node.start),
        flow=tuple(related(step, text, workspace) for step, text in flows.flow(issue)),
        assumes=tuple(flows.assumes(issue)),
    )


def request_site(site: Site, workspace: Workspace) -> RequestSite:
    place = related(site.node, "", workspace)
    return RequestSite(place.path, place.line, site.status, site.reason, place.cell)


def related(node: Node, message: str, workspace: Workspace) -> Related:
    source = node.source
    return Related(workspace.shown(source.path), source.position(node.start)[0], message, source.cell(node.start))


def _related(issue: Issue, workspace: Workspace) -> tuple[Related, ...]:
    requests = sorted({case.request.node for _, case in issue.cases if case.request}, key=lambda node: node.order)
    places: list[tuple[Node, str]] = [(node, SENT_HERE) for node in requests]
    if issue.problem.edit and issue.problem.edit.thinking:
        places.append((issue.problem.edit.thinking, "thinking is stored here"))
    found = (related(node, text, workspace) for node, text in [*places, *issue.problem.related])
    return tuple(dict.fromkeys(found))


def _fix(plan: Plan, workspace: Workspace) -> Fix:
    def edit(splice: Splice) -> TextEdit:
        source = splice.source
        span = (*source.position(splice.start), *source.position(splice.end))
        return TextEdit(workspace.shown(source.path), *span, splice.text, source.cell(splice.start))

    sources = {splice.source for splice in plan.splices if splice.source.path not in plan.creates}
    before = {source.path: source.encode(source.text) for source in sources}
    diff = patch(before, plan.apply(), workspace.top).decode(errors="replace")
    edits, creates = tuple(map(edit, plan.splices)), tuple(map(workspace.shown, sorted(plan.creates)))
    return Fix("unsafe" if plan.changes else "safe", plan.title, edits, plan.changes, diff, creates)
