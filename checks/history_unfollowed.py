"""Reports a history that the trace could not follow."""

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Site
from prefixlint.checks.grading import named
from prefixlint.checks.rule import Problem, Rule


def unfollowed(site: Site) -> Problem:
    """The note for an unfollowed site. It takes a site, since one that no trace reached has no conversation."""
    request, why = site.request, site.reason.partition("; ")[0]
    related = ((site.source, "the trail ends here"),) if site.source else ()
    what = f"edits to {named(request) if request else 'this history'} may not be seen: {why}"
    return Problem(site.node.keyword("messages") or site.node, "note", what, request, related=related)


def bounded(node: Node) -> Problem:
    return Problem(node, "note", "the trace reached its limit of depth or steps here, so edits beyond it are not seen")


RULE = Rule(
    "history-unfollowed", "Check the real requests: `prefixlint run --offline -- COMMAND` needs no key.", lambda _: ()
)
