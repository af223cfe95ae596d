"""Reports code that takes the first block of a reply for its text."""

from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation, Edit
from prefixlint.checks.grading import thinks
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for node, request in conversation.first_blocks:
        thinkers = [model.id for model in conversation.models[request] if model.id and model.thinks]
        is_default = request.thinking is None or (request.thinking == "off" and thinks(conversation, request))
        if request.thinking == "on" or (is_default and thinkers):
            who = thinkers[0] if thinkers else "the model"
            what = f"`{node.brief()}` is taken for text, but {who} may think first, and a thinking block has no `text`"
            severity = "error" if conversation.is_upgrade else "note"
            yield Problem(node, severity, what, request, Edit("indexed", node, request, None))


RULE = Rule("reply-indexed", "Pick the text blocks by their `type`.", check)
