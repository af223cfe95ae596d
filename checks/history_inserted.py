"""Reports a message that is inserted ahead of ones already sent."""

from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation
from prefixlint.checks.grading import named, problem
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for edit in conversation.edits_of("inserted"):
        what = f"`{edit.node.brief()}` puts a message ahead of ones already sent in {named(edit.request)}"
        yield problem(conversation, edit, what)


RULE = Rule("history-inserted", "Append the message instead.", check)
