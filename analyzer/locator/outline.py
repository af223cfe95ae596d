"""The located parts of a conversation, by name, as `prefixlint trace` shows them."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.tree import Def, scope_of
from prefixlint.analyzer.frontend.facts.types import Field
from prefixlint.analyzer.frontend.facts.variables import Variable
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.parts import Parts


def of(parts: Parts) -> Iterator[tuple[str, ast.AST, str]]:
    history, adapter = parts.history, parts.adapter
    for place in dict.fromkeys(holder.node for holder in history.holders if isinstance(holder.node, Field | Variable)):
        uses = history.lifetimes.aliases.uses(place)
        yield from (
            ("holder", use, tree.brief(use)) for use in sorted(uses, key=lambda use: not tree.is_stored(use))[:1]
        )
    yield from (
        ("store", load, tree.brief(load)) for load in history.loads if not history.flow.steps(history.flow.whole(load))
    )
    yield from (("pass", function, function.name) for function in _passes(history))
    senders = dict.fromkeys(scope_of(send) for send in history.sends)
    yield from (
        ("turn", sender, sender.name)
        for sender in senders
        if isinstance(sender, Def) and parts.system.turns.grows(sender)
    )
    for name, prompt in (("system", parts.system), ("tools", parts.tools)):
        yield from (
            (f"{name} writer", write, tree.brief(tree.statement_of(write))) for write in [*prompt.writes, *prompt.rows]
        )
    if adapter.thinking:
        yield "adapter, keeps thinking", adapter.thinking, tree.brief(adapter.thinking)


def _passes(history: History) -> list[Def]:
    """The functions that take a list of the messages and return one."""
    takers = {scope_of(node) for node in history.lists if isinstance(node, ast.arg)}
    givers = {scope_of(node) for node in history.lists if isinstance(tree.statement_of(node), ast.Return)}
    return sorted((function for function in takers & givers if isinstance(function, Def)), key=tree.order)
