"""Recognizes code that removes content from a message: a placeholder replaces a block, or a text is truncated."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.types import is_self, own_targets
from prefixlint.analyzer.frontend.facts.variables import is_local, value_given, values_of, variable_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.flow import COPYING
from prefixlint.analyzer.locator.histories import History

MARKERS = frozenset({"cache_control", "cachePoint"})
NEAREST = 80
"""How many operands of a value are examined. Farther ones say more about the function than about the value."""


def is_harmless(history: History, change: ast.AST) -> bool:
    """Whether the change only sets a flag, copies, moves a cache marker, strips thinking, or wraps text in a block."""
    value = value_given(change) or change
    if isinstance(value, ast.Constant) and isinstance(value.value, bool):
        return True
    if (
        isinstance(value, ast.Call)
        and tree.last_name(value) in COPYING
        and any(tree.same(argument, change) for argument in value.args)
    ):
        return not value.keywords
    words = {tree.text_of(operand) or tree.last_name(operand) for operand in operands_of(value)[:NEAREST]}
    words.update(*map(words_in, tree.tests_around(change)))
    if any(_only_marks(history, node) for node in operands_of(value)[:NEAREST] if isinstance(node, ast.Call)):
        return True
    filters = set(map(tree.text_of, operands_of(value, with_controls=True)[:NEAREST]))
    is_strip = not THINKING.isdisjoint(filters) or any(map(_asks_for_thinking, tree.within(value, ast.Call)))
    if not MARKERS.isdisjoint(words) or (is_strip and not is_stub(value)):
        return True
    is_wrapped = isinstance(value, ast.List) and not _picks_blocks(value) and not any(map(is_stub, tree.walk(value)))
    return is_wrapped and any(tree.key_of(operand) == "content" for operand in operands_of(value))


def _only_marks(history: History, call: ast.Call) -> bool:
    """Whether the call runs a helper that adds a cache marker and shortens nothing."""
    helpers = [callee for callee, _ in history.calls.callees(call)]
    marking = [helper for helper in helpers if not MARKERS.isdisjoint(words_in(helper))]
    return bool(marking) and not any(is_stub(node) for helper in marking for node in tree.walk(helper))


def _asks_for_thinking(call: ast.Call) -> bool:
    return tree.last_name(call) == "isinstance" and any("Thinking" in word for word in words_in(call))


def is_lossy(value: ast.expr) -> bool:
    """Whether a new value for part of a message loses some of the old content."""
    nodes = operands_of(value)[:NEAREST]
    is_notice = any(map(_is_notice, values_of(value)))
    return _picks_blocks(value) or is_notice or any(_is_shortening(node) or is_stub(node) for node in nodes)


def _picks_blocks(value: ast.AST) -> bool:
    """Whether the value is a list of blocks selected by index, such as `[content[0]]`."""
    return isinstance(value, ast.List) and all(
        tree.number_of(getattr(block, "slice", None)) is not None for block in value.elts
    )


def is_stub(node: ast.AST) -> bool:
    """Whether the node is a block or a message whose text is a placeholder, or the start of the old text."""
    return any(_is_notice(text) or any(map(_is_shortening, tree.walk(text))) for text in _texts(node))


def is_reworded(node: ast.AST) -> bool:
    """Whether the node is a block or a message whose text is computed by a function."""
    calls = (text for text in _texts(node) if isinstance(text, ast.Call) and tree.key_of(text) is None)
    return any(tree.last_name(call) not in ("str", "list", "deepcopy", "copy") for call in calls)


def _texts(node: ast.AST) -> list[ast.expr]:
    updated = tree.entry(node, "update") or node
    given = (tree.entry(updated, key) for key in ("content", "text", "output"))
    return [value for entry in given if entry for value in values_of(entry)]


def _is_notice(value: ast.AST) -> bool:
    return isinstance(value, ast.JoinedStr) or bool(tree.text_of(value)) or _is_constant(value)


def _is_constant(value: ast.AST) -> bool:
    """Whether the value is a global, an imported name, or a constant that a class declares for all its instances."""
    if isinstance(value, ast.Name):
        return isinstance(variable_of(value).scope, ast.Module) and not is_local(value)
    if not isinstance(value, ast.Attribute):
        return False
    targets = own_targets(cls, value.attr) if (cls := tree.class_of(value)) and is_self(value.value) else []
    return _is_constant(value.value) or any(tree.text_of(value_given(target)) for target in targets)


def _is_shortening(node: ast.AST) -> bool:
    return isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice) and node.slice.upper is not None


def fills_gap(change: ast.AST) -> bool:
    """Whether the change is guarded by a test for emptiness, as when empty content gets a placeholder."""
    test = next(tree.tests_around(change), None)
    checks = test.values if isinstance(test, ast.BoolOp) else [test]
    return any(_asks_if_empty(check) for check in checks if check)


def _asks_if_empty(test: ast.expr) -> bool:
    if isinstance(test, ast.Compare):
        return isinstance(test.ops[0], ast.Eq | ast.Is) and tree.is_empty(test.comparators[0])
    return isinstance(test, ast.UnaryOp) and tree.last_name(test.operand) not in ("isinstance", "startswith")


def parts_of(history: History, value: ast.AST, depth: int = 2) -> Iterator[tuple[ast.AST, ...]]:
    """Yields each node that a value is built from, followed by the calls that lead to it.

    The search enters the helpers that are passed a message.
    """
    for node in operands_of(value, stop=history.sequences):
        yield (node,)
        if (
            depth
            and isinstance(node, ast.Call)
            and any(argument in history.items for argument in tree.arguments_of(node))
        ):
            results = (result for callee, _ in history.calls.callees(node) for result in tree.results_of(callee))
            yield from ((*inner, node) for result in results for inner in parts_of(history, result, depth - 1))
