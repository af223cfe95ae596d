"""Finds text added to a copy of the newest message, so that later requests send the message without it."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import brief, parent
from prefixlint.analyzer.frontend.facts.variables import reaching, value_given, values_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.aliases import Alias
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges import losses
from prefixlint.analyzer.locator.judges.newest import finds_newest, is_last, picks_last
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict


def judge(history: History) -> Iterator[Verdict]:
    for node in dict.fromkeys([*_stores(history), *_in_walks(history)]):
        what = f"`{brief(tree.statement_of(node))}` adds to the newest message for one request, and the next lacks that"
        yield Verdict(Kind.EPHEMERAL, node, what)
    for node in (joined for joined in history.lists if _converts_only_new(history, joined)):
        yield Verdict(
            Kind.EPHEMERAL, node, f"`{brief(node)}` changes new messages for one request, and not for the next"
        )


def _converts_only_new(history: History, joined: ast.AST) -> bool:
    """Whether this is `old[:n] + [f(m) for m in old[n:]]`, where `f` loses text and the result is not stored."""
    match joined:
        case ast.BinOp(
            left=ast.Subscript(slice=ast.Slice(upper=upper)),
            right=ast.ListComp(
                elt=ast.Call() as made, generators=[ast.comprehension(iter=ast.Subscript(slice=ast.Slice(lower=lower)))]
            ),
        ) if tree.same(lower, upper) and not any(state.is_stored for state in history.lists[joined]):
            return any(losses.is_stub(part) for part, *_ in losses.parts_of(history, made))
    return False


def _stores(history: History) -> Iterator[ast.AST]:
    for alias in (alias for alias in history.aliases if not alias.path and alias.depth < 2):
        target = parent(alias.node)
        if isinstance(target, ast.Subscript | ast.Attribute) and target.value is alias.node and tree.is_stored(target):
            route = list(history.origins(alias))
            is_sent = not alias.depth or tree.key_of(target) == "content"
            if is_sent and _is_newest(history, target, route) and _is_unsaved_copy(history, route) and _adds(target):
                yield target


def _is_newest(history: History, target: ast.AST, route: list[Alias]) -> bool:
    subscripts = (node for node in (target, *(alias.node for alias in route)) if isinstance(node, ast.Subscript))
    indices = [subscript.slice for subscript in subscripts if subscript.value in history.sequences]
    searches = [binding for index in indices[:1] if isinstance(index, ast.Name) for binding in reaching(index)]
    is_last_one = any(map(is_last, indices)) and not history.is_in_message_loop(target)
    return is_last_one or any(map(finds_newest, (target, *searches)))


def _is_unsaved_copy(history: History, route: list[Alias]) -> bool:
    """Whether the write goes to a copy that is not stored.

    A copy of the list shares its messages, so a write into a message counts only if the message was copied too.
    """
    depth = route[0].depth
    lists = [state for alias in route if not alias.depth for state in history.lists.get(alias.node, ())]
    is_copied = any(alias.is_copy and alias.depth == depth for alias in route)
    is_deep = any(tree.last_name(value_given(alias.node) or alias.node) == "deepcopy" for alias in route)
    return (is_copied or is_deep) and bool(lists) and not all(state.is_stored for state in lists[:1])


def _adds(target: ast.AST) -> bool:
    """Whether the assigned value is the old content plus something other than a cache marker."""
    value = value_given(target)
    nodes = operands_of(value)[: losses.NEAREST] if value else []
    words = {tree.text_of(node) for node in nodes} | words_in(tree.statement_of(target))
    is_augmented = isinstance(parent(target), ast.AugAssign)
    has_old = is_augmented or any(tree.key_of(node) == "content" for node in nodes)
    return has_old and (is_augmented or any(map(_joins, nodes))) and losses.MARKERS.isdisjoint(words)


def _joins(node: ast.AST) -> bool:
    if isinstance(node, ast.List):
        return len(node.elts) > 1
    is_template = isinstance(node, ast.JoinedStr) and len(node.values) > 1
    return is_template or (
        isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and not tree.number_of(node.right)
    )


def _in_walks(history: History) -> Iterator[ast.AST]:
    """Yields the assignments by which a converter adds a prefix or a suffix to the last message's text."""
    for message, states in history.messages.items():
        content = tree.entry(message, "content")
        if (
            isinstance(content, ast.Name)
            and history.is_in_message_loop(message)
            and not any(state.is_stored for state in states)
        ):
            for target in reaching(content):
                is_joined = any(_joins(value) and not isinstance(value, ast.List) for value in _values(target))
                if is_joined and any(picks_last(test) for test in tree.tests_around(target)):
                    yield target


def _values(target: ast.AST) -> list[ast.expr]:
    value = value_given(target)
    return values_of(value) if value else []
