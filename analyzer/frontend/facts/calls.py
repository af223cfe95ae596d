"""The call graph: the callees of a call, the callers of a function, and how arguments bind to parameters."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.symbols import Symbols
from prefixlint.analyzer.frontend.facts.tree import Def, Function, module_of, parent, scope_of
from prefixlint.analyzer.frontend.facts.types import Field, Typing, classes, is_bound, is_self, own_targets
from prefixlint.analyzer.frontend.facts.variables import ANY, Path, Variable, assigned, mentions, parameter, variable_of
from prefixlint.analyzer.libraries.catalog import request_calls

Target = Function | ast.ClassDef
TELLING_SIGNATURE = 4
BUILTIN_METHODS = frozenset(name for kind in (list, dict, str, set) for name in dir(kind))


class Invocation(NamedTuple):
    """A call, and how many of its arguments come before the function's own, as in `to_thread(f, x)`."""

    call: ast.Call
    skipped: int = 0

    @property
    def positional(self) -> list[ast.expr]:
        packed = tree.entry(self.call, "args") if _thread_target(self.call) else None
        return packed.elts if isinstance(packed, ast.Tuple | ast.List) else self.call.args[self.skipped :]


def _thread_target(call: ast.AST | None) -> ast.expr | None:
    return tree.entry(call, "target") if call and tree.last_name(call) == "Thread" else None


class Calls:
    def __init__(self, symbols: Symbols, typing: Typing) -> None:
        self.symbols, self.typing = symbols, typing
        self._targets: dict[ast.AST, list[Target]] = {}
        self._callers: dict[Target, list[Invocation]] = {}
        self.callees = cache(self._callees)
        self.uses = cache(self._uses)

    def _callees(self, call: ast.Call) -> list[tuple[Target, Invocation]]:
        """What a call may run, including a function passed with its arguments to a runner, as in `to_thread(f, x)`."""
        if started := _thread_target(call):
            return [(function, Invocation(call)) for function in self.targets(started, False)]
        found = [(callee, Invocation(call)) for callee in self.targets(call.func) if _accepts(callee, call)]
        if all(map(_forwards, (callee for callee, _ in found))) and tree.last_name(call) not in BUILTIN_METHODS:
            for at, argument in enumerate(call.args[:2]):
                handed = [target for target in self.targets(argument, False) if not isinstance(target, ast.ClassDef)]
                found += [(callee, Invocation(call, at + 1)) for callee in handed]
        return found

    def reached(self, functions: Iterable[ast.AST], depth: int) -> set[ast.AST]:
        """The given functions, and all that they may reach within `depth` calls."""
        level: set[ast.AST] = set(functions)
        found = set(level)
        for _ in range(depth):
            calls = (call for function in level for call in module_of(function).calls.get(function, ()))
            level = {callee for call in calls for callee, _ in self.callees(call) if callee not in found}
            found |= level
        return found

    def run_by(self, nodes: Iterable[ast.AST], depth: int) -> set[ast.AST]:
        """The callees of the calls among `nodes`, and all that those may reach within `depth` more calls."""
        calls = (node for node in nodes if isinstance(node, ast.Call))
        return self.reached((callee for call in calls for callee, _ in self.callees(call)), depth)

    def targets(self, node: ast.AST, is_called: bool = True) -> list[Target]:
        is_guess = isinstance(node, ast.Attribute) and not self.typing.of(node.value) and not _is_looped_over(node)
        if is_guess and not is_called:
            return [symbol for symbol in self.symbols.resolve(node) if isinstance(symbol, Def)]
        if node not in self._targets:
            self._targets[node] = []
            self._targets[node] = list(dict.fromkeys(self._find_targets(node)))
        return self._targets[node]

    def _find_targets(self, node: ast.AST) -> Iterator[Target]:
        match node:
            case ast.Lambda():
                yield node
            case ast.IfExp(body=body, orelse=other):
                yield from self.targets(body, False) + self.targets(other, False)
            case ast.BoolOp(values=values) | ast.Dict(values=values) | ast.List(elts=values) | ast.Tuple(elts=values):
                yield from (target for value in values for target in self.targets(value, False))
            case ast.Subscript(value=value):
                yield from self.targets(value, False)
            case ast.Call(func=ast.Attribute(value=table, attr="get"), args=[_, *default]):
                yield from (found for option in (table, *default) for found in self.targets(option, False))
            case ast.Call(args=[first, *_]):  # `partial`, or a decorator that is applied by hand.
                yield from (target for target in self.targets(first, False) if not isinstance(target, ast.ClassDef))
            case ast.Name() | ast.Attribute():
                yield from self._referenced(node)

    def _referenced(self, node: ast.Name | ast.Attribute) -> Iterator[Target]:
        symbols = self.symbols.resolve(node)
        for symbol in symbols:
            if isinstance(symbol, Def | ast.ClassDef):
                yield symbol
            elif isinstance(symbol, Variable):
                yield from self._held([mention for mention in mentions(symbol) if tree.is_stored(mention)])
                yield from self._registered(symbol) if _is_looped_over(node) else ()
        if isinstance(node, ast.Attribute) and not symbols:
            yield from self._members(node)
        for cls in classes(self.typing.of(node)) if tree.call_of(node) else ():
            if isinstance(node, ast.Name) and is_self(node) and "classmethod" in tree.decorators(scope_of(node)):
                yield cls
            elif cls not in symbols:
                yield from self.symbols.methods(cls, "__call__")

    def _registered(self, hooks: Variable) -> Iterator[Target]:
        uses = self.symbols.references(hooks) if isinstance(hooks.scope, ast.Module) else []
        calls = (call for call in map(tree.method_call, uses) if call and tree.last_name(call) == "append")
        yield from (target for call in calls for given in call.args for target in self.targets(given, False))

    def _held(self, targets: list[ast.Name] | list[ast.expr]) -> Iterator[Target]:
        for source in filter(None, map(assigned, targets)):
            yield from self.targets(source[0], False)

    def _members(self, node: ast.Attribute) -> Iterator[Target]:
        types, is_super = self.typing.of(node.value), tree.last_name(node.value) == "super"
        find = self.symbols.inherited if is_super else self.symbols.methods
        found: list[Target] = [method for cls in classes(types) for method in find(cls, node.attr)]
        for base in (
            (ancestor for cls in classes(types) for ancestor in self.symbols.ancestry(cls)) if not found else ()
        ):
            found += self._held(own_targets(base, node.attr))
        is_outside = node.attr in BUILTIN_METHODS or request_calls.is_sdk_turn(tree.dotted(node))
        if not found and not is_outside and (not types or is_self(node.value)):
            found += self.symbols.methods_named(node.attr)
        yield from (
            member for member in found if tree.decorators(member).isdisjoint(("property", "setter", "overload"))
        )

    def _uses(self, target: Def | ast.ClassDef) -> list[ast.expr]:
        """Every reference that may resolve to `target`, whether or not it is called there."""
        if isinstance(target, ast.ClassDef) or not isinstance(scope_of(target), ast.ClassDef):
            return self.symbols.references(target)
        modules = self.symbols.naming(target.name, rb"\.")
        named = (attribute for module in modules for attribute in module.attributes.get(target.name, ()))
        return [
            use
            for use in named
            if any(other is target or _is_duck_typed_as(target, other) for other in self.targets(use))
        ]

    def callers(self, target: Target) -> list[Invocation]:
        if target not in self._callers:
            self._callers[target] = []
            self._callers[target] = list(dict.fromkeys(self._find_callers(target)))
        return self._callers[target]

    def _find_callers(self, target: Target) -> Iterator[Invocation]:
        cls, uses = scope_of(target), [target] if isinstance(target, ast.Lambda) else self.uses(target)
        if isinstance(target, ast.ClassDef):
            inside = (name for name in module_of(target).names.get("cls", ()) if tree.class_of(name) is target)
            uses = [*uses, *filter(tree.call_of, inside)]
        elif isinstance(cls, ast.ClassDef) and tree.name_of(target) == "__init__":
            for subclass in self.symbols.descendants(cls):
                yield from self.callers(subclass) if target in self.symbols.inherited(subclass, "__init__") else ()
        elif isinstance(cls, ast.ClassDef) and tree.name_of(target) == "__call__":
            yield from self._calls_of_instances(cls)
        seen: set[ast.AST] = set()
        for use in uses:
            yield from self._invocations(use, target, seen)

    def _calls_of_instances(self, cls: ast.ClassDef) -> Iterator[Invocation]:
        modules = (module for base in self.symbols.ancestry(cls) for module in self.symbols.naming(base.name))
        for calls in (group for module in dict.fromkeys(modules) for group in module.calls.values()):
            yield from (Invocation(call) for call in calls if _calls_instance_of(self, call, cls))

    def _invocations(self, use: ast.AST, target: Target, seen: set[ast.AST]) -> Iterator[Invocation]:
        """Follows a function that is held as a value to where it is called."""
        holder = parent(use)
        if use in seen or holder is None:
            return
        seen.add(use)
        if call := tree.call_of(use):
            yield from [Invocation(call)] if _accepts(target, call) else ()
        elif not isinstance(target, ast.ClassDef):
            runner = tree.call_with(use)
            if runner and use in (*runner.args[:2], _thread_target(runner)):
                yield from (invocation for callee, invocation in self.callees(runner) if callee is target)
            for other in self._onward(use, holder):
                yield from self._invocations(other, target, seen)

    def _onward(self, use: ast.AST, holder: ast.AST) -> Iterator[ast.AST]:
        is_in_table = isinstance(holder, ast.Dict) or (isinstance(holder, ast.Subscript) and holder.value is use)
        if (
            is_in_table
            or isinstance(holder, ast.IfExp | ast.BoolOp)
            or (isinstance(holder, ast.Call) and use in holder.args[:1])
        ):
            yield holder
        elif (lookup := tree.method_call(use)) and tree.last_name(lookup) == "get":
            yield lookup
        elif isinstance(holder, ast.Assign | ast.AnnAssign):
            target = holder.targets[0] if isinstance(holder, ast.Assign) else holder.target
            if isinstance(target, ast.Name):
                yield from filter(tree.is_loaded, mentions(variable_of(target)))
            elif isinstance(target, ast.Attribute):
                fields = self.typing.fields(target.value, target.attr)
                yield from (
                    access for field in fields for access in self.typing.accesses(field) if tree.is_loaded(access)
                )
        for receiver in self.receivers(use):
            if isinstance(receiver, Field):
                yield from filter(tree.is_loaded, self.typing.accesses(receiver))
            else:
                yield from filter(tree.is_loaded, mentions(Variable(scope_of(receiver), receiver.arg)))

    def receivers(self, argument: ast.AST) -> Iterator[ast.arg | Field]:
        """The parameters, or the fields of a dataclass-like record, that an argument is bound to."""
        holder = parent(argument)
        call = tree.call_with(holder if isinstance(holder, ast.Tuple) else argument)
        for callee, invocation in self.callees(call) if isinstance(call, ast.Call) else ():
            made = self.symbols.inherited(callee, "__init__") if isinstance(callee, ast.ClassDef) else [callee]
            for given in (param for function in made for param in tree.parameters(function)):
                yield from [given] if (argument, ()) in arguments_for(given, invocation, ()) else ()
            if isinstance(callee, ast.ClassDef) and not made and isinstance(holder, ast.keyword) and holder.arg:
                yield from self.typing.field(callee, holder.arg)

    def initial_values(self, field: Field, path: Path) -> Iterator[tuple[ast.Call, ast.expr, Path]]:
        """The values that constructor calls pass for a field of a class with no `__init__`, such as a dataclass."""
        for cls in self.symbols.descendants(field.owner) if field.owner else ():
            for invocation in self.callers(cls) if not self.symbols.inherited(cls, "__init__") else ():
                yield from (
                    (invocation.call, *value_and_path)
                    for value_and_path in self.field_arguments(cls, invocation.call, field.name, path)
                )

    def replacements(self, field: Field) -> Iterator[ast.expr]:
        """The values that `replace(record, field=...)` calls pass for a field of a frozen record."""
        users = set(self.symbols.project.files.matching(rb"replace\((?<![\w.]replace\()"))
        for module in self.symbols.naming(field.name, among=users) if field.owner else ():
            for keyword in module.keywords.get(field.name, ()):
                call = parent(keyword)
                is_replace = isinstance(call, ast.Call) and tree.last_name(call) == "replace" and call.args
                if is_replace and isinstance(call, ast.Call) and self.typing.may_be(call.args[0], field.owner):
                    yield keyword.value

    def field_arguments(self, cls: ast.ClassDef, call: ast.Call, name: str, path: Path) -> list[tuple[ast.expr, Path]]:
        body = (statement for base in reversed(self.symbols.ancestry(cls)) for statement in base.body)
        names = list(
            dict.fromkeys(
                tree.last_name(statement.target) for statement in body if isinstance(statement, ast.AnnAssign)
            )
        )
        return _argument(name, names.index(name) if name in names else None, Invocation(call), path)


def _is_duck_typed_as(method: Def, other: Target) -> bool:
    """Duck typing: whether `method`, of a class with no bases, has the same long parameter list as `other`."""
    cls = tree.class_of(method)
    if not isinstance(other, Def) or cls is None or cls.bases:
        return False
    names = [given.arg for given in tree.parameters(method)]
    return len(names) >= TELLING_SIGNATURE and names == [given.arg for given in tree.parameters(other)]


def _is_looped_over(node: ast.AST) -> bool:
    return getattr(parent(node), "iter", None) is node


def _calls_instance_of(calls: Calls, call: ast.Call, cls: ast.ClassDef) -> bool:
    symbols = calls.symbols.resolve(call.func)
    types = classes(calls.typing.of(call.func))
    return any(callee_type not in symbols and calls.symbols.are_related(callee_type, cls) for callee_type in types)


def _positional(function: Function, invocation: Invocation) -> list[ast.arg]:
    given, first = [*function.args.posonlyargs, *function.args.args], invocation.call.args[:1]
    names_self = first and is_self(first[0]) and tree.last_name(tree.receiver_of(invocation.call))[:1].isupper()
    is_explicit = names_self and "classmethod" not in tree.decorators(function)
    return given[1:] if is_bound(function) and not is_explicit else given


def _accepts(target: Target, call: ast.Call) -> bool:
    """Whether the call's arguments fit the method's signature. This tells apart methods that only share a name."""
    if not isinstance(target, Def) or not is_bound(target) or target.decorator_list:
        return True
    names, positional = {param.arg for param in tree.parameters(target)}, _positional(target, Invocation(call))
    if not target.args.kwarg and any(keyword.arg and keyword.arg not in names for keyword in call.keywords):
        return False
    if any(isinstance(argument, ast.Starred) for argument in call.args) or any(
        not keyword.arg for keyword in call.keywords
    ):
        return True
    needed = len(positional) - len(target.args.defaults)
    return bool(target.args.vararg or len(call.args) <= len(positional)) and len(tree.arguments_of(call)) >= needed


def _forwards(target: Target) -> bool:
    return not isinstance(target, ast.ClassDef) and bool(target.args.vararg or target.args.kwarg)


def arguments_for(given: ast.arg, invocation: Invocation, path: Path) -> list[tuple[ast.expr, Path]]:
    """What a call passes for a parameter. `path` selects part of the parameter; each result's, part of the argument."""
    function, call = scope_of(given), invocation.call
    if not isinstance(function, Function):
        return []
    positional = _positional(function, invocation)
    if given is function.args.kwarg:
        if not path or path[0] == ANY:
            rest = (
                keyword
                for keyword in call.keywords
                if not keyword.arg or not parameter(Variable(function, keyword.arg))
            )
            return [(keyword.value, path[1:] if keyword.arg else path) for keyword in rest]
        return (
            [] if parameter(Variable(function, str(path[0]))) else _argument(str(path[0]), None, invocation, path[1:])
        )
    if given is function.args.vararg:
        extra = invocation.positional[len(positional) :]
        return [
            (argument.value, path) if isinstance(argument, ast.Starred) else (argument, path[1:]) for argument in extra
        ]
    if is_self(given) and given not in positional:
        return []
    return _argument(given.arg, positional.index(given) if given in positional else None, invocation, path)


def _argument(name: str, at: int | None, invocation: Invocation, path: Path) -> list[tuple[ast.expr, Path]]:
    if value := tree.entry(invocation.call, name):
        return [(value, path)]
    passed = invocation.positional
    if at is not None and at < len(passed) and not isinstance(passed[at], ast.Starred):
        return [(passed[at], path)]
    return [(keyword.value, (name, *path)) for keyword in invocation.call.keywords if not keyword.arg]
