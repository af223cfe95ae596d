"""Messages cut from the front or the middle."""

from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation
from prefixlint.checks.grading import named, problem
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for edit in conversation.edits_of("cut"):
        call = edit.node.parent
        is_limit = call and call.kind == "call" and call.callee.text == "limit"
        code = f".limit({edit.node.brief()})" if is_limit else edit.node.brief()
        yield problem(conversation, edit, f"`{code}` cuts messages that were sent from {named(edit.request)}")


RULE = Rule(
    "history-truncated",
    "Send the whole history and turn on server compaction, or strip the kept turns' thinking at the cut.",
    check,
)
