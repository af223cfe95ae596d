"""Lowers the severity of findings whose requests go through the guard."""

from collections.abc import Iterator
from dataclasses import replace

from prefixlint.analyzer.locator.routes import Routes
from prefixlint.analyzer.model import Route
from prefixlint.checks import stored_prefix
from prefixlint.checks.causes import CUTS
from prefixlint.checks.rule import Issue, Problem

APPENDED = "the guard sends the change as a message, so no thinking is lost"
STRIPPED = "the guard leaves out the thinking behind the cut"
DROPPED = "the guard prevents the 400, but each time the model loses its reasoning from there on"
IN_PART = "the guard prevents the 400, except on a route that it cannot cover"
CONSEQUENCES = (APPENDED, STRIPPED, DROPPED, IN_PART)


def routes_of(issue: Issue, routes: Routes) -> list[Route]:
    traced = [problem.request for _, problem in issue.cases if problem.request]
    found = [routes.of(request.node, request) for request in traced] + [routes.of(site) for site in issue.sites]
    return list(dict.fromkeys(route for group in found for route in group))


def regraded(issues: list[Issue], routes: Routes) -> Iterator[Issue]:
    for issue in issues:
        own = routes_of(issue, routes) if issue.problem.may_be_refused else []
        unguarded = [route for route in own if not route.is_guarded]
        if len(unguarded) == len(own) or any(not route.obstacle for route in unguarded):
            yield issue
        elif issue.rule != stored_prefix.RULE.name:
            yield replace(issue, problem=_behind_guard(issue, unguarded))
        elif unguarded:
            yield issue


def _behind_guard(issue: Issue, unguarded: list[Route]) -> Problem:
    problem = issue.problem
    if problem.is_appendable:
        severity, consequence = "note", APPENDED
    elif problem.request and problem.request.binding == {"error"}:
        return problem  # The program asks for the 400 wherever thinking would be lost.
    else:
        severity, consequence = ("note", STRIPPED) if issue.rule in CUTS else ("warning", DROPPED)
    if unguarded:
        severity, consequence = "warning", IN_PART
    return replace(
        problem,
        severity="note" if problem.severity == "note" else severity,
        message=f"{problem.message.rpartition('; ')[0] or problem.message}; {consequence}",
        related=(*problem.related, *((route.node, "this route is not guarded") for route in unguarded)),
        may_be_refused=False,
        is_guarded=True,
        uncaught=problem.bare_severity,
    )
