"""Where a conversation ends and a new one starts."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.tree import Def, parent, scope_of
from prefixlint.analyzer.frontend.facts.types import Field
from prefixlint.analyzer.frontend.facts.variables import Variable, assigned, mentions, uses_of, values_of, variable_of
from prefixlint.analyzer.locator.histories import History

CALLERS_UP = 2


def resets(history: History) -> dict[ast.AST, list[ast.AST]]:
    """For each function, the places where it or a callee empties a holder or replaces it with a new one."""
    places = [holder.node for holder in history.holders if isinstance(holder.node, Field | Variable)]
    uses = (use for place in places for use in history.lifetimes.aliases.uses(place))
    owners = dict.fromkeys(place.owner for place in places if isinstance(place, Field) and place.owner)
    made = (invocation.call for owner in owners for invocation in history.calls.callers(owner))
    level = [
        *(use for use in uses if _empties(history, use)),
        *(store for call in made for store in _kept_empty(history, call)),
    ]
    found: dict[ast.AST, list[ast.AST]] = {}
    for _ in range(CALLERS_UP + 1):
        level = [node for node in level if isinstance(scope_of(node), Def) and not tree.is_in_constructor(node)]
        for node in level:
            found.setdefault(scope_of(node), []).append(node)
        level = [call for node in level if always_runs(node) for call in _calls_of(history, scope_of(node))]
    return found


def _empties(history: History, use: ast.AST) -> bool:
    keyed = parent(use)
    if isinstance(keyed, ast.Subscript) and tree.is_stored(keyed) and not isinstance(keyed.slice, ast.Slice):
        use = keyed  # One of many histories.
    source = assigned(use) if tree.is_stored(use) and not isinstance(parent(use), ast.AugAssign) else None
    is_new = source is not None and not source[1] and _is_new(history, source[0])
    return is_new or tree.last_name(tree.method_call(use)) == "clear"


def _is_new(history: History, messages: ast.expr, depth: int = 1) -> bool:
    """Whether the list is a fresh list display, such as a lone summary, written in place or returned by a helper."""
    values = values_of(messages)
    helpers = [
        callee
        for value in values
        if isinstance(value, ast.Call) and depth
        for callee, _ in history.calls.callees(value)
    ]
    results = [result for helper in helpers for result in tree.results_of(helper)]
    if results:
        return all(_is_new(history, result, depth - 1) for result in results)
    is_filled = isinstance(messages, ast.Name) and any(map(tree.method_call, mentions(variable_of(messages))))
    return not is_filled and all(
        isinstance(value, ast.List) and not any(tree.within(value, ast.Starred)) for value in values
    )


def _kept_empty(history: History, made: ast.Call, depth: int = CALLERS_UP + 1) -> Iterator[ast.AST]:
    """The fields that are assigned a new holder object, with no earlier messages put into it on the way."""
    function = scope_of(made)
    is_filled = any(node in history.given for node in tree.walk(function) if tree.is_loaded(node) and _is_field(node))
    if is_filled or any(argument in history.lists for argument in tree.arguments_of(made)):
        return
    for holder in map(parent, uses_of(made)):
        if isinstance(holder, ast.Assign):
            yield from (target for target in holder.targets if _is_field(target) and not tree.is_lazy(target))
        elif isinstance(holder, ast.Return) and depth and len(tree.results_of(function)) == 1:
            yield from (
                store for call in _calls_of(history, function) for store in _kept_empty(history, call, depth - 1)
            )


def makes_record(history: History, call: ast.AST, depth: int = 1) -> bool:
    """Whether the call makes a new conversation record with no messages yet, whose other fields are thus set once."""
    if not isinstance(call, ast.Call) or any(given in history.lists for given in tree.arguments_of(call)):
        return False
    owners = {holder.node.owner for holder in history.holders if isinstance(holder.node, Field)}
    callees = [callee for callee, _ in history.calls.callees(call)]
    results = [result for callee in callees if depth for result in tree.results_of(callee)]
    records = (
        cls for cls in callees if isinstance(cls, ast.ClassDef) and not history.flow.symbols.inherited(cls, "__init__")
    )
    return not owners.isdisjoint(records) or (
        bool(results) and all(makes_record(history, result, depth - 1) for result in results)
    )


def _is_field(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute)


def _calls_of(history: History, function: ast.AST) -> list[ast.Call]:
    return [invocation.call for invocation in history.calls.callers(function)] if isinstance(function, Def) else []


def always_runs(node: ast.AST) -> bool:
    in_handler = any(isinstance(outer, ast.ExceptHandler) for outer in tree.around(node))
    return not any(tree.tests_around(node)) and not in_handler


def is_in_same_block(reset: ast.AST, node: ast.AST) -> bool:
    return any(tree.contains(statement, node) for statement in tree.block_of(tree.statement_of(reset)))
