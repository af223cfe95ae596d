"""Text that is added to a copy of the newest message, which then goes out again without it."""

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
    for node in (one for one in history.lists if _converts_only_new(history, one)):
        yield Verdict(
            Kind.EPHEMERAL, node, f"`{brief(node)}` changes new messages for one request, and not for the next"
        )


def _converts_only_new(history: History, joined: ast.AST) -> bool:
    """`old[:n] + [f(one) for one in old[n:]]`, where the result is not kept."""
    match joined:
        case ast.BinOp(
            left=ast.Subscript(slice=ast.Slice(upper=upper)),
            right=ast.ListComp(
                elt=ast.Call() as made, generators=[ast.comprehension(iter=ast.Subscript(slice=ast.Slice(lower=lower)))]
            ),
        ) if tree.same(lower, upper) and not any(one.is_stored for one in history.lists[joined]):
            return any(losses.is_stub(part) for part, *_ in losses.parts_of(history, made))
    return False


def _stores(history: History) -> Iterator[ast.AST]:
    for alias in (one for one in history.aliases if not one.path and one.depth < 2):
        target = parent(alias.node)
        if isinstance(target, ast.Subscript | ast.Attribute) and target.value is alias.node and tree.is_stored(target):
            route = list(history.origins(alias))
            is_sent = not alias.depth or tree.key_of(target) == "content"
            if is_sent and _is_newest(history, target, route) and _is_unsaved_copy(history, route) and _adds(target):
                yield target


def _is_newest(history: History, target: ast.AST, route: list[Alias]) -> bool:
    subscripts = (one for one in (target, *(alias.node for alias in route)) if isinstance(one, ast.Subscript))
    indices = [one.slice for one in subscripts if one.value in history.sequences]
    searches = [one for index in indices[:1] if isinstance(index, ast.Name) for one in reaching(index)]
    is_last_one = any(map(is_last, indices)) and not history.is_in_walk(target)
    return is_last_one or any(map(finds_newest, (target, *searches)))


def _is_unsaved_copy(history: History, route: list[Alias]) -> bool:
    """A copy of the list shares its messages, so a store into one of them needs a copy of the message too."""
    depth = route[0].depth
    lists = [state for one in route if not one.depth for state in history.lists.get(one.node, ())]
    is_copied = any(one.is_copy and one.depth == depth for one in route)
    is_deep = any(tree.last_name(value_given(one.node) or one.node) == "deepcopy" for one in route)
    return (is_copied or is_deep) and bool(lists) and not all(one.is_stored for one in lists[:1])


def _adds(target: ast.AST) -> bool:
    """Whether the new value has the old content and more, other than a cache marker."""
    value = value_given(target)
    nodes = operands_of(value)[: losses.NEAREST] if value else []
    words = {tree.text_of(one) for one in nodes} | words_in(tree.statement_of(target))
    is_augmented = isinstance(parent(target), ast.AugAssign)
    has_old = is_augmented or any(tree.key_of(one) == "content" for one in nodes)
    return has_old and (is_augmented or any(map(_joins, nodes))) and losses.MARKERS.isdisjoint(words)


def _joins(node: ast.AST) -> bool:
    if isinstance(node, ast.List):
        return len(node.elts) > 1
    is_template = isinstance(node, ast.JoinedStr) and len(node.values) > 1
    return is_template or (
        isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and not tree.number_of(node.right)
    )


def _in_walks(history: History) -> Iterator[ast.AST]:
    """A converter that gives the last message's text a prefix or a suffix."""
    for message, states in history.messages.items():
        content = tree.entry(message, "content")
        if isinstance(content, ast.Name) and history.is_in_walk(message) and not any(one.is_stored for one in states):
            for target in reaching(content):
                is_joined = any(_joins(one) and not isinstance(one, ast.List) for one in _values(target))
                if is_joined and any(picks_last(one) for one in tree.tests_around(target)):
                    yield target


def _values(target: ast.AST) -> list[ast.expr]:
    value = value_given(target)
    return values_of(value) if value else []
