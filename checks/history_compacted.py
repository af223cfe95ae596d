"""Reports a summary that is followed by old turns."""

from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation
from prefixlint.checks.grading import named, problem
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for edit in conversation.edits_of("compacted", "summarized"):
        what = f"`{edit.node.brief()}` keeps old turns of {named(edit.request)} behind a new summary"
        yield problem(conversation, edit, what)


RULE = Rule(
    "history-compacted",
    "Strip the thinking from the kept turns, keep the summary alone, or use server compaction.",
    check,
)
