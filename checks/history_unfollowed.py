"""A history that the trace never saw being built."""

from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation
from prefixlint.analyzer.syntax.node import Node
from prefixlint.checks.grading import named
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    if any(request.replays for request in conversation.requests):
        return
    for request in conversation.sites:
        source = next((message.foreign for message in request.messages if message.foreign), None)
        if source or not request.histories:
            what = f"{named(request)} could not be traced to where it is built, so edits to it would not be seen"
            related = ((source, "it comes from here"),) if source else ()
            yield Problem(request.node.keyword("messages") or request.node, "note", what, request, related=related)


def bounded(node: Node) -> Problem:
    return Problem(node, "note", "the trace reached its limit of depth or steps here, so edits beyond it are not seen")


RULE = Rule("history-unfollowed", "Capture real requests and run `prefixlint audit` on them.", check)
