"""The concrete `Machine`, which dispatches each node to the module that implements its semantics."""

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import calls, classes, statements
from prefixlint.analyzer.interpreter.semantics.budget import OutOfSteps
from prefixlint.analyzer.interpreter.semantics.expressions import EXPRESSIONS
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Atom, Class, Function, Native, Record, Unknown, Value, just
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import field, origins_of
from prefixlint.analyzer.libraries.models import outside

CALLABLE = (Function, Native, Class, Record, Unknown)


class Interpreter(Machine):
    def eval(self, node: Node) -> Value:
        budget = self.budget
        budget.steps += 1
        if budget.steps > budget.limit:
            raise OutOfSteps
        return EXPRESSIONS[type(node)](self, node)

    def run(self, block: Node) -> None:
        for statement in block.kids:
            if not self.heap.alive:
                return
            statements.STATEMENTS[type(statement)](self, statement)

    def statement(self, node: Node) -> None:
        statements.STATEMENTS[type(node)](self, node)

    def assign(self, target: Node, value: Value, site: Node) -> None:
        statements.assign(self, target, value, site)

    def method(self, owner: Atom, name: str, node: Node) -> Value | None:
        return classes.member(self, owner.cls, owner, name, node) if isinstance(owner, Record) and owner.cls else None

    def call(self, callee: Value, arguments: Arguments) -> Value:
        if len(callee.atoms) == 1 and isinstance(callee.atoms[0], CALLABLE):
            return self._call(callee.atoms[0], arguments)
        options = [atom for atom in callee.atoms if isinstance(atom, CALLABLE)]
        if len(options) > 1 and any(atom in self.seen.sites for atom in options):
            # A client that may be wrapped, for tracing or the like, still makes its request.
            options = [min(options, key=lambda option: not isinstance(option, Unknown) or option.name[0] == "?")]
        if not options:
            return just(self.unknown(arguments.node, origins_of(callee, *arguments.values)))
        return self.each(arguments.node, callee, options, lambda atom: self._call(atom, arguments))

    def _call(self, callee: Atom, arguments: Arguments) -> Value:
        if isinstance(callee, Function):
            return calls.invoke(self, callee, arguments)
        if isinstance(callee, Native):
            return callee.run(arguments)
        if isinstance(callee, Class):
            return classes.instantiate(self, callee, arguments)
        if isinstance(callee, Unknown):
            return outside.call(self, callee, arguments)
        is_modelled = isinstance(callee, Record) and "__call__" in callee.fields
        method = field(just(callee), "__call__") if is_modelled else self.method(callee, "__call__", arguments.node)
        return self.call(method or self.config(arguments.node), arguments)
