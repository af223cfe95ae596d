"""Finds a prefill: an assistant message that the code writes as the last of a request's messages."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.conditions import conditions
from prefixlint.analyzer.frontend.facts.types import Field
from prefixlint.analyzer.frontend.facts.variables import Path, Variable, values_of
from prefixlint.analyzer.locator.flow import Move, Step, Value
from prefixlint.analyzer.locator.messages import role_of
from prefixlint.analyzer.locator.parameters import ParameterFlow

LAST = ("last message",)


class LastMessageFlow(ParameterFlow):
    """Follows a list back to its last message, which has the path `LAST`. A holder is not followed to its writers."""

    def find_steps(self, node: ast.AST | Field | Variable, path: Path) -> Iterator[Step]:
        if path == LAST:
            given = values_of(node) if isinstance(node, ast.Name) else []
            yield from ((Value(message, LAST), Move.LOCAL) for message in given if message is not node)
        elif path or not isinstance(node, ast.AST):
            yield from super().find_steps(node, path) if path else ()
        elif (last := _ending(node)) is not None:
            yield from ((value, Move.LOCAL) for value in last)
        elif not isinstance(node, ast.Subscript | tree.Comprehension) or tree.key_of(node):
            yield from super().find_steps(node, path)

    def writes(self, use: ast.AST, path: Path) -> Iterator[Value]:
        yield from super().writes(use, path) if path else ()

    def is_prefill(self, value: Value) -> bool:
        """Whether the value is a prefill, or the call of a helper that appends only prefills."""
        if value.path != LAST or not isinstance(value.node, ast.expr):
            return False
        helpers = self.calls.callees(value.node) if isinstance(value.node, ast.Call) else []
        calls = (call for helper, _ in helpers for call in tree.module_of(helper).calls.get(helper, ()))
        added = [given for call in calls if tree.last_name(call) == "append" for given in call.args]
        is_told = bool(added) and "assistant" in map(tree.text_of, getattr(value.node, "args", ()))
        return all(_is_prefill(message, is_told) for given in added or [value.node] for message in values_of(given))


def _ending(node: ast.AST) -> list[Value] | None:
    """Returns the values that supply the list's last message, or None if that depends on where the list comes from."""
    if isinstance(node, ast.List):
        return [Value(last.value) if isinstance(last, ast.Starred) else Value(last, LAST) for last in node.elts[-1:]]
    if isinstance(node, ast.BinOp):
        return [Value(node.right)]
    if isinstance(outer := tree.parent(node), ast.AugAssign) and outer.target is node:
        return [Value(outer.value)]
    if isinstance(node, ast.Name | ast.Attribute) and tree.is_loaded(node) and (change := _last_change(node)):
        if not _leads_to(change, node):
            return []
        if not tree.same(tree.receiver_of(change), node):
            return [Value(change, LAST)]
        paths = {"append": LAST, "extend": ()}
        return [Value(added, paths[name]) for added in change.args if (name := tree.last_name(change)) in paths]
    return None


def _last_change(use: ast.Name | ast.Attribute) -> ast.Call | None:
    """Returns the last call before `use` that may change the list. Any method of an object may change its field."""
    calls = tree.module_of(use).calls.get(tree.scope_of(use), ())
    ahead = [call for call in calls if tree.start(call) < tree.start(tree.statement_of(use))]
    for call in sorted(ahead, key=tree.start, reverse=True):
        receiver = tree.receiver_of(call)
        is_owner = isinstance(use, ast.Attribute) and tree.same(receiver, use.value)
        is_command = isinstance(tree.parent(call), ast.Expr | ast.Await) and tree.last_name(call) != "print"
        if is_command and (is_owner or any(tree.same(given, use) for given in (receiver, *call.args))):
            return call
    return None


def _leads_to(change: ast.Call, use: ast.AST) -> bool:
    """Whether the use can directly follow the change: not after its loop or a jump, nor in the other branch."""
    block = tree.block_of(tree.statement_of(change))
    is_left = bool(block) and isinstance(block[-1], tree.Jump) and not any(tree.contains(inner, use) for inner in block)
    is_opposite = any((test, not holds) in conditions(use) for test, holds in conditions(change))
    return not is_left and not is_opposite and all(loop in tree.loops_around(use) for loop in tree.loops_around(change))


def _is_prefill(node: ast.expr, is_told_role: bool) -> bool:
    """Whether the node is an assistant message written by the code. A reply sent back unchanged is a paused turn."""
    if isinstance(node, ast.Tuple):
        return any(tree.text_of(role) in ("ai", "assistant") for role in node.elts[:1])
    content = tree.entry(node, "content") or next(iter(getattr(node, "args", ())), None)
    given = values_of(content) if content and role_of(node) == ("" if is_told_role else "assistant") else []
    return any(_is_written(text) for text in given)


def _is_written(content: ast.expr) -> bool:
    if isinstance(content, ast.List):
        return any(tree.entry(block, "text") for block in content.elts[-1:])
    return isinstance(content, ast.Constant | ast.JoinedStr | ast.Name) or tree.last_name(content) in ("text", "join")
