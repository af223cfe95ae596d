"""Follows a text, or a list of tools, backward to what it is built from."""

import ast
from collections.abc import Iterable, Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.calls import Invocation
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import Function, scope_of
from prefixlint.analyzer.frontend.facts.types import Field, is_bound, is_getter, is_self
from prefixlint.analyzer.frontend.facts.variables import ANY, Path, uses_of, values_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.flow import REMOVING, Flow, Move, Step, Value
from prefixlint.analyzer.locator.messages import is_scalar
from prefixlint.analyzer.locator.sources import source_kind

REQUEST_KEYS = ("system", "tools", "toolConfig")


class TextFlow(Flow):
    """Follows everything that goes into a text."""

    reads_tables = True

    def simplify(self, value: Value) -> Value | None:
        return value if len(value.path) <= 2 else None

    def passed_through(self, function: Function, invocation: Invocation, path: Path) -> Iterator[Value]:
        """Summarises only request keys. Text has too many sources, so `Prompt` maps parameters back on demand."""
        if len(path) == 1 and path[0] in REQUEST_KEYS:
            yield from super().passed_through(function, invocation, path)

    def attribute(self, node: ast.AST, receiver: ast.expr, name: str, path: Path) -> Iterator[Step]:
        yield from super().attribute(node, receiver, name, path)
        if not is_self(receiver) and not self.symbols.external_name(receiver) and not path:
            yield Value(receiver, (name,)), Move.LOCAL

    def fields(self, receiver: ast.expr, name: str) -> list[Field]:
        """The fields that the attribute may be. Any object may hold text, so an ambiguous field is not guessed."""
        found = [field for field in super().fields(receiver, name) if not self._is_of_message(field)]
        owned = [field for field in found if field.owner]
        if self.typing.of(receiver) or tree.last_name(receiver) == "session_state":
            return owned if owned or tree.last_name(receiver) != "session_state" else found
        return owned if len(self.typing.owners(name)) == 1 else []

    def writes(self, use: ast.AST, path: Path) -> Iterator[Value]:
        """Includes writes through an alias of one entry of a field: `notes = self.notes.setdefault(key, [])`."""
        yield from super().writes(use, path)
        entry = tree.method_call(use) if isinstance(use, ast.Attribute) else None
        for alias in uses_of(entry)[1:] if entry and tree.last_name(entry) == "setdefault" else ():
            yield from super().writes(alias, path[1:])

    def _is_of_message(self, field: Field) -> bool:
        """Whether the field is a message's, which every message sets. `rows` finds a system prompt that is kept so."""
        return field.owner is not None and field.owner.name.endswith(("Message", "Block", "ToolCall", "ToolResult"))

    def constructed(self, cls: ast.ClassDef, call: ast.Call, path: Path) -> Iterator[Step]:
        """Skips a property, which comes from the fields that it reads and not from every constructor argument."""
        if not path or not any(map(is_getter, self.symbols.inherited(cls, str(path[0])))):
            yield from super().constructed(cls, call, path)

    def returned(self, function: Function, path: Path) -> Iterator[Step]:
        """Includes the iterables of the function's loops, which may reach the result through keys and aliases."""
        found = list(super().returned(function, path))
        loops = (
            [statement for statement in getattr(function, "body", ()) if isinstance(statement, tree.For)]
            if isinstance(function, tree.Def)
            else []
        )
        is_built = any(
            tree.is_empty(source) or isinstance(source, ast.Dict | ast.List)
            for value, _ in found
            if isinstance(value.node, ast.Name)
            for source in values_of(value.node)
        )
        yield from found
        yield from (
            (Value(loop.iter), Move.CALL) for loop in loops if is_built and not (path and path[0] in REQUEST_KEYS)
        )

    def operands(self, node: ast.AST, path: Path) -> Iterator[Value]:
        if isinstance(node, ast.Call) and source_kind(self.symbols, node) and not self.calls.callees(node):
            receiver = tree.receiver_of(node)
            yield from (
                [Value(receiver)] if isinstance(receiver, ast.Call) and source_kind(self.symbols, receiver) else ()
            )
            return
        if isinstance(node, ast.Call) and tree.dotted(node) == "locals":
            names = (name for name in tree.within(scope_of(node), ast.Name) if tree.is_stored(name))
            fields = " ".join(words_in(tree.statement_of(node)))
            yield from (Value(name) for name in names if f"{{{name.id}" in fields or f"({name.id})" in fields)
        if isinstance(node, ast.Call) and not (path and path[0] in REQUEST_KEYS):
            yield from map(Value, tree.arguments_of(node))
            if (receiver := tree.receiver_of(node)) and not self.symbols.external_name(receiver):
                yield Value(receiver)
        elif isinstance(node, ast.JoinedStr | ast.Dict) and not path:
            yield from map(Value, node.values)
        elif isinstance(node, ast.ListComp) and tree.same(getattr(node.elt, "slice", None), node.generators[0].target):
            yield Value(node.generators[0].iter)
        elif isinstance(node, ast.FormattedValue):
            yield Value(node.value)
        elif isinstance(node, ast.BinOp) and not isinstance(node.op, ast.Div):
            yield from (Value(node.left), Value(node.right)) if not path else ()


class ToolFlow(TextFlow):
    """Follows which tools are in a list, and ignores what each definition says."""

    def attribute(self, node: ast.AST, receiver: ast.expr, name: str, path: Path) -> Iterator[Step]:
        yield from Flow.attribute(self, node, receiver, name, path) if not _is_element(receiver) else ()

    def writes(self, use: ast.AST, path: Path) -> Iterator[Value]:
        """Includes removals, since taking a tool out changes the list as much as putting one in."""
        yield from super().writes(use, path)
        call, entry = tree.method_call(use), tree.parent(use)
        if call and tree.last_name(call) in REMOVING and not path and tree.key_of(call) is None:
            yield from map(Value, call.args[:1])
        elif isinstance(entry, ast.Subscript) and isinstance(entry.ctx, ast.Del) and not path:
            yield Value(entry)

    def _elements(self, elements: Iterable[ast.expr], path: Path) -> Iterator[Value]:
        for element in (element for element in elements if not tree.entry(element, "defer_loading")):
            used = {operand.id for operand in operands_of(element) if isinstance(operand, ast.Name)}
            clauses = (clause for outer in tree.around(element) for clause in getattr(outer, "generators", [outer]))
            loops = [clause for clause in clauses if isinstance(clause, tree.For | ast.comprehension)]
            sources = [
                loop.iter for loop in loops if any(name.id in used for name in tree.within(loop.target, ast.Name))
            ]
            yield from map(Value, sources or [element])

    def operands(self, node: ast.AST, path: Path) -> Iterator[Value]:
        if isinstance(node, ast.DictComp):
            yield Value(node.generators[0].iter)
        elif isinstance(node, ast.Dict):
            yield from map(Value, filter(None, [tree.entry(node, "tools")]))
        elif isinstance(node, ast.Call) and not (path and path[0] in REQUEST_KEYS):
            receiver = tree.receiver_of(node)
            is_method = receiver is not None and not self.symbols.external_name(receiver)
            given = (
                [receiver]
                if is_method and not node.args
                else [tree.entry(node, "tools") or next(iter(node.args), None)]
            )
            yield from (Value(source) for source in given if source)

    def fields(self, receiver: ast.expr, name: str) -> list[Field]:
        return [field for field in super().fields(receiver, name) if not is_scalar(field, or_list=False)]

    def passed_through(self, function: Function, invocation: Invocation, path: Path) -> Iterator[Value]:
        """Includes the receiver of a method without arguments, such as a registry, which may itself be replaced."""
        yield from Flow.passed_through(self, function, invocation, path)
        receiver = tree.receiver_of(invocation.call)
        if (
            receiver
            and is_bound(function)
            and not is_self(receiver)
            and not path
            and not tree.arguments_of(invocation.call)
        ):
            yield Value(receiver)

    def simplify(self, value: Value) -> Value | None:
        return super().simplify(Value(value.node, tuple(selector for selector in value.path if selector != ANY)))


def _is_element(node: ast.expr) -> bool:
    clauses = (clause for outer in tree.around(node) for clause in getattr(outer, "generators", [outer]))
    return isinstance(node, ast.Name) and any(tree.same(getattr(clause, "target", None), node) for clause in clauses)
