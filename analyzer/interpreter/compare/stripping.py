"""Recognizes an edit that always comes with a strip of the later thinking. Joining branches hides that link."""

from collections.abc import Iterator

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.locator.recovery import strings_in
from prefixlint.analyzer.model import Edit, Message


def is_stripped_with(edit: Edit) -> bool:
    messages = edit.request.messages
    stripped = {message.identity for message in messages if _is_stripped(message)}
    answered = edit.before.tick if edit.before else 0
    # On the path with the edit, the last reply may not have been stored.
    kept = (message for message in messages if message.has_thinking and answered not in message.replies)
    is_gone = all(message.identity in stripped for message in kept)
    return edit.kind != "stripped" and is_gone and any(strings_in(later) >= THINKING for later in _run_with(edit.node))


def _is_stripped(message: Message) -> bool:
    return message.lost_thinking or any(change.only_thinking for change in message.changes)


def _run_with(node: Node) -> Iterator[Node]:
    """Yield the later statements in the node's branch, and those of later sibling `if`s that have the same test."""
    statement = node.statement
    block = statement.parent
    branch = block.parent if block else None
    if not block or not isinstance(branch, ir.If) or not branch.parent:
        return
    yield from (later for later in block.kids[block.kids.index(statement) + 1 :] if not isinstance(later, ir.If))
    for other in branch.parent.kids[branch.parent.kids.index(branch) + 1 :] if block is branch.kids[1] else ():
        yield from other.kids[1].kids if isinstance(other, ir.If) and other.test.code == branch.test.code else ()
