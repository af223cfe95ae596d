"""Decides whether signed thinking flows from a reply into the lists that an edit affects."""

import ast
from collections.abc import Iterable
from typing import NamedTuple

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.variables import reaching, uses_of, values_of
from prefixlint.analyzer.locator.adapters import is_opaque
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.lineage import messages_among
from prefixlint.analyzer.locator.messages import is_scalar, role_of
from prefixlint.analyzer.locator.parts import Parts


class Replay(NamedTuple):
    thinking: ast.AST | None = None
    is_text_only: bool = False
    assumes: tuple[str, ...] = ()


def replay_of(parts: Parts, lists: list[Value]) -> Replay:
    history, adapter = parts.history, parts.adapter
    sources = parts.lineage.sources(lists, is_end=is_flattened)
    is_loaded = any(source.node in history.loads for source in sources)
    messages = messages_among(sources) or ([] if is_loaded else list(history.messages))
    if adapter.strip and adapter.thinking:
        return Replay()
    if whole := next((message for message in messages if message in adapter.whole), None):
        return Replay(whole)
    replies = _replies(messages) or (_replies(history.messages) if not adapter.thinking else [])
    if any(map(is_flattened, sources)) and not any(_may_think(history, source) for source in sources):
        return Replay(is_text_only=True)
    if adapter.signed and _can_carry(history, replies, sources):
        return Replay(adapter.signed, assumes=(assumptions.SIGNATURES_KEPT,))
    is_rebuilt = bool(replies) and not any(is_opaque(history, reply) for reply in replies)
    is_plain = not adapter.names_thinking or bool(adapter.strip) or all(map(_is_text, replies))
    return Replay(is_text_only=is_rebuilt and is_plain and not adapter.names_signature)


def _can_carry(history: History, replies: list[ast.AST], sources: list[Value]) -> bool:
    """Whether the stored messages can hold the thinking that the adapter passes on."""
    if replies:
        return not all(map(_is_text, replies))
    # What a store gives back may be bare text, unless a reply or a live list is seen to go into it.
    is_loaded = any(source.node in history.loads for source in sources)
    return not is_loaded or any(map(history.lifetimes.is_holder, sources))


def has_other_fields(message: ast.AST) -> bool:
    """Whether the message has fields besides its role, content and tool calls, from the start or added later."""
    values = (
        message.values
        if isinstance(message, ast.Dict)
        else tree.arguments_of(message)
        if isinstance(message, ast.Call)
        else []
    )
    entries = (entry for entry in map(tree.parent, uses_of(message)) if entry and tree.is_stored(entry))
    is_filled_later = any(tree.key_of(entry) != "tool_calls" for entry in entries)
    is_filled_later |= any(tree.last_name(tree.method_call(use)) == "update" for use in uses_of(message))
    return (
        is_filled_later
        or None in getattr(message, "keys", ())
        or sum(value is not tree.entry(message, "tool_calls") for value in values) > 2
    )


def is_flattened(value: Value) -> bool:
    """Whether the value is a message with a computed role and only a string for content, which carries no thinking."""
    return isinstance(value.node, ast.Dict | ast.Call) and role_of(value.node) == "" and _is_text(value.node)


def _may_think(history: History, source: Value) -> bool:
    is_reply = isinstance(source.node, ast.AST) and role_of(source.node) == "assistant" and not _is_text(source.node)
    return is_reply or source.node in history.loads or history.lifetimes.is_holder(source)


def _replies(messages: Iterable[ast.AST]) -> list[ast.AST]:
    return [message for message in messages if role_of(message) == "assistant" and not is_canned_reply(message)]


def is_canned_reply(message: ast.AST) -> bool:
    """Whether the content is the program's own text, such as an acknowledgement, rather than a real reply."""
    content = tree.entry(message, "content")
    leaves = tree.within(content, ast.Name) if content else ()
    return content is not None and (isinstance(content, ast.JoinedStr) or not any(leaves))


def _is_text(reply: ast.AST) -> bool:
    """Whether the reply's content is a string, and it has no other field that could hold thinking."""
    content = tree.entry(reply, "content")
    return content is not None and not has_other_fields(reply) and all(map(_is_string, values_of(content)))


def _is_string(value: ast.expr) -> bool:
    given = reaching(value) if isinstance(value, ast.Name) else []
    is_declared = bool(given) and all(is_scalar(target, or_list=False) for target in given)
    is_composed = isinstance(value, ast.JoinedStr)
    return (
        is_declared
        or is_composed
        or tree.last_name(value) in ("text", "join", "strip", "str")
        and not isinstance(value, ast.Name)
    )
