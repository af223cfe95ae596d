"""Finds the annotation or constructor call that says what class a parameter or a field holds."""

from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts.types import VAGUE
from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node


def declared_type(name: str, scope: Node) -> Node | None:
    """The node that gives the type of `name`, which is a variable if `scope` is a function and a field if a class."""
    known = _declared_types(scope)
    if name not in known:
        bindings = (node for node in scope.spelling(name) if _is_field(node) == isinstance(scope, ir.ClassDef))
        known[name] = next((source for binding in bindings for source in _type_sources(binding)), None)
    return known[name]


@memoized
def _declared_types(scope: Node) -> dict[str, Node | None]:
    return {}


def _is_field(node: Node) -> bool:
    return isinstance(node, ir.Attribute) or isinstance(node.inside((ir.ClassDef, ir.FunctionDef)), ir.ClassDef)


def _type_sources(binding: Node) -> Iterator[Node]:
    holder = binding.parent
    if isinstance(binding, ir.Parameter) and not isinstance(binding.annotation, ir.Empty):
        yield binding.annotation
    elif isinstance(holder, ir.AnnAssign) and holder.target is binding:
        yield holder.annotation
    elif isinstance(holder, ir.Assign) and holder.target is binding:
        yield from _types_of(holder.value)


def _types_of(value: Node) -> Iterator[Node]:
    if isinstance(value, ir.Call) and value.callee.text[:1].isupper():
        yield value.callee
    elif isinstance(value, ir.BoolOp):
        yield from (source for operand in value.kids for source in _types_of(operand))
    elif isinstance(value, ir.Name) and (function := value.inside(ir.FunctionDef)):
        parameters = (parameter for parameter in function.params.declared if parameter.text == value.text)
        yield from (source for parameter in parameters for source in _type_sources(parameter))


@memoized
def type_names(annotation: Node) -> list[str]:
    """The class names in an annotation, including quoted ones."""
    words = (node.text for node in annotation.walk() if isinstance(node, (ir.Name, ir.Attribute, ir.Str)))
    parts = (part.strip(" ]").rpartition(".")[2] for word in words for part in word.replace("[", "|").split("|"))
    return [part for part in parts if part.isidentifier() and part not in (*VAGUE, "None", "Final", "typing")]
