"""Flow-insensitive definitions: every value that a variable or a field may be assigned."""

import ast
from collections.abc import Iterable, Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.lowering import all_lowered, lifted, lowered
from prefixlint.analyzer.frontend.facts.program import resolver
from prefixlint.analyzer.frontend.facts.types import is_getter
from prefixlint.analyzer.frontend.facts.variables import Variable, mentions, parameter, variable_of
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.locator import readers
from prefixlint.fixes.edit import syntax

Definition = tuple[Node, Node]
"""The statement or call that gives a value, and the value."""
BINDING = (ir.Assign, ir.AnnAssign, ir.AugAssign, ir.NamedExpr, ir.For, ir.Clause, ir.WithItem)


class Definitions:
    def __init__(self, project: Project, near: Node) -> None:
        self.project, self.program, self.near = project, resolver(project), near.source.path

    def uses(self, function: Node) -> list[Node]:
        """The calls of the function, and the references that do not call it."""
        named = readers.global_uses(self.program, function.text, self.near)
        return all_lowered(self.project, (tree.call_of(use) or use for use in named))

    def results(self, call: Node) -> list[ir.Return]:
        """The `return` statements of the project's functions that the call may run."""
        written = lifted(self.project, call)
        return self._returns(self.program.calls.targets(written.func)) if isinstance(written, ast.Call) else []

    def _returns(self, functions: Iterable[ast.AST]) -> list[ir.Return]:
        exits = (exit for function in functions for exit in tree.module_of(function).exits.get(function, ()))
        return [exit for exit in all_lowered(self.project, exits) if isinstance(exit, ir.Return)]

    def of(self, variable: Node) -> list[Definition] | None:
        """The definitions of a variable or field, or None if code that is not analyzed may also set it."""
        written, symbols = lifted(self.project, variable), self.program.symbols
        if isinstance(written, ast.Attribute):
            getters = filter(is_getter, symbols.methods_named(written.attr))
            uses = (*readers.field_uses(self.program, written.attr, self.near), *self._globals(written))
            return self._given(uses) + [(result, result.value) for result in self._returns(getters)]
        if not isinstance(written, ast.Name):
            return None
        local = variable_of(written)
        if isinstance(local.scope, ast.Module):
            outside = symbols.external_name(written)
            is_imported = (
                written.id in tree.module_of(written).imports and outside and not outside.startswith("django.")
            )
            return None if is_imported else self._given(self._globals(written))
        function = lowered(self.project, local.scope) if parameter(local) else None
        passed = self._passed(local.name, function) if isinstance(function, ir.Function) else []
        return None if passed is None else self._given(mentions(local)) + passed

    def _globals(self, reference: ast.expr) -> Iterator[ast.expr]:
        variables = (symbol for symbol in self.program.symbols.resolve(reference) if isinstance(symbol, Variable))
        return (use for found in variables for use in readers.global_uses(self.program, found.name, self.near))

    def _given(self, uses: Iterable[ast.expr]) -> list[Definition]:
        return [definition for use in all_lowered(self.project, uses) for definition in _given(use)]

    def _passed(self, name: str, function: ir.Function) -> list[Definition] | None:
        if function.text == "__init__":
            return []  # A constructor's arguments count as settings.
        parameter = next(declared for declared in function.params.declared if declared.text == name)
        uses = self.uses(function) if isinstance(function, ir.FunctionDef) else []
        calls = [
            use for use in uses if isinstance(use, ir.Call) and {ir.Star, ir.DoubleStar}.isdisjoint(map(type, use.kids))
        ]
        if not calls or len(calls) < len(uses):
            return None
        given = ((call, syntax.passed(call, parameter) or parameter.default) for call in calls)
        return [pair for pair in given if not isinstance(pair[1], ir.Empty)]


def _given(use: Node) -> Iterator[Definition]:
    """The definitions that this use makes: as the target of an assignment or loop, or by adding an item."""
    target = use
    while target.parent and (isinstance(target.parent, (ir.Tuple, ir.List, ir.Star)) or _is_indexed(target)):
        target = target.parent
    holder = target.parent
    if (
        holder
        and isinstance(holder, BINDING)
        and (holder.target is target or (isinstance(holder, ir.Assign) and target in holder.targets))
    ):
        value = holder.iterable if isinstance(holder, (ir.For, ir.Clause)) else holder.value
        yield from [(holder, value)] * (not isinstance(value, ir.Empty))
    call = syntax.method_call(use.statement, "append", "extend", "insert", "add", "update")
    if call and syntax.receiver(call) is use and call.arguments:
        yield call, call.last


def _is_indexed(node: Node) -> bool:
    """Whether the node is indexed as a container. A store into `content` or `text` leaves it the same message."""
    holder = node.parent
    return bool(
        isinstance(holder, ir.Subscript) and holder.owner is node and holder.key.text not in ("content", "text")
    )
