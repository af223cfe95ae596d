"""Reports content that is sent once and is missing from the next request."""

from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation
from prefixlint.checks.grading import named, problem
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for edit in conversation.edits_of("dropped", "stored-otherwise"):
        fate = "is not kept" if edit.kind == "dropped" else "is kept in another form"
        yield problem(conversation, edit, f"`{edit.node.brief()}` is sent once but {fate} in {named(edit.request)}")


RULE = Rule(
    "ephemeral-message", "Store exactly what was sent; for a reminder, store a system message with `clear_at`.", check
)
