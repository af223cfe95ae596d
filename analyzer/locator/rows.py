"""Finds a system prompt that is kept as the first message (row) of the list, which the adapter then lifts out."""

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
    """The system messages put ahead of a long-lived history, each with the call in its function that sends it."""
    for node, states in history.messages.items():
        if role_of(node) != "system" or history.is_in_message_loop(node):
            continue
        route = (state.value.node for state in history.route(min(states, key=lambda state: state.is_stored)))
        place = next((step for step in route if isinstance(step, ast.AST) and tree.is_element(step)), None)
        if place and _comes_first(history, place) and _has_history_behind(history, place):
            send = turns.send_in(scope_of(place))
            if turns.runs_again(place, send) if send else turns.timing(tree.statement_of(place)):
                yield node, send if scope_of(node) is scope_of(place) else None


def _comes_first(history: History, place: ast.AST) -> bool:
    """Whether the message is put first. A system message after the history is the right way to send a change."""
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
    """Whether the list's variable is unpacked or concatenated after something else."""
    for use in map(parent, uses_of(display)):
        outer = parent(use) if use else None
        if isinstance(use, ast.Starred) and isinstance(outer, ast.List) and outer.elts[0] is not use:
            return True
    return any(getattr(parent(use), "right", None) is use for use in uses_of(display))


def _has_history_behind(history: History, place: ast.AST) -> bool:
    """Whether earlier turns follow the message, so that it is not the start of a new history."""
    holder, scope = parent(place), scope_of(place)
    if tree.last_name(holder) == "insert":
        is_if_missing = any("role" in words_in(test) for test in tree.tests_around(place))
        return not is_if_missing or not any(state.is_stored for state in history.messages[place])
    target = tree.receiver_of(holder) if isinstance(holder, ast.Call) else None
    if isinstance(target, ast.Attribute):
        return any(tree.start(merge) > tree.start(place) for merge in _merges_into(target))
    is_each_round = any(tree.share_loop(send, place) for send in history.sends)
    lists = (Value(expression) for expression in history.lists if scope_of(expression) is scope)
    holding = (value for value in lists if any(other.node is place for other in history.flow.local_closure(value)))
    return any(is_each_round or history.lifetimes.outlives(value) for value in holding)


def _merges_into(target: ast.Attribute) -> Iterator[ast.AST]:
    for use in (
        attribute for attribute in tree.within(scope_of(target), ast.Attribute) if tree.same(attribute, target)
    ):
        if isinstance(parent(use), ast.AugAssign) or tree.last_name(tree.method_call(use)) == "extend":
            yield use


def row_writes(history: History) -> Iterator[tuple[ast.AST, ast.expr]]:
    """Each `messages[0] = ...` or `messages[0]["content"] = ...` that sets the system prompt, with the new value."""
    for row in (parent(alias.node) for alias in history.aliases if not alias.depth and not alias.path):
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
        or any(role_of(source) == "system" for source in values_of(value))
    )
    return is_system and not keeps_text and "cache_control" not in words
