"""Reports a part of the prefix whose order is not guaranteed."""

from collections.abc import Iterator
from dataclasses import replace

from prefixlint.analyzer.model import Conversation
from prefixlint.checks.grading import problem
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for edit in conversation.edits_of("order", "tools-order"):
        what = f"`{edit.node.brief()}` may give another order each time"
        if edit.kind == "order":
            yield problem(conversation, edit, what + ", and it is part of the prefix")
        else:  # The order of the tools is not bound to thinking.
            yield problem(conversation, replace(edit, thinking=None), what + ", and it orders the tools")


RULE = Rule("unstable-order", "Sort it.", check)
