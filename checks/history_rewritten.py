"""Reports a message that differs from how it was sent before."""

from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation
from prefixlint.checks.grading import named, problem, trigger
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for edit in conversation.edits_of("changed", "rerendered", "flattened", "regrouped"):
        code, history = f"`{edit.node.brief()}`", named(edit.request)
        if edit.change:
            part = "message" if edit.change.part == "message" else f"`{edit.change.part}` block"
            what = f"{code} changes a {part} that was already sent in {history}"
        elif edit.causes:
            what = f"{code} builds an earlier message of {history} again from {trigger(edit.causes)}"
        elif edit.kind == "regrouped":
            what = f"{code} puts the blocks of a reply in another order than they came in"
        else:
            what = f"{code} replays a message of {history} without all that it was sent with"
        yield problem(conversation, edit, what)
    for edit in conversation.edits_of("stringified"):
        what = f"`{edit.node.brief()}` saves a reply's blocks as their `str`; the API refuses every later request"
        yield Problem(edit.node, "error", what, edit.request, edit)


RULE = Rule(
    "history-rewritten", "Shorten a message before it is first sent, or have the server clear old tool results.", check
)
