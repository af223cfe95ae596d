"""Tells the calls that carry a conversation on from those that only ask a question about it."""

import ast
from functools import cached_property
from itertools import islice

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.locator.flow import Move, Value
from prefixlint.analyzer.locator.messages import role_of
from prefixlint.analyzer.locator.text import TextFlow
from prefixlint.analyzer.locator.turns import CALL_DEPTH, Turns

MOST_VALUES = 2_000


class SideCalls:
    def __init__(self, turns: Turns, flow: TextFlow) -> None:
        self.turns, self.history, self.flow = turns, turns.history, flow

    def is_side_call(self, send: ast.AST) -> bool:
        """Whether the call's reply is not kept, while that of another call on the same history is."""
        lasting = self.turns.lineage.lasting
        if send in self._answered or self._is_in_loop(send) or not self.makes_request(send):
            return False
        inside = self._inside(send)
        mains = (main for main in self._answered if tree.scope_of(main) not in inside)
        return any(not lasting(main).isdisjoint(lasting(send)) for main in mains)

    def makes_request(self, send: ast.AST) -> bool:
        """Whether the call reaches a request, unlike a call that only prepares the messages."""
        inside = self._inside(send)
        return any(send is request.node or tree.scope_of(request.node) in inside for request in self.history.requests)

    def _inside(self, send: ast.AST) -> set[ast.AST]:
        return self.turns.calls.run_by([send], CALL_DEPTH)

    def is_answered(self, send: ast.AST) -> bool:
        return send in self._answered

    def _is_in_loop(self, send: ast.AST) -> bool:
        """Whether a loop repeats the call, and adds to its list of messages each time."""
        return any(self.history.lifetimes.grows_around(send, value) for value in self.history.sends[send])

    @cached_property
    def _answered(self) -> set[ast.AST]:
        """The calls whose reply becomes an assistant message."""
        history = self.history
        made = (node for node in history.messages if _may_be_reply(node) and not history.is_in_message_loop(node))
        queue = [(Value(node), True) for node in (*made, *(send for send in history.sends if send in history.messages))]
        seen = set(queue)
        for value, is_open in islice(queue, MOST_VALUES):
            fresh = [step for step in dict.fromkeys(self._sources(value, is_open)) if step not in seen]
            seen.update(fresh)
            queue += fresh
        return {value.node for value, _ in queue if isinstance(value.node, ast.AST) and value.node in history.sends}

    def _sources(self, value: Value, is_open: bool) -> list[tuple[Value, bool]]:
        """The values that a reply may come from. At a sending call, it follows the callee and not the arguments."""
        steps = self.flow.steps(value) if value.node not in self.history.sequences else []
        if value.node in self.history.sends:
            return [(source, False) for source, move in steps if move is Move.CALL]
        found = [(source, move is Move.SHARED or (is_open and move is Move.LOCAL)) for source, move in steps]
        found += [(source, True) for _, source in (self.flow.arguments(value) if is_open else ())]
        parts = tree.arguments_of(value.node) if isinstance(value.node, ast.Call) else []
        parts += [value.node.value] if isinstance(value.node, ast.Attribute | ast.Subscript) else []
        return found + [(Value(part), is_open) for part in parts]


def _may_be_reply(message: ast.AST) -> bool:
    return role_of(message) == "assistant" or (role_of(message) == "" and tree.entry(message, "role") is not None)
