"""Finds calls that spell out their only question. They have no history to edit, so their callers are not searched."""

import ast
from collections.abc import Sequence

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.variables import mentions, value_given, variable_of


def is_one_shot(site: ast.AST) -> bool:
    return _is_single_question(tree.entry(tree.parent(site) or site, "messages"))


def only_asks(uses: Sequence[ast.AST], wrapper: ast.AST) -> bool:
    """Whether each use hands one question to a function that keeps no history of its own."""
    calls = map(tree.call_of, uses)
    return all(call and any(map(_is_single_question, tree.arguments_of(call))) for call in calls) and not _adds(wrapper)


def _adds(wrapper: ast.AST) -> bool:
    """Whether the function may extend a list that outlives the call."""
    fields = list(tree.within(wrapper, ast.Attribute))
    is_grown = any(field.attr in ("append", "extend") and isinstance(field.value, ast.Attribute) for field in fields)
    is_set = any(tree.is_stored(field) and tree.number_of(value_given(field)) is None for field in fields)
    return is_grown or is_set or any(tree.within(wrapper, ast.Global))


def _is_single_question(messages: ast.expr | None) -> bool:
    if isinstance(messages, ast.Name):
        others = [use for use in mentions(variable_of(messages)) if use is not messages]
        messages = value_given(others[0]) if len(others) == 1 else None
    roles = (tree.entry(message, "role") for message in messages.elts) if isinstance(messages, ast.List) else ()
    return [(tree.text_of(role) or tree.last_name(role)).lower() for role in roles] in (["user"], ["system", "user"])
