"""Finds a reply that is rebuilt from its text and its tool calls, and so is stored without its thinking."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import Comprehension, Function, brief, module_of, parent, scope_of
from prefixlint.analyzer.frontend.facts.variables import mentions, reaching, values_of, variable_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.adapters import SIGNED, Adapter, takes_any_block
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.thinking import has_other_fields, is_canned_reply
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict
from prefixlint.analyzer.locator.messages import role_of

TOOL_USE = frozenset({"tool_use", "toolUse", "ToolUseBlock", "BetaToolUseBlock"})
NOT_FOLLOWED = "that is, unless the signed blocks are kept in a way that could not be followed"
TEXT = frozenset({"text", "TextBlock", "BetaTextBlock"})


def dropped(history: History, adapter: Adapter) -> Iterator[Verdict]:
    replies = [
        message for message in history.messages if role_of(message) == "assistant" and not _converts(history, message)
    ]
    own = {loop: reply for reply in replies for loop in _loops_for(history, reply) if _drops_thinking(history, loop)}
    for loop, message in own.items():
        yield _verdict(loop.iter, message)
    if own or adapter.thinking or not adapter.has_tool_loop:
        return
    scopes = [
        *dict.fromkeys(module_of(request.node).tree for request in history.requests),
        *sorted(history.functions, key=tree.order),
    ]
    loops = [
        node
        for scope in scopes
        for node in tree.walk(scope)
        if isinstance(node, tree.For) and not TEXT.isdisjoint(words_in(node))
    ]
    rebuilt = [
        reply
        for reply in replies
        if _has_calls(reply) and not _mentions_thinking(reply) and not history.flow.vendors.is_foreign(reply)
    ]
    picking = [loop.iter for loop in loops if _drops_thinking(history, loop)][:1]
    for node in (*picking, *(reply for reply in rebuilt if not picking and not is_canned_reply(reply))):
        # Signed blocks may be kept in a field beside the text, or in another way that was not followed.
        is_unsure = adapter.names_signature or (not picking and has_other_fields(node))
        yield replace(_verdict(node, next(iter(rebuilt), node) if picking else node), doubt=NOT_FOLLOWED * is_unsure)


def _verdict(node: ast.AST, message: ast.AST) -> Verdict:
    what = f"`{brief(node)}` gives the history a reply's text and tool calls, and not its thinking"
    return Verdict(Kind.DROPPED, node, what, ((message, "it is stored here"),) if message is not node else ())


def _loops_for(history: History, message: ast.AST) -> Iterator[tree.For | ast.comprehension]:
    """Yields the loops that fill a message's content, in its function or in a callee."""
    content = tree.entry(message, "content")
    if content is None or _mentions_thinking(content):
        return
    for value in [content, *values_of(content)]:
        helpers = (
            [callee for callee, _ in history.calls.callees(value) if isinstance(callee, Function)]
            if isinstance(value, ast.Call)
            else []
        )
        results = [exit.value for helper in helpers for exit in module_of(helper).exits.get(helper, ()) if exit.value]
        for result in results or [value]:
            yield from (source.generators[0] for source in values_of(result) if isinstance(source, Comprehension))
            calls = (
                filter(None, map(tree.method_call, mentions(variable_of(result))))
                if isinstance(result, ast.Name)
                else ()
            )
            loops = (tree.loops_around(call)[:1] for call in calls if tree.last_name(call) == "append")
            yield from (loop for group in loops for loop in group if isinstance(loop, tree.For))


def _mentions_thinking(node: ast.AST) -> bool:
    return any(tree.text_of(operand) in THINKING for operand in operands_of(node, with_controls=True)[:60])


def _drops_thinking(history: History, loop: tree.For | ast.comprehension) -> bool:
    body = loop if isinstance(loop, tree.For) else parent(loop) or loop
    words = words_in(body)
    if (
        TOOL_USE.isdisjoint(words)
        or not (THINKING | SIGNED).isdisjoint(words)
        or any(map(takes_any_block, tree.walk(body)))
    ):
        return False
    is_gathering = isinstance(loop, ast.comprehension) or "append" in words
    return is_gathering and _is_reply_content(history, loop.iter) and not history.flow.vendors.is_foreign(loop.iter)


def _is_reply_content(history: History, blocks: ast.expr) -> bool:
    given = (
        [target for target in reaching(blocks) if isinstance(target, ast.arg)] if isinstance(blocks, ast.Name) else []
    )
    passed = [
        value.node
        for parameter in given
        for _, value in history.flow.arguments(Value(parameter))
        if isinstance(value.node, ast.expr)
    ]
    values = [value for expression in (blocks, *passed) for value in values_of(expression)]
    return any(
        not _converts(history, value) and any(tree.key_of(inner) == "content" for inner in tree.walk(value))
        for value in values
    )


def _converts(history: History, node: ast.AST) -> bool:
    """Whether the node works on a message that is already stored, as a converter does."""
    function = scope_of(node)
    if (
        isinstance(function, Function)
        and any(parameter in history.items for parameter in tree.parameters(function)[:1])
        and tree.class_of(node)
    ):
        return not any(state.is_stored for state in history.messages.get(node, ()))
    return any(part in history.items for part in tree.walk(node)) or any(
        part in history.sequences for loop in tree.iterables_around(node) for part in tree.walk(loop)
    )


def _has_calls(message: ast.AST) -> bool:
    outer = parent(message)
    uses = [
        subscript
        for subscript in tree.within(scope_of(message), ast.Subscript)
        if tree.key_of(subscript) == "tool_calls" and tree.is_stored(subscript)
    ]
    is_given_later = isinstance(outer, ast.Assign | ast.AnnAssign) and bool(uses)
    is_built = any(
        tree.text_of(node) == "tool_use" and isinstance(parent(node), ast.Dict) for node in operands_of(message)
    )
    is_built |= any(isinstance(node, ast.Call) and "ToolUse" in tree.last_name(node) for node in operands_of(message))
    return tree.entry(message, "tool_calls") is not None or is_given_later or is_built
