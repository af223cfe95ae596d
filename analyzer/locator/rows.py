"""A system prompt that is kept as the first row of the messages, and lifted out by the adapter."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.tree import parent, scope_of
from prefixlint.analyzer.frontend.facts.variables import uses_of, value_given, values_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.messages import role_of
from prefixlint.analyzer.locator.turns import Turns


def system_rows(history: History, turns: Turns) -> Iterator[tuple[ast.AST, ast.AST | None]]:
    """Those that are put ahead of a lasting history, each with the call in its function that sends it."""
    for node, states in history.messages.items():
        if role_of(node) != "system" or history.is_in_walk(node):
            continue
        route = (one.value.node for one in history.route(min(states, key=lambda one: one.is_stored)))
        place = next((one for one in route if isinstance(one, ast.AST) and tree.is_element(one)), None)
        if place and _comes_first(history, place) and _has_history_behind(history, place):
            send = turns.send_in(scope_of(place))
            if turns.runs_again(place, send) if send else turns.timing(tree.statement_of(place)):
                yield node, send if scope_of(node) is scope_of(place) else None


def _comes_first(history: History, place: ast.AST) -> bool:
    """A system message behind the history is how a change should be sent."""
    holder = parent(place)
    if isinstance(holder, ast.List):
        joined = parent(holder)
        is_behind = isinstance(joined, ast.AugAssign) or getattr(joined, "right", None) is holder
        is_added = is_behind or tree.last_name(joined) == "extend"
        return holder.elts[0] is place and not is_added and not _is_used_behind(holder)
    if not isinstance(holder, ast.Call):
        return False
    if tree.last_name(holder) == "insert":
        return tree.number_of(holder.args[0]) == 0
    target = tree.receiver_of(holder)
    return isinstance(target, ast.Attribute) or (
        target is not None and not history.lifetimes.lasts(holder, Value(target))
    )


def _is_used_behind(display: ast.List) -> bool:
    """Whether its variable is spread or added after something else."""
    for use in map(parent, uses_of(display)):
        outer = parent(use) if use else None
        if isinstance(use, ast.Starred) and isinstance(outer, ast.List) and outer.elts[0] is not use:
            return True
    return any(getattr(parent(one), "right", None) is one for one in uses_of(display))


def _has_history_behind(history: History, place: ast.AST) -> bool:
    """Whether earlier turns follow it, so that it is not the start of a new history."""
    holder, scope = parent(place), scope_of(place)
    if tree.last_name(holder) == "insert":
        is_if_missing = any("role" in words_in(one) for one in tree.tests_around(place))
        return not is_if_missing or not any(one.is_stored for one in history.messages[place])
    target = tree.receiver_of(holder) if isinstance(holder, ast.Call) else None
    if isinstance(target, ast.Attribute):
        return any(tree.start(one) > tree.start(place) for one in _merges_into(target))
    is_each_round = any(tree.share_loop(one, place) for one in history.sends)
    lists = (Value(one) for one in history.lists if scope_of(one) is scope)
    holding = (one for one in lists if any(other.node is place for other in history.flow.local_closure(one)))
    return any(is_each_round or history.lifetimes.outlives(one) for one in holding)


def _merges_into(target: ast.Attribute) -> Iterator[ast.AST]:
    for use in (one for one in tree.within(scope_of(target), ast.Attribute) if tree.same(one, target)):
        if isinstance(parent(use), ast.AugAssign) or tree.last_name(tree.method_call(use)) == "extend":
            yield use


def row_writes(history: History) -> Iterator[tuple[ast.AST, ast.expr]]:
    """`messages[0] = ...` and `messages[0]["content"] = ...`, with the new value."""
    for row in (parent(one.node) for one in history.aliases if not one.depth and not one.path):
        if isinstance(row, ast.Subscript) and tree.number_of(row.slice) == 0:
            write = row if tree.is_stored(row) else parent(row) or row
            value = value_given(write)
            if value and _is_prompt(history, write, value) and (write is row or tree.key_of(write) == "content"):
                yield write, value


def _is_prompt(history: History, write: ast.AST, value: ast.expr) -> bool:
    words = {word.lower() for word in words_in(scope_of(write))}
    keeps_text = isinstance(value, ast.Dict) and None in value.keys and not tree.entry(value, "content")
    is_system = (
        "system" in words
        or any(role_of(message) == "system" for message in history.messages)
        or any(role_of(one) == "system" for one in values_of(value))
    )
    return is_system and not keeps_text and "cache_control" not in words
