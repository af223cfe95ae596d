"""The checks that every verdict must pass, whichever judge gave it."""

import ast
from dataclasses import replace

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.subjects import starts_afresh
from prefixlint.analyzer.locator.judges.thinking import is_flattened
from prefixlint.analyzer.locator.judges.verdict import PARTS, Kind, Verdict
from prefixlint.analyzer.locator.lineage import messages_among
from prefixlint.analyzer.locator.messages import role_of
from prefixlint.analyzer.locator.parts import Parts

NO_REPLY = "that is, if the reply to it is kept, which could not be shown"
NOT_LATER = "that is, if it runs after the other call, which could not be shown"
NO_HISTORY = "that is, if a history from before the change is sent after it, which could not be shown"
NO_REQUEST = "that is, if it comes to a request to Claude, which could not be shown"


def examined(parts: Parts, verdict: Verdict) -> Verdict | None:
    """Returns the verdict, perhaps with a doubt added, or None if it is shown not to be an edit."""
    history, node = parts.history, verdict.node
    if not parts.system.turns.is_reached(node) or _is_for_other_vendor(parts, node):
        return None
    if verdict.kind not in PARTS and verdict.kind is not Kind.DROPPED and _only_feeds_side_calls(parts, node):
        return None
    if verdict.kind in (Kind.CUT, Kind.REWRITE) and _is_on_new_messages(parts, node):
        return None
    if node in history.sends and _is_transcript(parts, node):
        return None
    if verdict.kind is Kind.EPHEMERAL and node in history.messages and not _is_answered(parts, node):
        return replace(verdict, doubt=NO_REPLY)
    if verdict.kind in (Kind.CUT, Kind.COMPACTION) and _is_side_question(parts, node):
        return replace(verdict, doubt=NO_REPLY)
    if node in history.sends and not parts.system.turns.timing(node):
        return replace(verdict, doubt=NOT_LATER)
    if verdict.kind in PARTS and starts_afresh(parts, verdict):
        return replace(verdict, doubt=NO_HISTORY)
    if parts.is_guessed or any(request.is_guessed and request.node is node for request in history.requests):
        return replace(verdict, doubt=NO_REQUEST)
    return verdict


def _is_for_other_vendor(parts: Parts, node: ast.AST) -> bool:
    """Whether the node serves another vendor. A gateway's adapter may reach Claude, but only in its own requests."""
    history = parts.history
    is_own = any(tree.module_of(request.node) is tree.module_of(node) for request in history.requests)
    vendors = history.flow.vendors
    return vendors.is_foreign(node) if is_own else vendors.is_named_for_other(node)


def _only_feeds_side_calls(parts: Parts, node: ast.AST) -> bool:
    """Whether the node makes a copy only for side calls, which ask about the history without continuing it."""
    history = parts.history
    states = [*history.lists.get(node, ()), *history.messages.get(node, ())]
    if not states or any(state.is_stored for state in states) or not tree.is_loaded(node):
        return False
    sends = parts.lineage.first_sends(node)
    own = [send for send in sends if tree.scope_of(send) is tree.scope_of(node)] or sends
    return bool(own) and all(map(parts.side_calls.is_side_call, own))


def _is_side_question(parts: Parts, cut: ast.AST) -> bool:
    """Whether the cut is an unstored slice for a request in the same function, whose reply is not seen to be kept.

    A router or a title generator takes the last few messages, whatever their size, just as a sliding window does.
    """
    states = parts.history.lists.get(cut, ())
    is_copy = bool(states) and not any(state.is_stored for state in states)
    sends = (send for send in parts.lineage.first_sends(cut) if tree.scope_of(send) is tree.scope_of(cut))
    is_sent_here = is_copy and any(map(parts.side_calls.makes_request, sends))
    return is_sent_here and isinstance(cut, ast.Subscript) and not _is_answered(parts, cut)


def _is_answered(parts: Parts, message: ast.AST) -> bool:
    """Whether the message is sent by a call whose reply joins the history, or by a turn or a tool loop."""
    turns = parts.system.turns
    return any(
        parts.side_calls.is_answered(send) or turns.grows(tree.scope_of(send)) or turns.is_turn(send)
        for send in parts.lineage.first_sends(message)
    )


def _is_on_new_messages(parts: Parts, node: ast.AST) -> bool:
    """Whether the node's list holds only new tool results or user messages, which are not in the history yet."""
    history, sources = parts.history, parts.lineage.sources(parts.lineage.lists_at(node))
    written = [message for message in messages_among(sources) if role_of(message) is not None]
    if not written or "assistant" in map(role_of, written) or any(_may_be_old(history, source) for source in sources):
        return False
    first = sources[0].node
    is_sent = isinstance(first, ast.AST) and first in history.lists and bool(parts.lineage.first_sends(first))
    return not is_sent or all(tree.entry(message, "tool_call_id") for message in written)


def _may_be_old(history: History, source: Value) -> bool:
    """Whether the messages come from a holder, a store, or code that is not visible."""
    node = source.node
    if isinstance(node, ast.arg) and not history.flow.arguments(source):
        return True
    is_made = isinstance(node, ast.Call) and bool(messages_among([source])) and not history.calls.callees(node)
    is_unknown = is_made and isinstance(node, ast.AST) and role_of(node) is None
    return is_unknown or history.lifetimes.is_holder(source) or node in history.loads


def _is_transcript(parts: Parts, send: ast.AST) -> bool:
    """Whether the call sends the history as text inside new messages, which start a conversation of their own."""
    lists = parts.history.sends[send]
    flattened = parts.lineage.sources(lists, is_end=is_flattened)
    return (
        any(map(is_flattened, flattened))
        and not any(map(parts.history.lifetimes.is_holder, flattened))
        and any(map(parts.history.lifetimes.is_holder, parts.lineage.sources(lists)))
    )
