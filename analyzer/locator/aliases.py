"""Follows a history forward, to all the code that can change the list or the messages in it."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.tree import Comprehension, Def, For, Function, parent, scope_of
from prefixlint.analyzer.frontend.facts.types import Field, classes, is_getter, is_self
from prefixlint.analyzer.frontend.facts.variables import ANY, Path, Variable, mentions, reaching, variable_of
from prefixlint.analyzer.locator.flow import LOOKUPS, Flow, matches, selector_of
from prefixlint.analyzer.locator.messages import is_list

DEEPEST = 6
"""The deepest nesting followed: message, content, block, Bedrock's tool result, its content, and a block of that."""
VIEWS = frozenset({"list", "tuple", "sorted", "reversed", "copy", "iter", "islice"})


class Alias(NamedTuple):
    node: ast.AST
    path: Path = ()
    """The keys and fields that lead from this expression to the list."""
    depth: int = 0
    """0 for the list, 1 for a message, and more for its parts."""
    is_copy: bool = False
    """Whether the expression is a new list of the same messages, or a copy of the message or its part."""
    is_argument: bool = False
    """Whether the value came in as an argument, so that a `return` gives it back to that caller alone."""


class Aliases:
    def __init__(self, flow: Flow) -> None:
        self.symbols, self.typing, self.calls, self.vendors = flow.symbols, flow.typing, flow.calls, flow.vendors
        self._steps: dict[Alias, list[Alias]] = {}

    def closure(self, seeds: Iterable[Alias], known: dict[Alias, Alias | None]) -> list[Alias]:
        """Adds all aliases of the seeds to `known`, which maps each to its source, and returns the new ones."""
        queue = [seed for seed in dict.fromkeys(seeds) if seed not in known]
        known.update(dict.fromkeys(queue))
        for alias in queue:
            for other in (step for step in self._next(alias) if step not in known):
                known[other] = alias
                queue.append(other)
        return queue

    def same_list(self, seeds: Iterable[Alias]) -> list[Alias]:
        """Every alias of these same list objects, leaving out their copies and their messages."""
        queue = list(seeds)
        seen = set(queue)
        for alias in queue:
            fresh = [other for other in self._next(alias) if not (other.depth or other.is_copy or other in seen)]
            seen.update(fresh)
            queue += fresh
        return queue

    def _next(self, alias: Alias) -> list[Alias]:
        if alias not in self._steps:
            self._steps[alias] = [step for step in self._onward(alias) if step.depth <= DEEPEST and len(step.path) < 3]
        return self._steps[alias]

    def uses(self, place: Field | Variable) -> list[ast.expr]:
        if isinstance(place, Field):
            return [access for access in self.typing.accesses(place) if not self.vendors.is_foreign(access)]
        return self.symbols.references(place) if isinstance(place.scope, ast.Module) else list(mentions(place))

    def _onward(self, alias: Alias) -> Iterator[Alias]:
        node, holder = alias.node, parent(alias.node)
        if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and tree.is_stored(node)):
            variable = Variable(scope_of(node), node.arg) if isinstance(node, ast.arg) else variable_of(node)
            uses = (use for use in mentions(variable) if is_used(use) and node in reaching(use))
            yield from (alias._replace(node=use) for use in uses)
        elif not tree.is_loaded(node):
            return
        elif isinstance(holder, ast.Subscript) and holder.value is node:
            yield from _selected(alias, holder, holder.slice)
        elif isinstance(holder, ast.Attribute):
            yield from self._member(alias, holder)
        elif isinstance(holder, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            targets = holder.targets if isinstance(holder, ast.Assign) else [holder.target]
            yield from (bound for target in targets for bound in _bound(alias, target))
            yield from (use for target in targets for use in self._kept_in_field(alias, target))
        elif isinstance(holder, For | ast.comprehension) and holder.iter is node:
            yield from (bound for item in _selected(alias, node, None) for bound in _bound(item, holder.target))
        elif isinstance(holder, ast.Await | ast.BoolOp) or (isinstance(holder, ast.IfExp) and holder.test is not node):
            yield alias._replace(node=holder)
        elif isinstance(holder, ast.Call | ast.keyword):
            yield from self._passed(alias, holder)
        elif isinstance(holder, ast.Return) and alias.depth and alias.path[:1] == (ANY,):
            calls = (call for call in self._results(scope_of(node)) if tree.module_of(call) is tree.module_of(node))
            yield from (alias._replace(node=call) for call in calls)
        elif isinstance(holder, ast.Return) and not alias.is_argument and not alias.depth:
            yield from (alias._replace(node=call) for call in self._results(scope_of(node)))
        elif isinstance(holder, Comprehension) and alias.depth:
            yield _gathered(alias, holder)
        elif isinstance(holder, ast.Tuple) and alias.depth and tree.is_loaded(holder):
            at = next(at for at, element in enumerate(holder.elts) if element is node)
            yield alias._replace(node=holder, path=(at, *alias.path))
        elif (
            isinstance(holder, ast.Dict)
            and alias.depth
            and node in holder.values[:1]
            and holder.keys[0] is None
            or isinstance(holder, ast.BinOp)
            and not alias.depth
        ):
            yield alias._replace(node=holder, is_copy=True)

    def _kept_in_field(self, alias: Alias, target: ast.expr) -> Iterator[Alias]:
        """The uses, within its class, of a field of `self` that is assigned the list, as in a helper object."""
        is_list_itself = not (alias.depth or alias.path or alias.is_copy)
        if is_list_itself and isinstance(target, ast.Attribute) and is_self(target.value):
            uses = (use for field in self.typing.fields(target.value, target.attr) for use in self.uses(field))
            yield from (alias._replace(node=use) for use in uses if tree.class_of(use) is tree.class_of(target))

    def _member(self, alias: Alias, member: ast.Attribute) -> Iterator[Alias]:
        call = tree.call_of(member)
        if call is None:
            if alias.path[:1] == (member.attr,) or (alias.depth and not alias.path):
                yield from _selected(alias, member, ast.Constant(member.attr))
        elif member.attr in LOOKUPS - {"pop"} and call.args:
            yield from _selected(alias, call, call.args[0])
        elif member.attr == "values" and alias.path:
            yield alias._replace(node=call, path=(ANY, *alias.path[1:]))
        elif member.attr in ("copy", "model_copy"):
            yield alias._replace(node=call, is_copy=True)
        elif alias.depth == 1 and (classes(self.typing.of(member.value)) or len(self.calls.callees(call)) == 1):
            methods = (callee for callee, _ in self.calls.callees(call) if isinstance(callee, Def))
            yield from (
                alias._replace(node=given, is_argument=True) for method in methods for given in method.args.args[:1]
            )

    def _passed(self, alias: Alias, holder: ast.Call | ast.keyword) -> Iterator[Alias]:
        name = tree.last_name(holder)
        if isinstance(holder, ast.Call) and not self.calls.callees(holder):
            if (
                name in VIEWS
                and is_list(alias.path[:1])
                or name in ("dict", "deepcopy")
                and (alias.depth or name == "deepcopy")
            ):
                yield alias._replace(node=holder, is_copy=True)
            elif name == "cast":
                yield alias._replace(node=holder)
            elif name == "enumerate" and alias.path == (ANY,):
                yield alias._replace(node=holder, path=(ANY, 1))
            elif name == "enumerate" and not alias.path:
                yield alias._replace(node=holder, path=(ANY, 1), depth=alias.depth + 1, is_copy=False)
            elif name == "append" and alias.depth and isinstance(kept := tree.receiver_of(holder), ast.Name):
                yield from (_gathered(alias, target) for target in reaching(kept))
        for given in self.calls.receivers(alias.node):
            if isinstance(given, ast.arg) and not self.vendors.is_foreign(given):
                is_gathered = given is getattr(parent(given), "kwarg", None)
                key = (holder.arg,) if is_gathered and isinstance(holder, ast.keyword) and holder.arg else ()
                yield alias._replace(node=given, path=(*key, *alias.path), is_argument=True)

    def _results(self, function: ast.AST) -> Iterator[ast.expr]:
        if isinstance(function, Def) and is_getter(function) and (cls := tree.class_of(function)):
            named = (
                member
                for module in self.symbols.naming(function.name, rb"\.")
                for member in module.attributes[function.name]
            )
            yield from (member for member in named if self.typing.may_be(member.value, cls))
        elif isinstance(function, Function):
            yield from (
                invocation.call
                for invocation in self.calls.callers(function)
                if not self.vendors.is_foreign(invocation.call)
            )


def is_used(node: ast.AST) -> bool:
    """Whether the node is read. The target of `+=` counts, since that extends the list that it already holds."""
    return tree.is_loaded(node) or isinstance(parent(node), ast.AugAssign)


def _gathered(element: Alias, node: ast.AST) -> Alias:
    """The alias for a new list, at `node`, that contains the element."""
    if element.depth == 1 and not element.path:
        return element._replace(node=node, depth=0, is_copy=True)
    return element._replace(node=node, path=(ANY, *element.path))


def _selected(alias: Alias, node: ast.AST, key: ast.AST | None) -> Iterator[Alias]:
    if isinstance(key, ast.Slice):
        yield alias._replace(node=node, is_copy=True)
    elif not alias.path:
        yield alias._replace(node=node, depth=alias.depth + 1, is_copy=False)
    elif matches(alias.path[0], selector_of(key) if key else ANY):
        yield alias._replace(node=node, path=alias.path[1:])


def _bound(alias: Alias, target: ast.expr) -> Iterator[Alias]:
    if isinstance(target, ast.Name):
        yield alias._replace(node=target)
    elif isinstance(target, ast.Tuple) and alias.path and isinstance(at := alias.path[0], int):
        yield from (
            Alias(element, alias.path[1:], *alias[2:])
            for element in target.elts[at:][:1]
            if isinstance(element, ast.Name)
        )
