"""The code that a request's messages pass through: holders, passes, and the calls that hand them on."""

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.tree import scope_of
from prefixlint.analyzer.frontend.facts.types import Field
from prefixlint.analyzer.frontend.facts.variables import ANY, Path, Variable, assigned, value_given
from prefixlint.analyzer.locator.aliases import Alias, is_used
from prefixlint.analyzer.locator.flow import COPYING, Move, Value
from prefixlint.analyzer.locator.lifetimes import Lifetimes
from prefixlint.analyzer.locator.messages import MESSAGE, is_list
from prefixlint.analyzer.locator.requests import Request

MOST_STATES = 8_000
"""The limit of the walk. It goes breadth first, so what it leaves out is farthest from the request."""


class State(NamedTuple):
    value: Value
    is_open: bool = True
    """Whether a parameter leads to every caller. It does not inside a call that the walk entered."""
    is_stored: bool = False
    """Whether the walk has passed a holder, so that the value is on its way there and not to the request."""


class History:
    """Every value that the messages of some requests are built from, and every alias that can change them."""

    def __init__(self, requests: list[Request], lifetimes: Lifetimes, holders: Iterable[Value] = ()) -> None:
        self.requests, self.lifetimes = requests, lifetimes
        self.flow, self.calls = lifetimes.flow, lifetimes.flow.calls
        self.states: dict[State, State | None] = {}
        """Each state that was reached, mapped to the state that it flows into."""
        self.is_cut_short = False
        self.aliases: dict[Alias, Alias | None] = {}
        self.sends: dict[ast.AST, list[Value]] = {}
        """The requests, and the calls that pass a long-lived history on to them, each with the messages it passes."""
        self.saves: dict[Value, list[Value]] = {}
        """For each load from JSON, the values that are saved for it to read."""
        seeds = [State(holder, is_stored=True) for holder in holders]
        for request in requests:
            seeds += [State(value) for value in request.messages if self._carries(request.node, value)]
        found = self._walk((seed, None) for seed in seeds)
        while found:
            found = self._walk([*self._added_elsewhere(found), *self._saved(found)])

    def _carries(self, call: ast.AST, value: Value) -> bool:
        if lasts := self.lifetimes.lasts(call, value):
            self.sends.setdefault(call, []).append(value)
        return lasts

    def _walk(self, seeds: Iterable[tuple[State, State | None]]) -> list[State]:
        queue: list[State] = []

        def visit(state: State, user: State | None) -> None:
            if state not in self.states:
                self.states[state] = user
                queue.append(state)

        for seed in seeds:
            visit(*seed)
        for state in queue:
            if len(self.states) > MOST_STATES:
                self.is_cut_short = True
                break
            for other in self._sources(state):
                visit(other, state)
        return queue

    def _sources(self, state: State) -> Iterator[State]:
        value, is_stored = state.value, state.is_stored or self.lifetimes.is_holder(state.value)
        is_sent = not is_stored and MESSAGE not in value.path
        for other, move in self.flow.steps(value):
            is_record = isinstance(value.node, Field) and is_sent and isinstance(other.node, ast.expr)
            call = tree.call_with(other.node) if is_record and isinstance(other.node, ast.AST) else None
            if call is None or self._carries(call, other):
                yield State(other, move is Move.SHARED or (state.is_open and move is Move.LOCAL), is_stored)
        for call, other in self.flow.arguments(value) if state.is_open else ():
            if not is_sent or self._carries(call, other):
                yield State(other, True, is_stored)

    def _added_elsewhere(self, states: list[State]) -> Iterator[tuple[State, State]]:
        """The values that are added to these lists through an alias."""
        copies = [
            state.value.node for state in states if state.value.path == (MESSAGE,) and _is_copied(state.value.node)
        ]
        self.lifetimes.aliases.closure(
            (Alias(copy, depth=1, is_argument=True) for copy in copies if isinstance(copy, ast.AST)), self.aliases
        )
        for state in (state for state in states if MESSAGE not in state.value.path):
            for alias in self.lifetimes.aliases.closure(self._aliases_of(state), self.aliases):
                if not alias.depth and not alias.is_copy and is_used(alias.node):
                    is_stored = state.is_stored or self.lifetimes.is_holder(state.value)
                    written = map(self.flow.simplify, self.flow.writes(alias.node, alias.path))
                    yield from (
                        (State(value, is_stored or state.is_open, is_stored), state) for value in written if value
                    )

    def _saved(self, states: list[State]) -> Iterator[tuple[State, State]]:
        """The values that a class or module which loads the history also dumps, if they come from the history."""
        known: set[object] = {state.value.node for state in self.states}
        known.update(alias.node for alias in self.aliases if not alias.depth)
        for state in states:
            load, path = state.value
            if isinstance(load, ast.Call) and tree.last_name(load) in ("load", "loads") and len(path) < 2:
                members = (
                    member for name in ("dump", "dumps") for member in tree.module_of(load).attributes.get(name, ())
                )
                dumps = (
                    call for call in map(tree.call_of, members) if call and tree.class_of(call) is tree.class_of(load)
                )
                values = (Value(argument, path) for call in dumps for argument in call.args[:1])
                saved = self.saves[state.value] = [made for value in values for made in self._made_from(known, value)]
                yield from ((State(value, False, True), state) for value in saved)

    def _made_from(self, known: set[object], value: Value) -> list[Value]:
        """The value and the callers' arguments that bring the history into it. Empty if it is not from the history."""
        own = [source for source in self.flow.local_closure(value) if not source.path]
        passed = (given for source in own for _, given in self.flow.arguments(source))
        brought = [
            argument for argument in passed if any(source.node in known for source in self.flow.local_closure(argument))
        ]
        return [value, *brought] if brought or any(source.node in known for source in own) else []

    @cached_property
    def loads(self) -> list[ast.Call]:
        """The calls of external code that messages are loaded from."""
        values = (state.value for state in self.states if MESSAGE not in state.value.path)
        return list(
            dict.fromkeys(
                value.node for value in values if isinstance(value.node, ast.Call) and self.lifetimes.is_loaded(value)
            )
        )

    def _aliases_of(self, state: State) -> list[Alias]:
        node, path = state.value
        if isinstance(node, Field | Variable):
            return [Alias(use, path) for use in self.lifetimes.aliases.uses(node)]
        return [Alias(node, path, is_argument=True)] if isinstance(node, ast.arg) or tree.is_stored(node) else []

    @cached_property
    def lists(self) -> dict[ast.AST, list[State]]:
        """The expressions whose messages are sent or stored."""
        return self._nodes(lambda path: not path or (path[0] == ANY and MESSAGE not in path))

    @cached_property
    def messages(self) -> dict[ast.AST, list[State]]:
        return self._nodes(lambda path: path == (MESSAGE,))

    def _nodes(self, wanted: Callable[[Path], bool]) -> dict[ast.AST, list[State]]:
        found: dict[ast.AST, list[State]] = {}
        for state in self.states:
            if isinstance(state.value.node, ast.AST) and wanted(state.value.path):
                found.setdefault(state.value.node, []).append(state)
        return found

    @cached_property
    def aliases_at(self) -> dict[ast.AST, list[Alias]]:
        found: dict[ast.AST, list[Alias]] = {}
        for alias in self.aliases:
            found.setdefault(alias.node, []).append(alias)
        return found

    @cached_property
    def holders(self) -> list[Value]:
        return list(dict.fromkeys(state.value for state in self.states if self.lifetimes.is_holder(state.value)))

    @cached_property
    def sequences(self) -> set[ast.AST]:
        """Every expression for a list of these messages, also one that is only read."""
        return {*self.lists, *(alias.node for alias in self.aliases if not alias.depth and is_list(alias.path))}

    @cached_property
    def items(self) -> set[ast.AST]:
        """Every expression for one of these messages, or for a part of one."""
        return {alias.node for alias in self.aliases if alias.depth and not alias.path}

    @cached_property
    def known(self) -> set[ast.AST]:
        """The lists and their messages together."""
        return self.sequences | self.items

    @cached_property
    def given(self) -> set[ast.AST]:
        """Every node that the backward walk reached."""
        return {state.value.node for state in self.states if isinstance(state.value.node, ast.AST)}

    @cached_property
    def functions(self) -> set[ast.AST]:
        return {scope_of(state.value.node) for state in self.states if isinstance(state.value.node, ast.AST)}

    def is_about_messages(self, value: Value) -> bool:
        """Whether the value is the history or one of its messages, which the walk for a prompt must not enter."""
        node = value.node
        if not isinstance(node, ast.AST):
            return any(holder.node == node and is_list(holder.path) for holder in self.holders)
        return node in self.known or getattr(tree.parent(node), "arg", None) == "messages"

    def is_in_message_loop(self, node: ast.AST) -> bool:
        """Whether the node is in a loop over these messages, as the code of a converter is."""
        return any(inner in self.sequences for loop in tree.iterables_around(node) for inner in tree.walk(loop))

    def origins(self, alias: Alias | None) -> Iterator[Alias]:
        """The chain of aliases from an expression back to the list that it is, or is a part of."""
        while alias:
            yield alias
            alias = self.aliases[alias]

    def is_restored(self, message: ast.AST) -> bool:
        """Whether the message is rebuilt from one that was sent, on the way back to where the history is kept."""
        walked = (inner for loop in tree.iterables_around(message) for inner in tree.walk(loop) if inner in self.lists)
        sources = (source for iterable in walked for source in self._before(Value(iterable)))
        return any(map(self.lifetimes.is_holder, sources)) and not self.lifetimes.is_loaded(Value(message))

    def _before(self, value: Value) -> Iterator[Value]:
        for home in self.lifetimes.homes(value):
            yield home
            yield from (origin for _, given in self.flow.arguments(home) for origin in self.lifetimes.homes(given))

    def is_held(self, alias: Alias | None) -> bool:
        """Whether the alias is a holder's own list, and not a copy made for one request."""
        while alias and not alias.is_copy:
            if alias.node in self._held:
                return True
            alias = self.aliases[alias]
        return False

    def is_kept(self, alias: Alias) -> bool:
        """Whether the alias is a holder's list, or a list that is later stored in a holder."""
        root = alias
        while earlier := self.aliases[root]:
            root = earlier
        is_being_built = tree.is_empty(value_given(root.node) or root.node)
        return self.is_held(alias) or (
            not is_being_built and any(state.is_stored for state in self.lists.get(root.node, ()))
        )

    @cached_property
    def _held(self) -> set[ast.AST]:
        places = (holder.node for holder in self.holders if isinstance(holder.node, Field | Variable))
        return {use for place in places for use in self.lifetimes.aliases.uses(place)}

    def route(self, state: State | None) -> Iterator[State]:
        """The chain of states from a value to the request."""
        while state:
            yield state
            state = self.states[state]


def _is_copied(target: object) -> bool:
    """Whether the target is a variable that is assigned a copy of a message, which may then be changed."""
    source = assigned(target) if isinstance(target, ast.Name) and tree.is_stored(target) else None
    return source is not None and (tree.last_name(source[0]) in COPYING or None in getattr(source[0], "keys", ()))
