"""Reports a reply that is replayed without all of its thinking."""

from collections.abc import Iterator

from prefixlint.analyzer.model import Conversation
from prefixlint.checks.grading import named, problem, thinks
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for edit in conversation.edits_of("thinking-gap"):
        what = f"the reply stored in {named(edit.request)} keeps some thinking blocks and skips empty or redacted ones"
        yield problem(conversation, edit, what)
    for edit in conversation.edits_of("thinking-unsigned"):
        if edit.before and thinks(conversation, edit.before):
            what = f"the reply is stored in {named(edit.request)} with its thinking but not the signature"
            yield Problem(edit.node, "error", what + "; the API answers with a 400", edit.request, edit, edit.related)
    for edit in conversation.edits_of("thinking-lost"):
        if edit.before and thinks(conversation, edit.before):
            what = f"the reply is stored in {named(edit.request)} without its thinking, inside a tool loop"
            yield Problem(edit.node, "warning", what + "; the model loses its reasoning", edit.request, edit)
    for edit in conversation.edits_of("stripped"):
        # Stripping it for good is the documented recovery. Stripping it from each request anew is not.
        if edit.change and not edit.change.in_place and not edit.request.caught and conversation.caching:
            what = (
                f"`{edit.node.brief()}` strips thinking that was already sent; the prompt cache is missed from there on"
            )
            yield Problem(edit.node, "warning", what, edit.request, edit)


RULE = Rule(
    "thinking-dropped",
    "Store `response.content` as it came, or `to_dict()` of each block if it is saved as JSON.",
    check,
)
