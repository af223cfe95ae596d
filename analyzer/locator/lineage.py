"""Tells apart the histories that share one adapter: what each list is made from, and which calls it reaches."""

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.types import Field
from prefixlint.analyzer.frontend.facts.variables import Variable
from prefixlint.analyzer.locator.aliases import Alias, is_used
from prefixlint.analyzer.locator.flow import Move, Value
from prefixlint.analyzer.locator.histories import MOST_STATES, History
from prefixlint.analyzer.locator.messages import MESSAGE

CALLERS_UP = 6


class Lineage:
    def __init__(self, history: History) -> None:
        self.history, self.flow, self.lifetimes = history, history.flow, history.lifetimes
        self.lasting = cache(self._lasting)
        self._filling = cache(self._written_through_aliases)
        self._feeding = cache(self._made_for)

    def messages_in(self, lists: Iterable[Value]) -> list[ast.AST]:
        """Every expression for a message that these lists may hold."""
        return messages_among(self.sources(lists))

    def sources(self, lists: Iterable[Value], is_end: Callable[[Value], bool] = lambda _: False) -> list[Value]:
        """Every value that these lists are built from. The walk stops at the values for which `is_end` holds."""
        queue = [(value, True) for value in lists]
        seen = set(queue)
        for value, is_open in (step for step in queue if len(seen) < MOST_STATES and not is_end(step[0])):
            fresh = [step for step in dict.fromkeys(self._steps(value, is_open)) if step not in seen]
            seen.update(fresh)
            queue += fresh
        return [value for value, _ in queue]

    def _steps(self, value: Value, is_open: bool) -> Iterator[tuple[Value, bool]]:
        """The value's sources, each with `is_open`: whether a parameter there leads to every caller."""
        for source, move in self.flow.steps(value):
            yield source, move is Move.SHARED or (is_open and move is Move.LOCAL)
        yield from ((source, False) for source in self.history.saves.get(value, ()))
        if is_open:
            yield from ((source, True) for source in self._filling(value))
            yield from ((source, True) for _, source in self.flow.arguments(value))

    def _written_through_aliases(self, value: Value) -> list[Value]:
        """The values that are added to a holder or a variable through its aliases, as in functions that receive it."""
        node, path = value
        if MESSAGE in path or not (isinstance(node, Field | Variable | ast.arg) or tree.is_stored(node)):
            return []
        aliases = self.lifetimes.aliases
        uses: Iterable[ast.AST] = aliases.uses(node) if isinstance(node, Field | Variable) else [node]
        same = aliases.same_list(Alias(use, path, is_argument=use is node) for use in uses)
        written = (self.flow.writes(alias.node, alias.path) for alias in same if is_used(alias.node))
        return list(filter(None, (self.flow.simplify(source) for sources in written for source in sources)))

    def _lasting(self, send: ast.AST, place: ast.AST | None = None, depth: int = CALLERS_UP) -> frozenset[Value]:
        """The lists that feed a call and still exist when the code at `place`, in the same function, runs again."""
        values, loops = self.history.sends.get(send, ()), tree.loops_around(place or send)
        own = (value for value in self.flow.local_closure(*values) if MESSAGE not in value.path)
        found = {value for value in own if loops and _is_made_outside(value.node, loops[0])}
        for home in (home for value in values for home in self.lifetimes.homes(value)):
            callers = [call for call, _ in self.flow.arguments(home)]
            found.update(*(self.lasting(call, None, depth - 1) for call in callers if depth), [] if callers else [home])
        return frozenset(found)

    def first_sends(self, node: ast.AST) -> list[ast.AST]:
        """The calls that send the list or message made by `node`, with no holder or caller in between."""
        return [send for send in self.history.sends if node in self._feeding(send)]

    def _made_for(self, send: ast.AST) -> set[object]:
        queue = list(self.history.sends[send])
        seen = set(queue)
        for value in (value for value in queue if not self.lifetimes.is_holder(value)):
            sources = [source for source, _ in self.flow.steps(value) if source not in seen]
            seen.update(sources)
            queue += sources
        return {value.node for value in queue}

    def lists_at(self, node: ast.AST) -> list[Value]:
        """The lists that a statement works on, or whose messages it works on."""
        history, statement = self.history, tree.statement_of(node)
        parts = [node, *([] if hasattr(statement, "body") else [statement]), *tree.iterables_around(node)]
        for part in parts:
            if found := [value for inner in tree.walk(part) for value in self._lists_of(inner)]:
                return found
        function = tree.scope_of(node)
        given = [own for own in history.lists if isinstance(own, ast.arg) and tree.scope_of(own) is function]
        return [Value(own) for own in given or tree.results_of(function) if own in history.lists]

    def _lists_of(self, node: ast.AST) -> Iterator[Value]:
        if node in self.history.lists and tree.is_loaded(node):
            yield from (state.value for state in self.history.lists[node])
        for alias in self.history.aliases_at.get(node, ()):
            lists = (origin for origin in self.history.origins(alias) if not origin.depth)
            yield from (Value(origin.node, origin.path) for origin in list(lists)[:1])


def messages_among(values: Iterable[Value]) -> list[ast.AST]:
    return [value.node for value in values if value.path == (MESSAGE,) and isinstance(value.node, ast.AST)]


def _is_made_outside(node: object, loop: ast.AST) -> bool:
    is_variable = isinstance(node, ast.arg) or (isinstance(node, ast.Name) and tree.is_stored(node))
    return is_variable and isinstance(node, ast.AST) and not tree.contains(loop, node)
