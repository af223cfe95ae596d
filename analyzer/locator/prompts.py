"""Follows `system` and `tools` backward, to what they are built from, and notes what runs again for each request."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.calls import arguments_for
from prefixlint.analyzer.frontend.facts.tree import Function, parent, scope_of
from prefixlint.analyzer.frontend.facts.types import Field, classes, is_self
from prefixlint.analyzer.frontend.facts.variables import Variable, assigned, value_given
from prefixlint.analyzer.locator.flow import Move, Step, Value
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.starts import makes_record
from prefixlint.analyzer.locator.text import TextFlow
from prefixlint.analyzer.locator.turns import Turns

MOST_FIELDS = 3
"""The most fields to follow, as from an agent's field to a setting. Beyond that, values are not about the prompt."""
MOST_CALLS = 7
MOST_READS = 12_000
CACHING = frozenset({"cache", "lru_cache", "cached_property", "cache_resource", "cache_data"})


class Read(NamedTuple):
    value: Value
    is_fresh: bool
    """Whether the value is evaluated again between two requests on one history."""
    entered_by: "Read | None" = None
    """The call by which the walk entered this function. Without one, a parameter leads to every caller."""


class Trail(NamedTuple):
    user: Read | None
    anchor: ast.AST | None
    """The call, in the same function, that leads to the request."""
    fields: int = 0
    """The number of fields that lie between the read and the request."""


class Prompt:
    """The sources of either `system` or `tools`, for the requests on one history."""

    def __init__(self, flow: TextFlow, history: History, turns: Turns) -> None:
        self.flow, self.history, self.turns = flow, history, turns
        self.reads: dict[Read, Trail] = {}
        self.passed: dict[ast.AST, list[Value]] = {}
        """The values that each call which sends the history passes for this part."""
        self.writes: dict[ast.AST, Read] = {}
        """Each write to a field or a global that can come between two requests, with the read of that place."""
        self.rows: list[ast.AST] = []
        """The writes to the first message of the history, where that is the system prompt."""
        self.made_anew: set[object] = set()
        """The fields of objects that are made for each request."""
        self._fresh_scopes: set[ast.AST] = set()
        self._queue: list[Read] = []

    def add(self, anchor: ast.AST | None, values: Iterable[Value]) -> None:
        for value in values:
            self._visit(Read(value, True), Trail(None, anchor))

    def add_sent(self, call: ast.AST, values: Iterable[Value]) -> None:
        self.passed[call] = list(values)
        self.add(call, self.passed[call])

    def _visit(self, read: Read, trail: Trail) -> None:
        node, anchor = read.value.node, trail.anchor
        if self.history.is_about_messages(read.value) or (node in self.history.sends and not read.value.path):
            return
        if (
            read.is_fresh
            and anchor
            and not read.entered_by
            and isinstance(node, ast.AST)
            and scope_of(node) is scope_of(anchor)
        ):
            read = read._replace(is_fresh=self.turns.runs_again(node, anchor))
        if read.is_fresh and read.value.path and isinstance(node, ast.Call) and makes_record(self.history, node):
            read = read._replace(is_fresh=False)
        if read not in self.reads and read._replace(is_fresh=True) not in self.reads and trail.fields <= MOST_FIELDS:
            self.reads[read] = trail
            self._queue.append(read)

    def walk(self) -> None:
        for read in self._queue:
            if len(self.reads) > MOST_READS:
                self.history.is_cut_short = True
                break
            if isinstance(read.value.node, Field | Variable):
                self._from_place(read)
            else:
                self._from_expression(read)
        self._queue.clear()

    def _from_expression(self, read: Read) -> None:
        trail = self.reads[read]._replace(user=read)
        for value, move in [*self.flow.steps(read.value), *self._choices(read)]:
            if move is Move.CALL and isinstance(value.node, ast.AST):
                is_fresh = read.is_fresh and not self._is_cached(scope_of(value.node))
                self._fresh_scopes.update([scope_of(value.node)] if is_fresh else ())
                self._visit(Read(value, is_fresh, read), trail._replace(anchor=None)) if self._depth(
                    read
                ) < MOST_CALLS else None
            else:
                self._visit(Read(value, read.is_fresh, read.entered_by if move is Move.LOCAL else None), trail)
        if isinstance(read.value.node, ast.arg) and read.entered_by:
            self._back_to_call(read.value.node, read, read.entered_by)
        elif isinstance(read.value.node, ast.arg):
            self._from_parameter(read, read.value.node, trail)

    def _is_cached(self, function: ast.AST) -> bool:
        marks = (getattr(decorator, "func", decorator) for decorator in getattr(function, "decorator_list", ()))
        return any(
            tree.last_name(mark) in CACHING or self.flow.symbols.external_name(mark).endswith(tuple(CACHING))
            for mark in marks
        )

    def _depth(self, read: Read | None) -> int:
        return 1 + self._depth(read.entered_by) if read else 0

    def _back_to_call(self, given: ast.arg, read: Read, entry: Read) -> None:
        call = entry.value.node
        for callee, invocation in self.flow.calls.callees(call) if isinstance(call, ast.Call) else ():
            for passed in arguments_for(given, invocation, read.value.path) if callee is scope_of(given) else ():
                if value := self.flow.simplify(Value(*passed)):
                    self._visit(entry._replace(value=value), self.reads[entry]._replace(user=read))

    def _choices(self, read: Read) -> Iterator[Step]:
        """The fields in the conditions that decide whether this value is added."""
        node = read.value.node
        is_added = isinstance(node, ast.AST) and (tree.is_stored(node) or _is_gathered(node))
        around = tree.tests_around(node) if is_added and isinstance(node, ast.AST) else ()
        tests = [test for test in around if not tree.contains(parent(test) or test, self.reads[read].anchor)][:2]
        for test in [node.test] if isinstance(node, ast.IfExp) else [*tests, *_filters(node, is_added)]:
            fields = (
                field for field in tree.within(test, ast.Attribute) if self._is_switch(field) or _is_searched(field)
            )
            yield from (
                (Value(field), Move.LOCAL) for field in fields if not self.reads[read].fields and not read.value.path
            )

    def _is_switch(self, field: ast.Attribute) -> bool:
        """Whether the field is set to constants, as a flag or a mode is."""
        typing = self.flow.typing
        places = typing.fields(field.value, field.attr) if typing.of(field.value) and not tree.call_of(field) else []
        targets = (access for place in places for access in typing.accesses(place) if tree.is_stored(access))
        values = (source[0] for target in targets if (source := assigned(target)))
        return any(
            isinstance(value, ast.UnaryOp) or (isinstance(value, ast.Constant) and value.value) for value in values
        )

    def _from_parameter(self, read: Read, given: ast.arg, trail: Trail) -> None:
        function, path = scope_of(given), read.value.path
        owners = classes(self.flow.typing.of(given)) if path else []
        if not isinstance(function, Function) or any(self.flow.typing.field(owner, str(path[0])) for owner in owners):
            return  # The field itself is followed, which is more precise than following what the callers pass.
        passed: dict[ast.AST, list[Value]] = {}
        for call, value in self.flow.arguments(read.value):
            passed.setdefault(call, []).append(value)
        calls = [invocation.call for invocation in self.flow.calls.callers(function)]
        is_setter = trail.fields and trail.anchor is None
        for call in self.turns.calls_with_history(function, calls):
            if call in self.history.sends and not trail.fields and given is not function.args.vararg:
                self.passed.setdefault(call, []).extend(passed.get(call, ()))
            for value in passed.get(call, ()):
                is_fresh = self._is_renewed(call, read.is_fresh) if is_setter else read.is_fresh
                self._visit(Read(value, is_fresh), trail._replace(anchor=call if not is_setter or is_fresh else None))

    def _is_renewed(self, call: ast.AST, is_fresh: bool) -> bool:
        """Whether a call that makes or sets up an object runs between requests."""
        send = self.turns.send_in(scope_of(call))
        if tree.is_lazy(call) or makes_record(self.history, call):
            return False
        if scope_of(call) in self._fresh_scopes or self.turns.brings_history(call):
            return True
        if send and send is not call:
            return self.turns.runs_again(call, send)
        return is_fresh and self.turns.is_on_the_way(call)

    def _from_place(self, read: Read) -> None:
        place, trail = read.value.node, self.reads[read]
        is_closure = isinstance(place, Variable) and not isinstance(place.scope, ast.Module)
        is_emptied = any(self._empties(value.node) for value, _ in self.flow.steps(read.value))
        for value, _ in self.flow.steps(read.value):
            node = value.node
            if not isinstance(node, ast.AST):
                continue
            if is_closure:
                self._visit(Read(value, read.is_fresh), Trail(read, self.turns.send_in(scope_of(node)), trail.fields))
                continue
            sites = self.turns.later_sites(node) if not self.flow.is_initial(node) and not trail.fields else []
            sites = [site for site in sites if scope_of(site) not in self._fresh_scopes]
            if sites:
                self.writes.setdefault(node, read)
            is_anew = self._is_made_anew(node)
            self.made_anew.update([place] if is_anew and not sites else ())
            is_refilled = is_emptied and tree.is_lazy(node) and read.is_fresh
            is_fresh = is_anew or is_refilled or any(map(self.turns.is_on_the_way, sites))
            is_passage = is_refilled or self._is_carried(node)
            self._visit(Read(value, is_fresh), Trail(read, None, trail.fields + (not is_passage)))

    def _empties(self, write: object) -> bool:
        """Whether the write clears a cached value while a history lives, so that the value is built again."""
        is_blank = isinstance(write, ast.AST) and tree.is_empty(value_given(write))
        return is_blank and isinstance(write, ast.AST) and bool(self.turns.later_sites(write))

    def _is_carried(self, node: ast.AST) -> bool:
        """Whether the node is a constructor argument in a function that sends the history."""
        call = tree.call_with(node) if self.flow.is_initial(node) else None
        return call is not None and self.turns.send_in(scope_of(call)) is not None

    def _is_made_anew(self, node: ast.AST) -> bool:
        if self.flow.is_initial(node) and (call := tree.call_with(node)):
            return self.turns.runs_again(call, call) if call in self.history.sends else self._is_renewed(call, False)
        function = scope_of(node)
        callers = self.flow.calls.callers(function) if isinstance(function, Function) and not tree.is_lazy(node) else []
        return any(self._is_renewed(invocation.call, False) for invocation in callers)

    def behind(self, node: ast.AST) -> set[ast.AST]:
        """The other functions that an expression's value is built in."""
        found: set[Read] = set()
        for read, trail in self.reads.items():  # A read comes after its user.
            if read.value.node is node or trail.user in found:
                found.add(read)
        scopes = {scope_of(read.value.node) for read in found if isinstance(read.value.node, ast.AST)}
        return {scope for scope in scopes if scope is not scope_of(node) and not self.turns.leads_to_send(scope)}

    def route(self, read: Read | None) -> Iterator[Read]:
        """The chain of reads from a value to the request."""
        while read:
            yield read
            read = self.reads[read].user


def _is_gathered(node: ast.AST) -> bool:
    """Whether the node is appended to a list, or is the iterable of a loop."""
    return tree.last_name(parent(node)) in ("append", "extend") or getattr(parent(node), "iter", None) is node


def _filters(node: object, is_added: bool) -> list[ast.expr]:
    """The tests by which a loop or a comprehension leaves items out."""
    if isinstance(node, ast.ListComp):
        return node.generators[0].ifs
    loop = parent(node) if is_added and isinstance(node, ast.AST) else None
    return (
        [statement.test for statement in loop.body if isinstance(statement, ast.If)]
        if isinstance(loop, tree.For)
        else []
    )


def _is_searched(field: ast.Attribute) -> bool:
    """Whether the field is the container in a membership test, as in `name in self.enabled`."""
    test = parent(field)
    is_lookup = isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In | ast.NotIn) and test.left is not field
    return is_lookup and is_self(field.value)
