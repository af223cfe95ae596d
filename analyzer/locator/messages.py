"""Follows a list of messages backward. The walk ends where a list is made from anything else."""

import ast
import re
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import Comprehension, For, parent
from prefixlint.analyzer.frontend.facts.types import Field, classes, own_targets
from prefixlint.analyzer.frontend.facts.variables import (
    ANY,
    Path,
    Variable,
    mentions,
    only_value,
    reaching,
    value_given,
    values_of,
    variable_of,
)
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.flow import COPYING, Flow, Move, Step, Value

MESSAGE = "<message>"
"""The last selector in the path of a value that is one message of the list."""
ROLES = {"System": "system", "Human": "user", "User": "user", "AI": "assistant", "Assistant": "assistant"}
CONVERTING = frozenset({"chain", "from_iterable", "filter", "map", "islice", "sum", "partial", "loads", "dumps"})
PAYLOADS = frozenset({"data", "rows", "documents"})
"""The attributes in which the clients of hosted databases return the result of a query."""
SCALARS = frozenset({"str", "int", "float", "bool", "bytes", "Path"})


def role_of(node: ast.AST) -> str | None:
    """The role of a message that the node constructs, "" if the role is computed, or None if it is not a message."""
    if role := tree.entry(node, "role"):
        spelled = only_value(role)
        said = (tree.text_of(spelled) or tree.last_name(spelled)).lower()
        return next((known for known in ("system", "user", "assistant", "tool") if known in said), "")
    name = tree.last_name(node) if isinstance(node, ast.Call) else ""
    first = tree.text_of(node.args[0]) if isinstance(node, ast.Call) and node.args else None
    if name[:1].isupper() and (name.endswith(("Message", "Turn")) or first in ("user", "assistant")):
        named = next((role for prefix, role in ROLES.items() if name.startswith(prefix)), "")
        return first if first in ROLES.values() else named
    is_pair = isinstance(node, ast.Tuple) and len(node.elts) == 2
    return "system" if is_pair and isinstance(node, ast.Tuple) and tree.text_of(node.elts[0]) == "system" else None


def is_list(path: Path) -> bool:
    """Whether the path leads to a list of messages, or to a list of such lists."""
    return all(selector == ANY for selector in path)


class MessageFlow(Flow):
    element = (MESSAGE,)

    def simplify(self, value: Value) -> Value | None:
        node, path = value
        if path[-2:] == (ANY, MESSAGE):
            return self.simplify(Value(node, path[:-2]))
        is_part = path[-1:] == (MESSAGE,) and len(path) > 1 and not (len(path) == 2 and path[0] in (0, 1))
        is_deep = len(path) > 2 and all(isinstance(key, str) and key != ANY for key in (path[0], path[-1]))
        is_deep = is_deep or path.count(ANY) > 1 or "input" in path[:-1]  # No history lies inside a tool call.
        return (
            None
            if is_scalar(node) or is_part or is_deep or isinstance(node, ast.JoinedStr)
            else super().simplify(value)
        )

    def find_steps(self, node: ast.AST | Field | Variable, path: Path) -> Iterator[Step]:
        yield from super().find_steps(node, path)
        if isinstance(node, ast.expr) and path == self.element and _is_collected(node):
            places = (node, *self._calls_that_add(node))
            yield from ((Value(source), Move.LOCAL) for place in places for source in self._rebuilt_from(place))
        if not path and isinstance(node, ast.Call | ast.Attribute) and tree.key_of(node) != "content":
            yield from ((Value(records), Move.LOCAL) for records in _records_with(node))
        if not path and isinstance(node, ast.Name | ast.Attribute) and tree.is_loaded(node):
            methods = (
                method for cls in classes(self.typing.of(node)) for method in self.symbols.inherited(cls, "__iter__")
            )
            yield from (step for method in methods for step in self.returned(method, path))

    def writes(self, use: ast.AST, path: Path) -> Iterator[Value]:
        """Skips writes under a string key, whose target is not a list. Includes what a helper appends in a loop."""
        if path or tree.text_of(getattr(parent(use), "slice", None)) is None:
            yield from super().writes(use, path)
        call = tree.call_with(use) if not path and tree.loops_around(use) else None
        if call and any(isinstance(given, ast.arg) and _is_added_to(given) for given in self.calls.receivers(use)):
            yield from map(Value, self._rebuilt_from(call))

    def _calls_that_add(self, element: ast.expr) -> list[ast.Call]:
        """The calls of the nested helper function that puts the element into a converter's list."""
        helper = tree.scope_of(element)
        is_inner = isinstance(helper, tree.Def) and isinstance(tree.scope_of(helper), tree.Def)
        calls = self.calls.callers(helper) if is_inner and isinstance(helper, tree.Def) else []
        return [invocation.call for invocation in calls if not tree.loops_around(element)]

    def attribute(self, node: ast.AST, receiver: ast.expr, name: str, path: Path) -> Iterator[Step]:
        if name != "content":
            yield from super().attribute(node, receiver, name, path)
        if not path and name in PAYLOADS and not classes(self.typing.of(receiver)):
            yield Value(receiver), Move.LOCAL

    def fields(self, receiver: ast.expr, name: str) -> list[Field]:
        """Narrows the candidate fields of an untyped receiver to those that are seen to hold messages, if any are."""
        found = super().fields(receiver, name)
        owned = [field for field in found if field.owner]
        shown = (
            [field for field in owned if self._holds_messages(field)]
            if len(owned) > 1 and not self.typing.of(receiver)
            else []
        )
        return [field for field in found if field in shown or not field.owner] if shown else found

    def _holds_messages(self, field: Field) -> bool:
        """Whether the field's annotation suggests messages, or its class mentions `role`."""
        targets = own_targets(field.owner, field.name) if field.owner else []
        annotations = [
            statement.annotation for statement in map(parent, targets) if isinstance(statement, ast.AnnAssign)
        ]
        is_declared = any(re.search("Message|[dD]ict|Turn", ast.unparse(annotation)) for annotation in annotations)
        return is_declared or (field.owner is not None and "role" in words_in(field.owner))

    def operands(self, node: ast.AST, path: Path) -> Iterator[Value]:
        if not isinstance(node, ast.Call) or tree.last_name(node) in COPYING or MESSAGE in path:
            return
        yield from (
            Value(argument, path)
            for argument in node.args
            if tree.last_name(argument) in ("cast", "partial") and isinstance(argument, ast.Call)
        )
        library = self.symbols.external_name(node.func)
        is_wrapper = any(isinstance(symbol, ast.ClassDef) for symbol in self.symbols.resolve(node.func))
        if is_wrapper or tree.last_name(node) in CONVERTING or library.startswith(("lang", "litellm")):
            given = [*node.args, *filter(None, [tree.entry(node, "messages")])]
            yield from (Value(argument, path) for argument in given if not isinstance(argument, ast.Constant))
        elif self.converts(node):
            yield Value(node.args[0], path)

    def converts(self, call: ast.Call) -> bool:
        """Whether a library's function, such as `pipe`, is given a list that is declared to hold messages."""
        first = call.args[0] if call.args and self.symbols.external_name(call.func) else None
        targets = reaching(first) if isinstance(first, ast.Name) else []
        callees = self.calls.callees(first) if isinstance(first, ast.Call) else []
        annotations = [getattr(target, "annotation", None) for target in targets]
        annotations += [getattr(callee, "returns", None) for callee, _ in callees]
        elements = (annotation.slice for annotation in annotations if isinstance(annotation, ast.Subscript))
        declared = (symbol for element in elements for symbol in self.symbols.resolve(element))
        return any(isinstance(cls, ast.ClassDef) and own_targets(cls, "role") for cls in declared)

    def _rebuilt_from(self, element: ast.expr) -> Iterator[ast.expr]:
        """The list that the loop around a new element goes through, if it converts that list's items."""
        used = {variable_of(operand) for operand in operands_of(element) if isinstance(operand, ast.Name)}
        for outer in reversed(list(tree.around(element))):
            for clause in outer.generators[:1] if isinstance(outer, Comprehension) else [outer]:
                if isinstance(clause, For | ast.comprehension) and not _is_turn_loop(clause, element):
                    items = [name for name in tree.within(clause.target, ast.Name) if variable_of(name) in used]
                    if any(self._is_message(name, element) for name in items):
                        yield _source(clause.iter)
                        return
        yield from _walked_by_index(element)

    def _is_message(self, item: ast.Name, element: ast.expr) -> bool:
        if any(
            own_targets(base, "role") for cls in classes(self.typing.of(item)) for base in self.symbols.ancestry(cls)
        ):
            return True
        uses = mentions(variable_of(item))
        keys = {tree.key_of(read) for use in uses for read in (parent(use), tree.method_call(use)) if read}
        if not keys.isdisjoint(("role", "messages")):
            return True
        if any(tree.entry(value, "tool_call_id") for value in values_of(element)):
            return False  # The loop runs the tools that a reply asks for.
        if any(role_of(value) in ("assistant", "") for value in values_of(element)):
            return True
        is_tested = any(tree.last_name(parent(use)) == "isinstance" for use in uses)
        is_converted = any(isinstance(value, ast.Call) and role_of(value) is None for value in values_of(element))
        return (is_tested or is_converted) and keys.isdisjoint(("input", "arguments", "function"))


def is_scalar(node: ast.AST | Field | Variable, or_list: bool = True) -> bool:
    """Whether it is declared to be text or a number, or a list of them."""
    if not isinstance(node, ast.AST):
        targets = own_targets(node.owner, node.name) if isinstance(node, Field) and node.owner else []
        names = (value for value in map(value_given, targets) if isinstance(value, ast.Name))
        given = (source for name in names for source in reaching(name) if isinstance(source, ast.arg))
        return any(is_scalar(source, or_list) for source in (*targets, *given))
    annotation = getattr(parent(node) if tree.is_stored(node) else node, "annotation", None)
    named = {name.id for name in tree.within(annotation, ast.Name)} if annotation else set()
    named -= {"Optional", "list", "List"} if or_list else {"Optional"}
    return (bool(named) and named <= SCALARS) or tree.last_name(value_given(node)) in ("split", "splitlines")


def _is_turn_loop(loop: For | ast.comprehension, element: ast.expr) -> bool:
    """Whether the loop runs over questions or rounds and converts nothing, as when it sends the list it extends."""
    adding = tree.call_with(element)
    target = tree.receiver_of(adding) if adding else None
    calls = [call for call in tree.within(loop, ast.Call) if tree.last_name(call) != "len"] if target else []
    is_sent = any(tree.entry(call, "messages") for call in calls)
    is_awaited = any(
        tree.same(argument, target) for call in calls if isinstance(parent(call), ast.Await) for argument in call.args
    )
    return tree.last_name(loop.iter) == "range" or is_sent or is_awaited or tree.dotted(loop.iter) == "sys.stdin"


def _is_added_to(parameter: ast.arg) -> bool:
    uses = mentions(Variable(tree.scope_of(parameter), parameter.arg))
    return any(tree.last_name(tree.method_call(use)) in ("append", "extend") for use in uses)


def _is_collected(node: ast.expr) -> bool:
    holder = parent(node)
    is_argument = isinstance(holder, ast.Call) and tree.last_name(holder) in ("append", "insert")
    return is_argument or isinstance(holder, ast.List | ast.Yield | Comprehension)


def _source(iterable: ast.expr) -> ast.expr:
    is_numbered = isinstance(iterable, ast.Call) and tree.last_name(iterable) == "enumerate" and iterable.args
    return iterable.args[0] if is_numbered and isinstance(iterable, ast.Call) else iterable


def _records_with(messages: ast.Call | ast.Attribute) -> Iterator[ast.expr]:
    """The iterable of records that hold the messages: `runs`, for `run.messages` in a loop over `runs`."""
    record = tree.receiver_of(messages) if isinstance(messages, ast.Call) else messages.value
    for outer in tree.around(messages) if isinstance(record, ast.Name) else ():
        for clause in outer.generators if isinstance(outer, Comprehension) else [outer]:
            if isinstance(clause, For | ast.comprehension) and tree.same(clause.target, record):
                yield clause.iter


def _walked_by_index(element: ast.expr) -> list[ast.expr]:
    """The list `x`, where the element is built from `x[i]` in a loop up to `len(x)`."""
    heads = (loop.test if isinstance(loop, ast.While) else loop.iter for loop in tree.loops_around(element))
    lengths = (call for head in heads for call in tree.within(head, ast.Call) if tree.last_name(call) == "len")
    walked = {ast.unparse(argument) for call in lengths for argument in call.args}
    picks = (
        operand
        for operand in operands_of(element)
        if isinstance(operand, ast.Subscript) and isinstance(operand.slice, ast.Name)
    )
    return [pick.value for pick in picks if ast.unparse(pick.value) in walked and tree.key_of(pick.value) != "content"][
        :1
    ]
