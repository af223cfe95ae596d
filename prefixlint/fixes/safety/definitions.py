"""Every value that a variable or a field may be given, without regard to order."""

import ast
from collections.abc import Iterable, Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.lowering import all_lowered, lifted, lowered
from prefixlint.analyzer.frontend.facts.program import resolver
from prefixlint.analyzer.frontend.facts.types import is_getter
from prefixlint.analyzer.frontend.facts.variables import Variable, mentions, parameter, variable_of
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.locator import readers
from prefixlint.fixes.edit import syntax

Definition = tuple[Node, Node]
"""The statement or call that gives a value, and the value."""
BINDING = ("assign", "declare", "augment", "walrus", "for", "clause", "item")


class Definitions:
    def __init__(self, project: Project, near: Node) -> None:
        self.project, self.program, self.near = project, resolver(project), near.source.path

    def uses(self, function: Node) -> list[Node]:
        """Its calls, and the places that name it without calling it."""
        named = readers.global_uses(self.program, function.text, self.near)
        return all_lowered(self.project, (tree.call_of(use) or use for use in named))

    def results(self, call: Node) -> list[Node]:
        """The `return` statements of the project's functions that it may run."""
        written = lifted(self.project, call)
        return self._returns(self.program.calls.targets(written.func)) if isinstance(written, ast.Call) else []

    def _returns(self, functions: Iterable[ast.AST]) -> list[Node]:
        exits = (exit for function in functions for exit in tree.module_of(function).exits.get(function, ()))
        return all_lowered(self.project, (exit for exit in exits if isinstance(exit, ast.Return)))

    def of(self, variable: Node) -> list[Definition] | None:
        """None if code out of sight gives it a value too."""
        written, symbols = lifted(self.project, variable), self.program.symbols
        if isinstance(written, ast.Attribute):
            getters = filter(is_getter, symbols.methods_named(written.attr))
            uses = (*readers.field_uses(self.program, written.attr, self.near), *self._globals(written))
            return self._given(uses) + [(result, result.value) for result in self._returns(getters)]
        if not isinstance(written, ast.Name):
            return None
        local = variable_of(written)
        if isinstance(local.scope, ast.Module):
            outside = symbols.outside_name(written)
            is_imported = (
                written.id in tree.module_of(written).imports and outside and not outside.startswith("django.")
            )
            return None if is_imported else self._given(self._globals(written))
        function = lowered(self.project, local.scope) if parameter(local) else None
        declared = function and next(given for given in function.params.kids if given.text == local.name)
        passed = self._passed(declared, function) if declared and function else []
        return None if passed is None else self._given(mentions(local)) + passed

    def _globals(self, reference: ast.expr) -> Iterator[ast.expr]:
        variables = (symbol for symbol in self.program.symbols.resolve(reference) if isinstance(symbol, Variable))
        return (use for found in variables for use in readers.global_uses(self.program, found.name, self.near))

    def _given(self, uses: Iterable[ast.expr]) -> list[Definition]:
        return [definition for use in all_lowered(self.project, uses) for definition in _given(use)]

    def _passed(self, parameter: Node, function: Node) -> list[Definition] | None:
        if function.text == "__init__":
            return []  # What an object is made with is a setting.
        calls = self.uses(function) if function.kind == "def" else []
        if not calls or any(one.kind != "call" or {"star", "stars"} & {kid.kind for kid in one.kids} for one in calls):
            return None
        given = ((call, syntax.passed(call, parameter) or parameter.default) for call in calls)
        return [pair for pair in given if pair[1].kind != "empty"]


def _given(use: Node) -> Iterator[Definition]:
    """By an assignment or a loop, or as an item that is put into it."""
    target = use
    while target.parent and (target.parent.kind in ("tuple", "list", "star") or _is_indexed(target)):
        target = target.parent
    holder = target.parent
    if (
        holder
        and holder.kind in BINDING
        and (holder.target is target or (holder.kind == "assign" and target in holder.targets))
    ):
        value = holder.iterable if holder.kind in ("for", "clause") else holder.value
        yield from [(holder, value)] * (value.kind != "empty")
    call = syntax.method_call(use.statement, "append", "extend", "insert", "add", "update")
    if call and syntax.receiver(call) is use and call.arguments:
        yield call, call.last


def _is_indexed(node: Node) -> bool:
    """As a table is. A store into a message's own field leaves it the same message."""
    holder = node.parent
    return bool(
        holder and holder.kind == "index" and holder.owner is node and holder.key.text not in ("content", "text")
    )
