"""Reports tools that differ from those that the conversation began with."""

from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation
from prefixlint.checks.grading import named, problem, trigger
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for edit in conversation.edits_of("tools-chosen", "tools-replaced", "tools-volatile", "tools-omitted"):
        history = named(edit.request)
        if edit.kind == "tools-omitted":
            what = f"this request leaves out the tools that {history} is sent with elsewhere"
        else:
            what = f"`{edit.node.brief()}` changes the tools while {history} lives on"
            what += f", depending on {trigger(edit.causes)}" if edit.causes else ""
        yield problem(conversation, edit, what)


RULE = Rule(
    "tools-changed",
    "Keep `tools` fixed; switch tools with `tool_addition` and `tool_removal`, or all with `tool_choice`.",
    check,
)
