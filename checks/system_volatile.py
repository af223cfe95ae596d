"""Reports a value in `system` that keeps changing."""

from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation
from prefixlint.checks.grading import named, problem, trigger
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for edit in conversation.edits_of("system-volatile"):
        what = f"the system prompt holds {trigger(edit.causes)} while {named(edit.request)} lives on"
        yield problem(conversation, edit, what)


RULE = Rule("system-volatile", "Keep `system` constant, and append the changing part to the history.", check)
