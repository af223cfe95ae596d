"""Reports a refused request that is retried unchanged, or with a remedy that later requests do not keep."""

import re
from collections.abc import Iterator
from itertools import pairwise

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.locator import recovery
from prefixlint.analyzer.model import Conversation, Request, first_thinking
from prefixlint.checks.rule import Problem, Rule

MISMATCH = re.compile(r"different conversation|prefix_mismatch|signature")


def check(conversation: Conversation) -> Iterator[Problem]:
    for failed, retry in pairwise(conversation.requests):
        handler = next(filter(_catches_mismatch, retry.caught), None)
        if not handler or not first_thinking(retry.messages):
            continue
        node = next((call for call in (*retry.stack, retry.node) if handler.contains(call)), handler.caught)
        if "drop_block" in retry.binding - failed.binding and _is_forgotten(conversation, retry):
            what = "`drop_block` is set for this retry only; every later request is refused once and sent twice"
            yield Problem(node, "warning", what, retry)
        elif _shape(failed) == _shape(retry) and not _may_cure(handler, retry):
            yield Problem(node, "warning", "a refused request is sent again unchanged; it gets the same 400", retry)


def _catches_mismatch(handler: ir.Handler) -> bool:
    """Whether the handler is for the mismatch 400. One that tests for another error message is not."""
    if any(map(MISMATCH.search, recovery.strings_in(handler))):
        return True
    tests = (node.test for node in handler.walk() if isinstance(node, ir.If))
    is_selective = any(isinstance(node, ir.Str) for test in tests for node in test.walk())
    return "BadRequestError" in handler.caught.code and not is_selective


def _may_cure(handler: Node, retry: Request) -> bool:
    """Whether the retry may succeed although its messages look unchanged.

    In a history that was loaded, the trace cannot tell that every copy of a block is gone.
    """
    is_loaded = any(message.reloaded for message in retry.messages)
    return "drop_block" in retry.binding or (is_loaded and recovery.gives_up_thinking(handler))


def _is_forgotten(conversation: Conversation, retry: Request) -> bool:
    later = [after for before, after in conversation.steps if before is retry and not after.caught]
    return any(not request.binding and "**" not in request.arguments for request in later)


def _shape(request: Request) -> object:
    messages = [(message.identity, message.has_thinking, message.cuts, message.changes) for message in request.messages]
    return messages, request.models, request.arguments, request.thinking, request.system.origins, request.tools.origins


RULE = Rule("blind-retry", "Retry once with `drop_block` and keep that setting, or strip the thinking for good.", check)
