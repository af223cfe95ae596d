"""Reports messages that are cut from the front or the middle of a history."""

from collections.abc import Iterator

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.model import Conversation
from prefixlint.checks.grading import named, problem
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for edit in conversation.edits_of("cut"):
        call = edit.node.parent
        is_limit = isinstance(call, ir.Call) and call.callee.text == "limit"
        code = f".limit({edit.node.brief()})" if is_limit else edit.node.brief()
        what = f"`{code}` cuts messages that were sent from {named(edit.request)}"
        if edit.request.api == "strands" and isinstance(edit.node, ir.Call) and edit.node.callee.text == "Agent":
            what = "with no `conversation_manager`, this agent keeps only its last 40 messages"
        yield problem(conversation, edit, what)


RULE = Rule(
    "history-truncated",
    "Send the whole history and turn on server compaction, or strip the kept turns' thinking at the cut.",
    check,
)
