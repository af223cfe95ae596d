"""Finds code that changes a message after it was sent: in place, or by substituting a changed copy.

A change applied to every message alike on the way to every request is a conversion, not an edit.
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
"""The alias depth of a block: a message, then its content, then a block of that."""
CALLS_OUT = 3
"""How many calls are followed outward from a change, towards the loop over the history that makes them."""


def judge(turns: Turns, ahead: LookAhead) -> Iterator[Verdict]:
    for node in dict.fromkeys([*InPlace(turns, ahead).changes(), *OnCopies(turns, ahead).changes()]):
        if not strips_thinking(turns.history, node):
            what = f"`{brief(tree.statement_of(node))}` changes a message that was sent"
            yield Verdict(Kind.REWRITE, node, what, doubt="" if _is_what_is_sent(turns, node) else NOT_SENT)


def _is_what_is_sent(turns: Turns, change: ast.AST) -> bool:
    """Whether the changed part of the message is known to be sent.

    For a dict entry, the key has to show it, because the arguments of a tool call are often passed on as a copy.
    """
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
        for alias in (alias for alias in list(self.history.aliases) if not alias.path):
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
        """Whether the copy is neither sent nor stored, so that a change to it does not matter."""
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
        keys = [tree.key_of(change), *(tree.key_of(alias.node) for alias in route if alias.depth > 1)]
        key = next(filter(None, keys), None)
        is_text = any(is_scalar(alias.node) for alias in route)
        is_private = key is not None and key.startswith("__")
        if key in OF_BLOCKS and route[0].depth == 1 and not isinstance(change, ast.Attribute):
            return False
        return not is_text and not is_private and UNSENT.isdisjoint(keys) and (key is None or key in self._sent_keys)

    @cached_property
    def _sent_keys(self) -> frozenset[str]:
        """The fields of a message that are read on the way to the request."""
        history = self.history
        outgoing = {
            scope_of(node) for node, states in history.messages.items() if not all(state.is_stored for state in states)
        }
        reads = (alias for alias in history.aliases if alias.depth > 1 and _feeds_content(alias.node))
        on_the_way = (
            read for read in reads if any(scope_of(origin.node) in outgoing for origin in history.origins(read))
        )
        return (SENT | {key for read in on_the_way if (key := tree.key_of(read.node))}) - UNSENT

    @cached_property
    def _has_system_row(self) -> bool:
        is_lifted = any({"system", "role"} <= words_in(function) for function in self.history.functions)
        return is_lifted or any(role_of(message) == "system" for message in self.history.messages)

    def _is_late(self, change: ast.AST, route: list[Alias]) -> bool:
        """Whether the change can reach a message that was already sent unchanged."""
        nodes = [alias.node for alias in route]
        subscripts = (node for node in (change, *nodes) if isinstance(node, ast.Subscript))
        indices = [subscript.slice for subscript in subscripts if subscript.value in self.history.sequences]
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
        if value and self.history.is_in_message_loop(change) and self._runs_on_load(change):
            return True
        is_held = any(map(self.history.is_held, route)) and not any(alias.is_copy and alias.depth for alias in route)
        if not (value and is_held and self.history.is_in_message_loop(places[-1])):
            return False
        return self.turns.is_occasional(places[-1]) or self._precedes_append(places[-1])

    def _precedes_append(self, walk: ast.AST) -> bool:
        """Whether a user message is appended between the loop and the request, and so is sent once unchanged."""
        later = [call for call in tree.module_of(walk).calls[scope_of(walk)] if tree.start(call) > tree.start(walk)]
        before_send = list(takewhile(lambda call: not self.turns.is_sending(call), later))
        added = (given for call in before_send if tree.last_name(call) == "append" for given in call.args)
        return len(before_send) < len(later) and any(role_of(message) == "user" for message in added)

    def _runs_on_load(self, change: ast.AST) -> bool:
        """Whether the change runs only as the history is loaded, so that a new message is first sent unchanged."""
        history, function = self.history, scope_of(change)
        states = [state for result in tree.results_of(function) for state in history.lists.get(result, ())]
        loaders = set(map(scope_of, history.loads))
        callers = history.calls.callers(function) if isinstance(function, tree.Def) else []
        is_loading = bool(callers) and all(scope_of(caller.call) in loaders for caller in callers)
        return bool(states) and all(state.is_stored for state in states) and is_loading

    def _is_first_or_last(self, indices: list[ast.expr], places: list[ast.AST]) -> bool:
        """Whether the change is to the last message, not sent yet, or to a first one judged as the system prompt."""
        if any(is_last(index) or (tree.number_of(index) == 0 and self._has_system_row) for index in indices):
            return True
        targets = [target for index in indices[:1] if isinstance(index, ast.Name) for target in reaching(index)]
        return any(map(finds_newest, [*places, *targets]))


class OnCopies:
    def __init__(self, turns: Turns, ahead: LookAhead) -> None:
        self.history, self.turns, self.ahead = turns.history, turns, ahead

    def changes(self) -> Iterator[ast.AST]:
        for message, states in self.history.messages.items():
            if isinstance(message, ast.Dict | ast.Call) and self._is_copy(message) and not self._is_appended(message):
                ways = (
                    self._way_out(message, [step.value.node for step in self.history.route(state)])
                    for state in states[:2]
                )
                yield from [part for way in ways for part in self._changed_parts(message, way)][:1]
        for node in self.history.lists:
            if (middle := _replaced(node)) and not losses.is_harmless(self.history, middle) and self.ahead.around(node):
                yield node

    def _is_appended(self, message: ast.expr) -> bool:
        """Whether the message is added to a holder's list, and so replaces no message."""
        call = tree.call_with(message)
        return call is not None and isinstance(tree.receiver_of(call), ast.Attribute)

    def _is_copy(self, message: ast.expr) -> bool:
        """Whether the message is made from a message of the history, or stands in for one."""
        is_spread = isinstance(message, ast.Dict) and None in message.keys
        if is_spread or tree.last_name(message) in ("replace", "model_copy", "dict", "_replace"):
            return True
        branch = next((outer for outer in tree.around(message) if isinstance(outer, ast.If | ast.IfExp)), None)
        kept = (name for name in tree.within(branch, ast.Name) if name in self.history.messages) if branch else ()
        return role_of(message) == "" or (
            role_of(message) is not None and any(name in self.history.items for name in kept)
        )

    def _way_out(self, message: ast.AST, route: Sequence[object]) -> list[ast.AST]:
        """Returns the message and the calls that return it, up to the enclosing loop over the history, if any."""
        found = [message]
        for node in (step for step in route if isinstance(step, ast.Call)):
            if not self.history.is_in_message_loop(found[-1]) and scope_of(node) is not scope_of(found[-1]):
                found.append(node)
        return found if len(found) <= CALLS_OUT and self.history.is_in_message_loop(found[-1]) else []

    def _changed_parts(self, message: ast.AST, way: list[ast.AST]) -> Iterator[ast.AST]:
        for part, *calls in losses.parts_of(self.history, message) if way else ():
            is_stub = losses.is_stub(part) and not losses.fills_gap(part)
            is_own = calls or len(way) > 1 or self.history.is_in_message_loop(part)
            if (is_stub or losses.is_reworded(part)) and is_own and not losses.is_harmless(self.history, part):
                places = [part, *calls, *way]
                if any(map(self.ahead.in_walk, places)) or (is_stub and self._is_late(places, message)):
                    yield part

    def _is_late(self, places: list[ast.AST], message: ast.AST) -> bool:
        """Whether a loss that applies to all messages alike starts only after some were sent intact."""
        walk = places[-1]
        if any(map(self.ahead.singles_out, places)):
            return True
        if self.turns.send_in(scope_of(walk)):
            return False
        is_stored = all(state.is_stored for state in self.history.messages[message])
        is_limited = self.ahead.size_limit_in(tree.controls(walk)) or self.ahead.in_callers(scope_of(walk))
        return bool(is_limited) or (is_stored and self.history.is_restored(message))


def _is_repair(change: ast.AST, value: ast.expr) -> bool:
    """Whether the change loses nothing: it supplies a missing tool result, or converts tool calls to another form."""
    is_joined = isinstance(value, ast.BinOp) and not RESULTS.isdisjoint(words_in(scope_of(change)))
    is_mapped = isinstance(value, ast.ListComp) and not value.generators[0].ifs and tree.key_of(change) == "tool_calls"
    return (is_joined and any(isinstance(node, ast.ListComp) for node in tree.walk(value))) or is_mapped


def _filters_of(value: ast.expr | None) -> Iterator[ast.expr]:
    """Yields the tests that decide which blocks go into a new list."""
    for node in operands_of(value)[: losses.NEAREST // 2] if isinstance(value, ast.Name | ast.ListComp) else ():
        if isinstance(node, ast.comprehension):
            yield from node.ifs
        elif tree.is_element(node) and tree.loops_around(node):
            yield from (branch.test for branch in tree.within(tree.loops_around(node)[0], ast.If))


def _feeds_content(part: ast.AST) -> bool:
    statement = tree.statement_of(part)
    is_simple = isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr)
    is_content = isinstance(part, ast.Call) or not SENT.isdisjoint(words_in(statement))
    is_tested = any(isinstance(outer, ast.Compare) for outer in tree.around(part))
    return tree.is_loaded(part) and not is_tested and (isinstance(statement, ast.Return) or (is_simple and is_content))


def _change(alias: Alias) -> ast.expr | None:
    """Returns the node that writes to or removes from this message or part of a message."""
    outer, call = parent(alias.node), tree.method_call(alias.node)
    if isinstance(getattr(outer, "slice", None), ast.Slice) and not alias.depth:
        return None
    if isinstance(outer, ast.Subscript | ast.Attribute) and outer.value is alias.node and not tree.is_loaded(outer):
        is_whole = isinstance(outer, ast.Subscript) and tree.is_stored(outer)
        return outer if alias.depth or is_whole else None
    return call if call and alias.depth and tree.last_name(call) in ("pop", "remove", "clear", "update") else None


def _replaced(joined: ast.AST) -> ast.expr | None:
    """Returns the `x` of `a[:i] + [x] + a[i + 1 :]`."""
    match joined:
        case ast.BinOp(
            left=ast.BinOp(left=ast.Subscript(slice=ast.Slice(upper=upper)), right=ast.List(elts=[middle])),
            right=ast.Subscript(slice=ast.Slice(lower=ast.BinOp(left=lower))),
        ) if tree.same(lower, upper):
            return middle
    return None
