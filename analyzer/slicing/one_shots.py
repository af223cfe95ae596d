"""A call that spells out its only question has no history for a caller to edit, so its callers are not searched."""

from collections.abc import Sequence
from itertools import islice

from prefixlint.analyzer.frontend.syntax.node import Node


def is_one_shot(site: Node) -> bool:
    return _is_one_question(site.parent.keyword("messages") if site.parent else None)


def only_asks(uses: Sequence[Node], wrapper: Node) -> bool:
    """Whether each use hands one question to a function that keeps no history of its own."""
    calls = [use.parent for use in uses if use.parent and use.parent.kind == "call" and use.parent.callee is use]
    given = ([one.value if one.kind == "keyword" else one for one in call.arguments] for call in calls)
    return len(calls) == len(uses) and all(any(map(_is_one_question, each)) for each in given) and not _adds(wrapper)


def _adds(wrapper: Node) -> bool:
    """Whether it extends a list that outlives the call."""
    growing = (node.owner for node in wrapper.walk() if node.kind == "attr" and node.text in ("append", "extend"))
    targets = (
        node.target for node in wrapper.walk() if node.kind in ("assign", "augment") and node.value.kind != "number"
    )
    return any(node.kind == "attr" for node in (*growing, *targets)) or "global " in wrapper.code


def _is_one_question(messages: Node | None) -> bool:
    if messages and messages.kind == "name":
        named = messages.scope.spelling(messages.text)
        uses = list(islice((node for node in named if node.kind != "keyword" and node is not messages), 2))
        statement = uses[0].statement if len(uses) == 1 else None
        messages = statement.last if statement and statement.kind in ("assign", "declare") else None
    if not messages or messages.kind != "list" or not messages.kids:
        return False
    roles = [_role(kid) for kid in messages.kids]
    return roles in (["user"], ["system", "user"])


def _role(message: Node) -> str:
    pairs = (kid for kid in message.kids if kid.kind == "pair" and kid.key.text == "role")
    role = message.keyword("role") or next((pair.value for pair in pairs), None)
    return role.text.lower() if role else ""


def is_spelled_out(placed: Node) -> bool:
    """Whether a message is an item of a list that is written out whole, with no history spliced in or added to it."""
    display = placed.parent
    is_whole = display and display.kind == "list" and all(kid.kind != "star" for kid in display.kids)
    return bool(is_whole and display and display.parent and display.parent.kind not in ("binary", "augment"))
