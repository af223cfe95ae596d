"""Whether a list of messages is kept from one request to the next."""

import ast
from functools import cache

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import Function, parent, scope_of
from prefixlint.analyzer.frontend.facts.types import Field, own_targets
from prefixlint.analyzer.frontend.facts.variables import Variable, is_local, mentions, values_of, variable_of
from prefixlint.analyzer.locator.aliases import Alias, Aliases
from prefixlint.analyzer.locator.flow import ADDING, COPYING, LOOKUPS, MERGING, Move, Value
from prefixlint.analyzer.locator.messages import CONVERTING, MESSAGE, MessageFlow, is_list, role_of


class Lifetimes:
    """Decides whether a list of messages is sent more than once."""

    def __init__(self, flow: MessageFlow, aliases: Aliases) -> None:
        self.flow, self.aliases = flow, aliases
        self.is_holder = cache(self._is_holder)
        self.homes = cache(self._homes)
        self._kept: dict[Value, bool] = {}

    def _is_holder(self, value: Value) -> bool:
        """Whether the value is a field or a shared variable that is written after it is made, unlike a plain record."""
        place = value.node
        if not isinstance(place, Field | Variable) or MESSAGE in value.path:
            return False
        if isinstance(place, Field) and not value.path and any(self.flow.calls.replacements(place)):
            return True
        uses = [Alias(use, value.path) for use in self.aliases.uses(place)]
        if isinstance(place, Variable) and not isinstance(place.scope, ast.Module):
            return any(_is_written(use) and scope_of(use.node) is not place.scope for use in uses if not use.path)
        if isinstance(place, Field) and place.owner and not value.path and _is_always_given(place):
            return any(_is_written(use) and self.flow.typing.of(getattr(use.node, "value", use.node)) for use in uses)
        if any(tree.is_stored(use.node) and _is_method_body(use.node) for use in uses) and not value.path:
            return True
        found = self.aliases.closure(uses, {})
        return any(not alias.depth and not alias.is_copy and _is_written(alias) for alias in found)

    def _homes(self, value: Value) -> frozenset[Value]:
        """Where the value is kept between requests, as far as its function shows: holders, stores and parameters."""
        found, queue = set(), [(value, True)]
        seen = set(queue)
        for current, is_own in queue:
            node = current.node
            is_message = MESSAGE in current.path
            is_given = is_own and isinstance(node, ast.arg)
            if not is_message and (self.is_holder(current) or is_given or self.is_loaded(current)):
                found.add(current)
                continue
            for other, move in self.flow.steps(current) if not is_message or isinstance(node, ast.AST) else ():
                call = (
                    tree.call_with(other.node) if isinstance(node, Field) and isinstance(other.node, ast.expr) else None
                )
                found.update([current] if call and self._is_resent(call, other) else ())
                step = other, move is Move.SHARED or (is_own and move is Move.LOCAL)
                queue += [step] if step not in seen else []
                seen.add(step)
        return frozenset(found)

    def is_loaded(self, value: Value) -> bool:
        """Whether the value comes from outside the program's code, as from a file, a database or a web request."""
        node = value.node
        if isinstance(node, Field):
            return not any(not tree.is_empty(_given(source.node)) for source, _ in self.flow.steps(value)) and is_list(
                value.path
            )
        if isinstance(node, ast.Call) and tree.last_name(node) in ("fetchall", "fetch"):
            return True  # Also where the project wraps a cursor.
        if not isinstance(node, ast.Call) or self.flow.calls.callees(node) or tree.is_empty(node):
            return False
        if self.flow.converts(node):
            return False
        name = tree.last_name(node)
        return name == "loads" or name not in {*COPYING, *LOOKUPS, *CONVERTING, "cast", "enumerate", "zip", "field"}

    def outlives(self, value: Value) -> bool:
        """Whether the function that holds this expression is run more than once on one history."""
        return any(self._is_kept(home) and not self._is_wrapper(home, value) for home in self.homes(value))

    def _is_wrapper(self, home: Value, value: Value) -> bool:
        """Whether `home` is a record built only in the value's own function, which lives no longer than its list."""
        if not isinstance(home.node, Field) or self.is_holder(home) or not isinstance(value.node, ast.AST):
            return False
        makers = [call for call, _, _ in self.flow.calls.initial_values(home.node, home.path)]
        return bool(makers) and all(scope_of(call) is scope_of(value.node) for call in makers)

    def _is_kept(self, home: Value) -> bool:
        if not isinstance(home.node, ast.arg):
            return True
        if home not in self._kept:
            self._kept[home] = False  # A function may call itself.
            passed = self.flow.arguments(home)
            self._kept[home] = self._is_entry(home.node) or any(self.lasts(call, argument) for call, argument in passed)
        return self._kept[home]

    def _is_entry(self, given: ast.arg) -> bool:
        """Whether external code supplies the parameter, as for a web route or a library's public function."""
        function = scope_of(given)
        return (
            isinstance(function, Function)
            and given is not function.args.kwarg
            and not self.flow.calls.callers(function)
        )

    def lasts(self, call: ast.AST, value: Value) -> bool:
        return any(map(self._is_kept, self.homes(value))) or self._is_resent(call, value)

    def _is_resent(self, call: ast.AST, value: Value) -> bool:
        """Whether the list is sent more than once within one run of its function."""
        is_repeated = self.grows_around(call, value) or self._grows_outside(value)
        return is_repeated or any(
            _is_sent_twice(call, uses) or _holds_own_reply(call, uses) for uses in self._uses(value)
        )

    def _uses(self, value: Value) -> list[list[ast.AST]]:
        """The mentions of each variable that the value is built from."""
        names = (node for node, path in self.flow.local_closure(value) if isinstance(node, ast.Name) and not path)
        return [list(mentions(variable)) for variable in dict.fromkeys(map(variable_of, names))]

    def _grows_outside(self, value: Value) -> bool:
        """Whether the value comes from a variable of an outer scope, to which a loop adds replies."""
        names = (
            source.node
            for source in self.flow.local_closure(value)
            if isinstance(source.node, ast.Name) and not source.path
        )
        uses = (use for name in names if not is_local(name) for use in mentions(variable_of(name)))
        calls = (call for call in map(tree.method_call, uses) if call and tree.loops_around(call))
        return any(_may_be_reply(argument) for call in calls for argument in call.args)

    def grows_around(self, call: ast.AST, value: Value) -> bool:
        """Whether a list that is made outside a loop around the call gets messages inside it."""
        loops = tree.loops_around(call)
        nodes = [(node, path) for node, path in self.flow.local_closure(value) if isinstance(node, ast.AST)]
        targets = (node for node, path in nodes if MESSAGE not in path and isinstance(node, ast.Name | ast.arg))
        made = [target for target in targets if isinstance(target, ast.arg) or tree.is_stored(target)]
        added = (node for node, path in nodes if MESSAGE in path or tree.is_stored(node))
        is_made_outside = any(not tree.contains(loop, target) for loop in loops for target in made)
        return is_made_outside and any(tree.contains(loops[-1], addition) for addition in added)


def _additions(uses: list[ast.AST]) -> list[ast.Call]:
    return [call for call in map(tree.method_call, uses) if call and tree.last_name(call) in ADDING | MERGING]


def _is_sent_twice(call: ast.AST, uses: list[ast.AST]) -> bool:
    """Whether another call is given the same variable, which gets a reply between the two."""
    grown = _additions(uses)
    replies = [addition for addition in grown if any(map(_may_be_reply, addition.args))]
    for other in (taker for taker in map(tree.call_with, uses) if taker and taker is not call):
        first, last = sorted(map(tree.start, (call, other)))
        in_rounds = (addition for addition in grown if tree.share_loop(other, addition))
        is_request = tree.same(other.func, getattr(call, "func", None)) or tree.entry(other, "messages")
        if is_request and any(first < tree.start(addition) < last for addition in (*replies, *in_rounds)):
            return True
    return False


def _holds_own_reply(call: ast.AST, uses: list[ast.AST]) -> bool:
    """Whether, before the call, the variable was extended with a reply from a call that was passed that variable."""
    earlier = (addition for addition in _additions(uses) if tree.start(addition) < tree.start(call))
    replies = [message for addition in earlier for message in addition.args if _may_be_reply(message)]
    return not set(filter(tree.call_with, uses)).isdisjoint(operands_of(*replies))


def _is_always_given(field: Field) -> bool:
    """Whether the field is declared without a default, so that it starts with what the constructor is passed."""
    holders = [parent(target) for target in own_targets(field.owner, field.name)] if field.owner else []
    return all(isinstance(statement, ast.AnnAssign) and statement.value is None for statement in holders)


def _may_be_reply(message: ast.expr) -> bool:
    return any(
        role_of(inner) == "assistant" or tree.key_of(inner) == "message"
        for value in values_of(message)
        for inner in tree.walk(value)
    )


def _given(node: object) -> ast.AST | None:
    if isinstance(node, ast.AST) and isinstance(holder := parent(node), ast.AnnAssign) and tree.is_stored(node):
        return holder.value if holder.value and not isinstance(holder.value, ast.Call) else ast.Constant(None)
    return node if isinstance(node, ast.AST) else None


def _is_method_body(node: ast.AST) -> bool:
    scope = scope_of(node)
    return isinstance(scope, Function) and tree.name_of(scope) not in tree.CONSTRUCTORS


def _is_written(alias: Alias) -> bool:
    holder, call = parent(alias.node), tree.method_call(alias.node)
    if alias.path:
        return isinstance(holder, ast.Subscript) and tree.is_stored(holder) and len(alias.path) == 1
    return isinstance(holder, ast.AugAssign) or (call is not None and tree.last_name(call) in ADDING | MERGING)
