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
    for place in dict.fromkeys(one.node for one in history.holders if isinstance(one.node, Field | Variable)):
        uses = history.lifetimes.aliases.uses(place)
        yield from (
            ("holder", one, tree.brief(one)) for one in sorted(uses, key=lambda one: not tree.is_stored(one))[:1]
        )
    yield from (
        ("store", one, tree.brief(one)) for one in history.loads if not history.flow.steps(history.flow.whole(one))
    )
    yield from (("pass", one, one.name) for one in _passes(history))
    senders = dict.fromkeys(scope_of(one) for one in history.sends)
    yield from (("turn", one, one.name) for one in senders if isinstance(one, Def) and parts.system.turns.grows(one))
    for name, prompt in (("system", parts.system), ("tools", parts.tools)):
        yield from (
            (f"{name} writer", one, tree.brief(tree.statement_of(one))) for one in [*prompt.writes, *prompt.rows]
        )
    if adapter.thinking:
        yield "adapter, keeps thinking", adapter.thinking, tree.brief(adapter.thinking)


def _passes(history: History) -> list[Def]:
    """The functions that take the messages and give them back."""
    takers = {scope_of(one) for one in history.lists if isinstance(one, ast.arg)}
    givers = {scope_of(one) for one in history.lists if isinstance(tree.statement_of(one), ast.Return)}
    return sorted((one for one in takers & givers if isinstance(one, Def)), key=tree.order)
