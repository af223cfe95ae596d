"""Code that changes a message after it was sent: in place, or by putting a changed copy in its place.

A change that treats each message alike on its way to every request is a converter's, and no edit.
"""

import ast
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise, takewhile

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import brief, parent, scope_of
from prefixlint.analyzer.frontend.facts.variables import mentions, reaching, value_given, values_of, variable_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.aliases import Alias
from prefixlint.analyzer.locator.judges import losses
from prefixlint.analyzer.locator.judges.lookahead import LookAhead
from prefixlint.analyzer.locator.judges.newest import finds_newest, is_last
from prefixlint.analyzer.locator.judges.stripping import strips_thinking
from prefixlint.analyzer.locator.judges.turns import RESULTS
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict
from prefixlint.analyzer.locator.messages import is_scalar, role_of
from prefixlint.analyzer.locator.turns import Turns

OF_BLOCKS = frozenset({"input", "source", "data", "arguments"})
SENT = OF_BLOCKS | {"content", "text", "tool_calls", "parts"}
UNSENT = losses.MARKERS | {"role", "id", "type"}
NOT_SENT = "that is, if this part of a message is sent, which could not be shown"
BLOCK_DEPTH = 3
"""A message, its content, and a block of that."""
CALLS_OUT = 3
"""How many calls are followed from a change, towards the walk over the history that makes them."""


def judge(turns: Turns, ahead: LookAhead) -> Iterator[Verdict]:
    for node in dict.fromkeys([*InPlace(turns, ahead).changes(), *OnCopies(turns, ahead).changes()]):
        if not strips_thinking(turns.history, node):
            what = f"`{brief(tree.statement_of(node))}` changes a message that was sent"
            yield Verdict(Kind.REWRITE, node, what, doubt="" if _is_what_is_sent(turns, node) else NOT_SENT)


def _is_what_is_sent(turns: Turns, change: ast.AST) -> bool:
    """An entry of a dict is shown to be sent by its key. The arguments of a tool call are often handed on as a copy."""
    owner = change.func if isinstance(change, ast.Call) else change
    subject = getattr(owner, "value", None) if not isinstance(change, ast.Attribute) else None
    depths = [alias.depth for alias in turns.history.aliases_at.get(subject, ())] if subject else []
    if not depths or (isinstance(parent(change), ast.Expr | ast.Delete) and min(depths) == 1):
        return True
    value = value_given(change)
    options = values_of(value) if value else []
    is_block = any(isinstance(option, ast.Dict | ast.JoinedStr) or tree.entry(option, "type") for option in options)
    keys = {tree.key_of(change), *(key for key in SENT if tree.entry(tree.entry(change, "update") or change, key))}
    return not SENT.isdisjoint(keys) or is_block or min(depths) == 0


class InPlace:
    def __init__(self, turns: Turns, ahead: LookAhead) -> None:
        self.history, self.turns, self.ahead = turns.history, turns, ahead

    def changes(self) -> Iterator[ast.AST]:
        for alias in (one for one in list(self.history.aliases) if not one.path):
            change = _change(alias)
            if change and not (alias.is_copy and self._goes_nowhere(alias)):
                route = list(self.history.origins(alias))
                if (
                    self._is_sent(change, route)
                    and not losses.is_harmless(self.history, change)
                    and self._is_late(change, route)
                ):
                    yield change

    def _goes_nowhere(self, copy: Alias) -> bool:
        """A change to a copy matters only if the copy is sent or stored."""
        history, function = self.history, scope_of(copy.node)
        if not copy.depth:
            return copy.node not in history.lists
        callers = history.calls.callers(function) if isinstance(function, tree.Def) else []
        makers = (function, *(scope_of(invocation.call) for invocation in callers))
        uses = mentions(variable_of(copy.node)) if isinstance(copy.node, ast.Name) else []
        is_put_back = any(
            isinstance(parent(use), ast.Assign | ast.Dict | ast.keyword) for use in uses if tree.is_loaded(use)
        )
        return not is_put_back and (copy.depth > BLOCK_DEPTH or self._makers.isdisjoint(makers))

    @cached_property
    def _makers(self) -> set[ast.AST]:
        """The functions that put a message into a list which is sent or stored."""
        return {
            scope_of(message)
            for message in self.history.messages
            if tree.is_element(message) or isinstance(parent(message), ast.Return | tree.Comprehension)
        }

    def _is_sent(self, change: ast.AST, route: list[Alias]) -> bool:
        keys = [tree.key_of(change), *(tree.key_of(one.node) for one in route if one.depth > 1)]
        key = next(filter(None, keys), None)
        is_text = any(is_scalar(one.node) for one in route)
        is_private = key is not None and key.startswith("__")
        if key in OF_BLOCKS and route[0].depth == 1 and not isinstance(change, ast.Attribute):
            return False
        return not is_text and not is_private and UNSENT.isdisjoint(keys) and (key is None or key in self._sent_keys)

    @cached_property
    def _sent_keys(self) -> frozenset[str]:
        """The fields of a message that are read on the way to the request."""
        history = self.history
        outgoing = {scope_of(node) for node, states in history.messages.items() if not all(s.is_stored for s in states)}
        reads = (one for one in history.aliases if one.depth > 1 and _feeds_content(one.node))
        on_the_way = (one for one in reads if any(scope_of(up.node) in outgoing for up in history.origins(one)))
        return (SENT | {key for one in on_the_way if (key := tree.key_of(one.node))}) - UNSENT

    @cached_property
    def _has_system_row(self) -> bool:
        is_lifted = any({"system", "role"} <= words_in(one) for one in self.history.functions)
        return is_lifted or any(role_of(one) == "system" for one in self.history.messages)

    def _is_late(self, change: ast.AST, route: list[Alias]) -> bool:
        """Whether it can come to a message that has gone out unchanged."""
        nodes = [one.node for one in route]
        subscripts = (one for one in (change, *nodes) if isinstance(one, ast.Subscript))
        indices = [one.slice for one in subscripts if one.value in self.history.sequences]
        places = [change, *[outer for inner, outer in pairwise(nodes) if isinstance(inner, ast.arg)][:CALLS_OUT]]
        if self._is_first_or_last(indices, places):
            return False
        value = value_given(change)
        if value and _is_repair(change, value):
            return False
        if any(map(self.ahead.around, places)) or self.ahead.within([*indices[:1], *_filters_of(value)]):
            return True
        if losses.fills_gap(change) or (value and not losses.is_lossy(value)):
            return False
        if self.ahead.in_callers(scope_of(change)) or (value and any(map(self.ahead.singles_out, places))):
            return True
        if value and self.history.is_in_walk(change) and self._runs_on_load(change):
            return True
        is_held = any(map(self.history.is_held, route)) and not any(one.is_copy and one.depth for one in route)
        if not (value and is_held and self.history.is_in_walk(places[-1])):
            return False
        return self.turns.is_aside(places[-1]) or self._precedes_append(places[-1])

    def _precedes_append(self, walk: ast.AST) -> bool:
        """A message that is added between the walk and the request goes out once as it is."""
        later = [call for call in tree.module_of(walk).calls[scope_of(walk)] if tree.start(call) > tree.start(walk)]
        before_send = list(takewhile(lambda call: not self.turns.is_sending(call), later))
        added = (given for call in before_send if tree.last_name(call) == "append" for given in call.args)
        return len(before_send) < len(later) and any(role_of(message) == "user" for message in added)

    def _runs_on_load(self, change: ast.AST) -> bool:
        """What a turn adds is sent as it is, and only the next turn's load changes it."""
        history, function = self.history, scope_of(change)
        states = [state for one in tree.results_of(function) for state in history.lists.get(one, ())]
        loaders = set(map(scope_of, history.loads))
        callers = history.calls.callers(function) if isinstance(function, tree.Def) else []
        is_loading = bool(callers) and all(scope_of(one.call) in loaders for one in callers)
        return bool(states) and all(one.is_stored for one in states) and is_loading

    def _is_first_or_last(self, indices: list[ast.expr], places: list[ast.AST]) -> bool:
        """The last message has yet to be sent, and a first row is judged as the system prompt."""
        if any(is_last(one) or (tree.number_of(one) == 0 and self._has_system_row) for one in indices):
            return True
        targets = [one for index in indices[:1] if isinstance(index, ast.Name) for one in reaching(index)]
        return any(map(finds_newest, [*places, *targets]))


class OnCopies:
    def __init__(self, turns: Turns, ahead: LookAhead) -> None:
        self.history, self.turns, self.ahead = turns.history, turns, ahead

    def changes(self) -> Iterator[ast.AST]:
        for message, states in self.history.messages.items():
            if isinstance(message, ast.Dict | ast.Call) and self._is_copy(message) and not self._is_appended(message):
                ways = (self._way_out(message, [one.value.node for one in self.history.route(s)]) for s in states[:2])
                yield from [one for way in ways for one in self._changed_parts(message, way)][:1]
        for node in self.history.lists:
            if (middle := _replaced(node)) and not losses.is_harmless(self.history, middle) and self.ahead.around(node):
                yield node

    def _is_appended(self, message: ast.expr) -> bool:
        """Whether it goes behind the messages that a holder has, and so in the place of none."""
        call = tree.call_with(message)
        return call is not None and isinstance(tree.receiver_of(call), ast.Attribute)

    def _is_copy(self, message: ast.expr) -> bool:
        """Whether it is made from a message of the history, or stands in for one."""
        is_spread = isinstance(message, ast.Dict) and None in message.keys
        if is_spread or tree.last_name(message) in ("replace", "model_copy", "dict", "_replace"):
            return True
        branch = next((one for one in tree.around(message) if isinstance(one, ast.If | ast.IfExp)), None)
        kept = (one for one in tree.within(branch, ast.Name) if one in self.history.messages) if branch else ()
        return role_of(message) == "" or (
            role_of(message) is not None and any(one in self.history.items for one in kept)
        )

    def _way_out(self, message: ast.AST, route: Sequence[object]) -> list[ast.AST]:
        """The message, and the calls that give it back, up to the walk over the history that it is made in."""
        found = [message]
        for node in (one for one in route if isinstance(one, ast.Call)):
            if not self.history.is_in_walk(found[-1]) and scope_of(node) is not scope_of(found[-1]):
                found.append(node)
        return found if len(found) <= CALLS_OUT and self.history.is_in_walk(found[-1]) else []

    def _changed_parts(self, message: ast.AST, way: list[ast.AST]) -> Iterator[ast.AST]:
        for part, *calls in losses.parts_of(self.history, message) if way else ():
            is_stub = losses.is_stub(part) and not losses.fills_gap(part)
            is_own = calls or len(way) > 1 or self.history.is_in_walk(part)
            if (is_stub or losses.is_reworded(part)) and is_own and not losses.is_harmless(self.history, part):
                places = [part, *calls, *way]
                if any(map(self.ahead.in_walk, places)) or (is_stub and self._is_late(places, message)):
                    yield part

    def _is_late(self, places: list[ast.AST], message: ast.AST) -> bool:
        """Whether a loss that is the same for all messages comes only after some were sent without it."""
        walk = places[-1]
        if any(map(self.ahead.singles_out, places)):
            return True
        if self.turns.send_in(scope_of(walk)):
            return False
        is_stored = all(one.is_stored for one in self.history.messages[message])
        is_limited = self.ahead.weighs_in(tree.controls(walk)) or self.ahead.in_callers(scope_of(walk))
        return bool(is_limited) or (is_stored and self.history.is_restored(message))


def _is_repair(change: ast.AST, value: ast.expr) -> bool:
    """It keeps all that was there: it supplies a missing tool result, or puts tool calls into another form."""
    is_joined = isinstance(value, ast.BinOp) and not RESULTS.isdisjoint(words_in(scope_of(change)))
    is_mapped = isinstance(value, ast.ListComp) and not value.generators[0].ifs and tree.key_of(change) == "tool_calls"
    return (is_joined and any(isinstance(one, ast.ListComp) for one in tree.walk(value))) or is_mapped


def _filters_of(value: ast.expr | None) -> Iterator[ast.expr]:
    """The tests that decide which blocks go into a new list."""
    for node in operands_of(value)[: losses.NEAREST // 2] if isinstance(value, ast.Name | ast.ListComp) else ():
        if isinstance(node, ast.comprehension):
            yield from node.ifs
        elif tree.is_element(node) and tree.loops_around(node):
            yield from (one.test for one in tree.within(tree.loops_around(node)[0], ast.If))


def _feeds_content(part: ast.AST) -> bool:
    statement = tree.statement_of(part)
    is_simple = isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr)
    is_content = isinstance(part, ast.Call) or not SENT.isdisjoint(words_in(statement))
    is_tested = any(isinstance(outer, ast.Compare) for outer in tree.around(part))
    return tree.is_loaded(part) and not is_tested and (isinstance(statement, ast.Return) or (is_simple and is_content))


def _change(alias: Alias) -> ast.expr | None:
    """The code that stores into this message or part of one, or takes something from it."""
    holder, call = parent(alias.node), tree.method_call(alias.node)
    if isinstance(getattr(holder, "slice", None), ast.Slice) and not alias.depth:
        return None
    if isinstance(holder, ast.Subscript | ast.Attribute) and holder.value is alias.node and not tree.is_loaded(holder):
        is_whole = isinstance(holder, ast.Subscript) and tree.is_stored(holder)
        return holder if alias.depth or is_whole else None
    return call if call and alias.depth and tree.last_name(call) in ("pop", "remove", "clear", "update") else None


def _replaced(joined: ast.AST) -> ast.expr | None:
    """The `x` of `a[:i] + [x] + a[i + 1 :]`."""
    match joined:
        case ast.BinOp(
            left=ast.BinOp(left=ast.Subscript(slice=ast.Slice(upper=upper)), right=ast.List(elts=[middle])),
            right=ast.Subscript(slice=ast.Slice(lower=ast.BinOp(left=lower))),
        ) if tree.same(lower, upper):
            return middle
    return None
