"""A call that spells out its only message has no history for a caller to edit, so its callers are not searched."""

from collections.abc import Sequence

from prefixlint.analyzer.syntax.node import Node


def is_one_shot(site: Node) -> bool:
    return _is_one_message(site.parent.keyword("messages") if site.parent else None)


def only_asks(wrapper: Node, uses: Sequence[Node]) -> bool:
    """Whether each use calls, with one message, a function that sends just the messages it is given."""
    calls = [use.parent for use in uses if use.parent and use.parent.kind == "call" and use.parent.callee is use]
    name = _forwarded(wrapper) if len(calls) == len(uses) else None
    return name is not None and all(_is_one_message(_argument(call, wrapper, name)) for call in calls)


def _is_one_message(messages: Node | None) -> bool:
    return bool(messages and messages.kind == "list" and [kid.kind for kid in messages.kids] == ["dict"])


def _forwarded(wrapper: Node) -> str | None:
    """The parameter whose only use is as `messages=` or `"messages":`."""
    parameters = wrapper.params.kids if wrapper.kind == "def" else []
    for name in (parameter.text for parameter in parameters):
        holders = [node.parent for node in wrapper.body.spelling(name) if node.kind == "name" and node.parent]
        keys = {holder.text if holder.kind == "keyword" else _key(holder) for holder in holders}
        if keys == {"messages"}:
            return name
    return None


def _key(holder: Node) -> str:
    return holder.key.text if holder.kind == "pair" and holder.key.kind == "str" else ""


def _argument(call: Node, wrapper: Node, name: str) -> Node | None:
    names = [parameter.text for parameter in wrapper.params.kids if parameter.text not in ("self", "cls")]
    return call.keyword(name) or dict(zip(names, call.arguments, strict=False)).get(name)
