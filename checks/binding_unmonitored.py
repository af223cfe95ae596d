"""Reports a request that does not say what a prefix mismatch should do, or that drops thinking unnoticed."""

from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation, Edit, first_thinking
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for request in conversation.requests:
        may_think = first_thinking(request.messages) or any(message.foreign for message in request.messages)
        is_checked = any(model.checks for model in conversation.models[request]) and request.thinking != "off"
        if not may_think or not is_checked or "**" in request.arguments or request.api != "sdk":
            continue
        node = request.node.first
        if not request.binding:
            what = "`prefix_mismatch_behavior` is not set; an edit may be refused or let through unnoticed"
            yield Problem(node, "warning", what, request, Edit("binding", node, request, None))
        elif "drop_block" in request.binding and not conversation.reads_transformations:
            what = "`drop_block` is set but `input_transformations` is never read; thinking is dropped unnoticed"
            yield Problem(node, "warning", what, request)


RULE = Rule(
    "binding-unmonitored", 'Set `prefix_mismatch_behavior` to "error", or log `input_transformations`.', check, False
)
