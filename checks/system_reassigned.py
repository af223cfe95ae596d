"""Reports a `system` whose instructions differ from those that the conversation began with."""

from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation
from prefixlint.checks.grading import named, problem, trigger
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for edit in conversation.edits_of("system-chosen", "system-replaced", "system-omitted"):
        history = named(edit.request)
        if edit.kind == "system-omitted":
            what = f"this request leaves out the system prompt that {history} is sent with elsewhere"
        else:
            what = f"`{edit.node.brief()}` changes the system prompt while {history} lives on"
            what += f", depending on {trigger(edit.causes)}" if edit.causes else ""
        yield problem(conversation, edit, what)


RULE = Rule(
    "system-reassigned", "Keep `system` as first sent, and append a system message when the instructions change.", check
)
