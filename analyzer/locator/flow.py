"""Follows a value backward: through variables, calls, returns, fields and the keys of dicts.

A subclass says which operands of other expressions carry what it is looking for.
"""

import ast
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.calls import Invocation, arguments_for
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.tree import Function, module_of, parent, scope_of
from prefixlint.analyzer.frontend.facts.types import Field, classes, is_getter, is_self, own_targets
from prefixlint.analyzer.frontend.facts.variables import (
    ANY,
    Path,
    Selector,
    Variable,
    assigned,
    is_local,
    may_precede,
    mentions,
    parameter,
    reaching,
    variable_of,
)
from prefixlint.analyzer.locator.vendors import Vendors

LONGEST_PATH = 3
ADDING = frozenset({"append", "appendleft", "add", "insert", "write"})
MERGING = frozenset({"extend", "extendleft", "update"})
REMOVING = frozenset({"remove", "discard", "pop"})
LOOKUPS = frozenset({"get", "setdefault", "pop"})
COPYING = frozenset(
    {"list", "tuple", "dict", "deque", "sorted", "reversed", "copy", "deepcopy", "iter", "model_copy", "replace"}
)


class Value(NamedTuple):
    """The part of an expression, a parameter, a field or a global that `path` leads to."""

    node: ast.AST | Field | Variable
    path: Path = ()


class Move(Enum):
    LOCAL = auto()
    CALL = auto()
    """Into the function that returns the value, whose parameters then lead back to this call alone."""
    SHARED = auto()
    """To a field, a global or an outer function's variable, which other code sets."""


Step = tuple[Value, Move]


def selector_of(key: ast.AST) -> Selector:
    text, number = tree.text_of(key), tree.number_of(key)
    return text if text is not None else number if number is not None else ANY


def matches(first: Selector, second: Selector) -> bool:
    """Whether two selectors may pick the same entry. A computed key matches itself or an index, never a named key."""
    return first == second or (ANY in (first, second) and int in (type(first), type(second)))


class Flow:
    element: Path = ()
    """The path that marks a value as one element of the list being followed."""
    reads_tables = False
    """Whether a computed key may pick any entry of a dict display."""

    def __init__(self, program: Program, vendors: Vendors) -> None:
        self.program, self.vendors = program, vendors
        self.symbols, self.typing, self.calls = program.symbols, program.typing, program.calls
        self._steps: dict[Value, list[Step]] = {}
        self._summaries: dict[Value, list[Value]] = {}
        self._arguments: dict[Value, list[tuple[ast.Call, Value]]] = {}

    def operands(self, node: ast.AST, path: Path) -> Iterable[Value]:
        """The values that flow into an expression which computes a result, and does not just pass a value on."""
        raise NotImplementedError

    def whole(self, node: ast.AST) -> Value:
        return Value(node)

    def constants(self, node: ast.expr) -> list[ast.expr]:
        """The expressions assigned to the variable that the node names, or else the node itself."""
        symbols = [symbol for symbol in self.symbols.resolve(node) if isinstance(symbol, Variable)]
        targets = [use for symbol in symbols for use in mentions(symbol) if tree.is_stored(use)]
        return [source[0] for target in targets if (source := assigned(target))] or [node]

    def is_initial(self, node: ast.AST) -> bool:
        """Whether the node is an argument of a call that constructs a project class."""
        call = tree.call_with(node)
        return call is not None and any(isinstance(callee, ast.ClassDef) for callee, _ in self.calls.callees(call))

    def simplify(self, value: Value) -> Value | None:
        return value if len(value.path) <= LONGEST_PATH else None

    def steps(self, value: Value) -> list[Step]:
        if value not in self._steps:
            self._steps[value] = []  # A function may call itself.
            found = ((self.simplify(other), move) for other, move in self.find_steps(*value))
            self._steps[value] = list(dict.fromkeys((other, move) for other, move in found if other))
        return self._steps[value]

    def arguments(self, value: Value) -> list[tuple[ast.Call, Value]]:
        """What each caller passes, if the value is a parameter."""
        if isinstance(value.node, ast.arg) and value not in self._arguments:
            self._arguments[value] = list(self._passed(value.node, value.path))
        return self._arguments.get(value, [])

    def _passed(self, given: ast.arg, path: Path) -> Iterator[tuple[ast.Call, Value]]:
        function = scope_of(given)
        for invocation in self.calls.callers(function) if isinstance(function, Function) else ():
            if not self.vendors.is_foreign(invocation.call):
                passed = (self.simplify(Value(*argument)) for argument in arguments_for(given, invocation, path))
                yield from ((invocation.call, argument) for argument in passed if argument)

    def find_steps(self, node: ast.AST | Field | Variable, path: Path) -> Iterator[Step]:
        if isinstance(node, Field):
            yield from _local(self._into_field(node, path))
        elif isinstance(node, Variable):
            yield from _local(self._into_variable(node, path))
        elif tree.is_stored(node):
            yield from _local(self._into_target(node, path))
        elif isinstance(node, ast.Name):
            yield from self._name(node, path)
        elif isinstance(node, ast.Attribute):
            yield from self.attribute(node, node.value, node.attr, path)
        elif isinstance(node, ast.Call):
            yield from self._call(node, path)
        elif not isinstance(node, ast.arg):
            yield from _local(self._expression(node, path))

    def _into_field(self, field: Field, path: Path) -> Iterator[Value]:
        for access in self.typing.accesses(field):
            yield from self.writes(access, path) if not self.vendors.is_foreign(access) else ()
        declared = own_targets(field.owner, field.name) if field.owner else []
        yield from (Value(target, path) for target in declared if isinstance(target, ast.Name))
        yield from (Value(value, rest) for _, value, rest in self.calls.initial_values(field, path))
        yield from (Value(replacement, path) for replacement in self.calls.replacements(field))

    def _into_variable(self, variable: Variable, path: Path) -> Iterator[Value]:
        is_global = isinstance(variable.scope, ast.Module)
        for use in self.symbols.references(variable) if is_global else mentions(variable):
            yield from self.writes(use, path)
        if given := parameter(variable):
            yield Value(given, path)

    def _into_target(self, target: ast.AST, path: Path) -> Iterator[Value]:
        if source := assigned(target):
            is_rest = isinstance(parent(target), ast.Starred)
            yield Value(source[0], (*source[1], *path)) if not is_rest else Value(source[0], path)
        if isinstance(target, ast.Name) and isinstance(parent(target), ast.AugAssign):
            yield from (Value(target, path) for target in reaching(target))

    def writes(self, use: ast.AST, path: Path) -> Iterator[Value]:
        """The values that one use of a variable writes into the part of it that `path` leads to."""
        holder = parent(use)
        if tree.is_stored(use):
            yield Value(use, path)
        elif call := tree.method_call(use):
            yield from self._written_by(call, path)
        elif isinstance(holder, ast.Attribute) and path[:1] == (holder.attr,):
            yield from self.writes(holder, path[1:])
        elif isinstance(holder, ast.Subscript) and holder.value is use:
            if isinstance(holder.slice, ast.Slice):
                yield from [Value(holder, path)] if tree.is_stored(holder) else ()
            elif not path:
                yield from [Value(holder, self.element)] if tree.is_stored(holder) else ()
            elif matches(path[0], selector_of(holder.slice)):
                yield from self.writes(holder, path[1:])

    def _written_by(self, call: ast.Call, path: Path) -> Iterator[Value]:
        name = tree.last_name(call)
        if name in ADDING and call.args:
            yield from self._elements(call.args[-1:], path)
        elif name in MERGING:
            yield from (Value(argument, path) for argument in call.args)
            yield from (Value(keyword.value, path[1:]) for keyword in call.keywords if path and keyword.arg == path[0])
        elif name in LOOKUPS and path and call.args and matches(path[0], selector_of(call.args[0])):
            yield from self.writes(call, path[1:])
            yield from (Value(default, path[1:]) for default in call.args[1:] if name == "setdefault")

    def _elements(self, elements: Iterable[ast.expr], path: Path) -> Iterator[Value]:
        if not path or path[0] == ANY or isinstance(path[0], int):
            yield from (Value(element, path[1:] if path else self.element) for element in elements)

    def _name(self, name: ast.Name, path: Path) -> Iterator[Step]:
        variable = variable_of(name)
        if isinstance(variable.scope, ast.Module) and not (is_local(name) and any(reaching(name))):
            yield from (
                (Value(symbol, path), Move.SHARED)
                for symbol in self.symbols.resolve(name)
                if isinstance(symbol, Variable)
            )
        elif not is_local(name):
            yield Value(variable, path), Move.SHARED
        else:
            yield from _local(Value(target, path) for target in reaching(name))
            for use in (
                mention for mention in mentions(variable) if tree.is_loaded(mention) and may_precede(mention, name)
            ):
                if use is not name and not set(reaching(use)).isdisjoint(reaching(name)):
                    yield from _local(self.writes(use, path))
            if isinstance(variable.scope, ast.Module):
                yield Value(variable, path), Move.SHARED

    def attribute(self, node: ast.AST, receiver: ast.expr, name: str, path: Path) -> Iterator[Step]:
        if symbols := [symbol for symbol in self.symbols.resolve(node) if isinstance(symbol, Variable)]:
            yield from ((Value(symbol, path), Move.SHARED) for symbol in symbols)
            return
        owners = classes(self.typing.of(receiver))
        methods = [method for cls in owners for method in self.symbols.methods(cls, name)]
        unknown = not owners and not self.typing.of(receiver)
        for getter in filter(is_getter, self.symbols.methods_named(name) if unknown else methods):
            yield from self.returned(getter, path)
        yield from ((Value(field, path), Move.SHARED) for field in self.fields(receiver, name))

    def fields(self, receiver: ast.expr, name: str) -> list[Field]:
        return self.typing.fields(receiver, name)

    def returned(self, function: Function, path: Path) -> Iterator[Step]:
        if isinstance(function, ast.Lambda):
            yield Value(function.body, path), Move.CALL
        for exit in module_of(function).exits.get(function, ()) if not self.vendors.is_foreign(function) else ():
            if exit.value:
                values = (
                    self._elements([exit.value], path) if isinstance(exit, ast.Yield) else [Value(exit.value, path)]
                )
                yield from ((value, Move.CALL) for value in values)

    def _call(self, call: ast.Call, path: Path) -> Iterator[Step]:
        callees, key = self.calls.callees(call), tree.key_of(call)
        for callee, invocation in callees:
            if isinstance(callee, ast.ClassDef):
                yield from self.constructed(callee, call, path)
            else:
                yield from self.returned(callee, path)
                yield from _local(self.passed_through(callee, invocation, path))
        if tree.last_name(call) == "getattr" and key:
            yield from self.attribute(call, call.args[0], key, path)
        elif not callees:
            yield from _local(self._outside_call(call, path))

    def constructed(self, cls: ast.ClassDef, call: ast.Call, path: Path) -> Iterator[Step]:
        declared = [tree.last_name(statement.target) for statement in cls.body if isinstance(statement, ast.AnnAssign)]
        if path and isinstance(path[0], int) and "NamedTuple" in map(tree.last_name, cls.bases):
            path = (*declared[path[0] :][:1], *path[1:])
        if path and isinstance(path[0], str) and (fields := self.typing.field(cls, path[0])):
            given = self.calls.field_arguments(cls, call, path[0], path[1:])
            if given and not self.symbols.inherited(cls, "__init__"):
                yield from _local(Value(*argument) for argument in given)
            else:
                yield from ((Value(field, path[1:]), Move.SHARED) for field in fields)
        else:
            yield from _local(self.operands(call, path))

    def passed_through(self, function: Function, invocation: Invocation, path: Path) -> Iterator[Value]:
        for given in self._summary(function, path):
            assert isinstance(given.node, ast.arg)
            if is_self(given.node) and (receiver := tree.receiver_of(invocation.call)):
                yield Value(receiver, given.path)
            yield from (Value(*argument) for argument in arguments_for(given.node, invocation, given.path))

    def _summary(self, function: Function, path: Path) -> list[Value]:
        """The parameters that the function's result comes from. A recursive call sees those found so far."""
        key = Value(function, path)
        if key not in self._summaries:
            found = self._summaries[key] = []
            results = [self.simplify(value) for value, _ in self.returned(function, path)]
            for value in self.local_closure(*filter(None, results)):
                found += [value] if isinstance(value.node, ast.arg) else []
        return self._summaries[key]

    def local_closure(self, *values: Value) -> Iterator[Value]:
        """These values and all that flows into them within their function."""
        queue, seen = list(values), set(values)
        for value in queue:
            yield value
            fresh = [other for other, move in self.steps(value) if move is Move.LOCAL and other not in seen]
            seen.update(fresh)
            queue += fresh

    def _outside_call(self, call: ast.Call, path: Path) -> Iterator[Value]:
        name, receiver = tree.last_name(call), tree.receiver_of(call)
        is_method = receiver is not None and not self.symbols.external_name(receiver)
        if receiver and is_method and name in LOOKUPS and call.args and not self.typing.is_outside(receiver):
            is_draining = tree.number_of(call.args[0]) == 0 and tree.loops_around(call)
            yield Value(receiver, (ANY if is_draining else selector_of(call.args[0]), *path))
            yield from (Value(default, path) for default in call.args[1:])
        elif name in COPYING and not (is_method and name == "replace"):
            yield from (Value(source, path) for source in ([receiver] if receiver and is_method else call.args[:1]))
            yield from (Value(keyword.value, path[1:]) for keyword in call.keywords if path and keyword.arg == path[0])
            yield from (Value(keyword.value, path) for keyword in call.keywords if keyword.arg in (None, "update"))
            yield from self.operands(call, path) if not path else ()
        elif name == "cast":
            yield from (Value(argument, path) for argument in call.args[1:])
        elif name in ("enumerate", "zip") and len(path) > 1 and isinstance(path[1], int):
            at = path[1] - (name == "enumerate")
            yield from (Value(argument, (ANY, *path[2:])) for argument in call.args[at : at + 1] if at >= 0)
        elif receiver and name in ("values", "items") and path:
            yield Value(receiver, (ANY, *path[1 + (name == "items") :]))
        else:
            yield from self.operands(call, path)

    def _expression(self, node: ast.AST, path: Path) -> Iterator[Value]:
        match node:
            case ast.Await(value=value) | ast.NamedExpr(value=value) | ast.Starred(value=value):
                yield Value(value, path)
            case ast.IfExp(body=body, orelse=other):
                yield from (Value(body, path), Value(other, path))
            case ast.BoolOp(values=values):
                yield from (Value(operand, path) for operand in values)
            case ast.BinOp(op=ast.Add() | ast.BitOr()):
                yield from (Value(node.left, path), Value(node.right, path))
            case ast.Subscript(value=value, slice=key):
                yield Value(value, path if isinstance(key, ast.Slice) else (selector_of(key), *path))
            case ast.Dict() if path:
                yield from self._entries(node, path)
            case ast.Tuple(elts=elements) if path and isinstance(path[0], int):
                yield from (Value(element, path[1:]) for element in elements[path[0] :][:1])
            case ast.List(elts=elements) | ast.Tuple(elts=elements) | ast.Set(elts=elements):
                yield from (Value(element.value, path) for element in elements if isinstance(element, ast.Starred))
                yield from self._elements(
                    (element for element in elements if not isinstance(element, ast.Starred)), path
                )
            case ast.ListComp(elt=element) | ast.GeneratorExp(elt=element) | ast.SetComp(elt=element):
                yield from self._elements([element], path)
            case ast.DictComp(value=value, generators=[first, *_]) if path:
                is_copy = tree.last_name(first.iter) == "items" and isinstance(first.iter, ast.Call)
                source = tree.receiver_of(first.iter) if is_copy and isinstance(first.iter, ast.Call) else None
                yield Value(source, path) if source and isinstance(value, ast.Name) else Value(value, path[1:])
        yield from self.operands(node, path)

    def _entries(self, node: ast.Dict, path: Path) -> Iterator[Value]:
        """The entries of a dict display that `path` may select. A later entry overrides an earlier one."""
        for key, value in reversed(list(zip(node.keys, node.values, strict=True))):
            if key is None:
                yield Value(value, path)
            elif path[0] == selector_of(key) or (path[0] == ANY and self.reads_tables):
                yield Value(value, path[1:])
                if path[0] == selector_of(key) != ANY:
                    return


def _local(values: Iterable[Value]) -> Iterator[Step]:
    return ((value, Move.LOCAL) for value in values)
