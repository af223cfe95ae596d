"""Lowers libcst's expressions. Each method visits children in source order, which keeps the cursor in step."""

import ast
from collections.abc import Callable
from typing import Any

import libcst as cst

from prefixlint.analyzer.frontend.source.text import Source
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.cursor import Cursor
from prefixlint.analyzer.frontend.syntax.node import Node


class ExpressionLowerer:
    def __init__(self, source: Source, start: int) -> None:
        self.source, self.cursor = source, Cursor(source.code, start)
        self.take = self.cursor.take

    def node(self, kind: type[Node], text: str, start: int, *kids: Node) -> Node:
        """Makes a node that runs from `start` to the cursor."""
        return kind(self.source, text, start, self.cursor.at, list(kids))

    def span(self, kind: type[Node], text: str, *kids: Node) -> Node:
        """Makes a node that runs from the start of its first child to the end of its last."""
        return kind(self.source, text, kids[0].start, kids[-1].end, list(kids))

    def empty(self) -> Node:
        return self.node(ir.Empty, "", self.cursor.at)

    def expression(self, node: Any) -> Node:
        if node is None:
            return self.empty()
        lower: Callable[[Any], Node] = getattr(self, "on_" + type(node).__name__, self.opaque)
        parentheses = getattr(node, "lpar", None)
        if not isinstance(parentheses, list | tuple) or not parentheses:
            return lower(node)
        starts = [self.take("(") for _ in parentheses]
        lowered = lower(node)
        for _ in parentheses:
            self.take(")")
        lowered.start, lowered.end = starts[0], self.cursor.at
        return lowered

    def opaque(self, node: cst.CSTNode) -> Node:
        """Lowers unused syntax, such as type parameters, to `Opaque`, and a `match` pattern to a named `Pattern`."""
        start = self.cursor.at
        kids = [self.expression(child) for child in node.children]
        name = type(node).__name__
        kind, text = (ir.Pattern, name) if name.startswith("Match") else (ir.Opaque, "")
        return self.node(kind, text, start, *(kid for kid in kids if not isinstance(kid, ir.Opaque) or kid.kids))

    def leaf(self, kind: type[Node], token: str) -> Node:
        return self.node(kind, token, self.take(token))

    def on_Name(self, node: cst.Name) -> Node:
        return self.leaf(ir.Name, node.value)

    def on_Integer(self, node: cst.Integer | cst.Float | cst.Imaginary) -> Node:
        return self.leaf(ir.Number, node.value)

    on_Float = on_Imaginary = on_Integer

    def on_Ellipsis(self, node: cst.Ellipsis) -> Node:
        return self.leaf(ir.Opaque, "...")

    def on_SimpleString(self, node: cst.SimpleString) -> Node:
        start = self.take(node.value)
        plain = "\\" not in node.value and "\r" not in node.value
        value = node.raw_value if plain else ast.literal_eval(node.value)
        return self.node(ir.Str, value.decode("latin-1") if isinstance(value, bytes) else value, start)

    def on_ConcatenatedString(self, node: cst.ConcatenatedString) -> Node:
        parts = []
        rest: cst.BaseExpression = node
        while isinstance(rest, cst.ConcatenatedString):
            parts.append(self.expression(rest.left))
            rest = rest.right
        parts.append(self.expression(rest))
        if all(isinstance(part, ir.Str) for part in parts):
            return self.node(ir.Str, "".join(part.text for part in parts), parts[0].start)
        pieces = [piece for part in parts for piece in (part.kids if isinstance(part, ir.FString) else [part])]
        return self.node(ir.FString, "", parts[0].start, *pieces)

    def on_FormattedString(self, node: Any) -> Node:
        start = self.take(node.start)
        parts = [self._string_part(part, node) for part in node.parts]
        self.take(node.end)
        return self.node(ir.FString, "", start, *parts)

    on_TemplatedString = on_FormattedString

    def _string_part(self, part: Any, string: Any) -> Node:
        if not hasattr(part, "expression"):
            start = self.cursor.at
            self.cursor.at += len(part.value)
            return self.node(ir.Str, _unescape(part.value, raw="r" in string.start.lower()), start)
        start = self.take("{")
        value = self.expression(part.expression)
        if part.format_spec:
            self.take(":")
        specification = [self._string_part(inner, string) for inner in part.format_spec or ()]
        self.take("}")
        return self.node(ir.FormattedValue, "", start, value, *specification)

    def on_Attribute(self, node: cst.Attribute) -> Node:
        value = self.expression(node.value)
        self.take(node.attr.value)
        return self.node(ir.Attribute, node.attr.value, value.start, value)

    def on_Subscript(self, node: cst.Subscript) -> Node:
        value = self.expression(node.value)
        self.take("[")
        keys = [self.expression(element.slice) for element in node.slice]
        self.take("]")
        return self.node(
            ir.Subscript, "", value.start, value, keys[0] if len(keys) == 1 else self.span(ir.Tuple, "", *keys)
        )

    def on_Index(self, node: cst.Index) -> Node:
        return self.expression(node.value)

    def on_Slice(self, node: cst.Slice) -> Node:
        return self.span(ir.Slice, "", *(self.expression(part) for part in (node.lower, node.upper, node.step)))

    def on_Call(self, node: cst.Call) -> Node:
        function = self.expression(node.func)
        self.take("(")
        arguments = [self.argument(argument) for argument in node.args]
        self.take(")")
        return self.node(ir.Call, "", function.start, function, *arguments)

    def argument(self, node: cst.Arg) -> Node:
        if node.keyword:
            return self.prefixed(ir.Keyword, node.keyword.value, node.value)
        if node.star:
            return self.prefixed(ir.Star if node.star == "*" else ir.DoubleStar, node.star, node.value)
        return self.expression(node.value)

    def prefixed(self, kind: type[Node], token: str, value: cst.CSTNode | None) -> Node:
        start = self.take(token)
        return self.node(kind, token, start, self.expression(value))

    def on_Element(self, node: cst.Element) -> Node:
        return self.expression(node.value)

    def on_StarredElement(self, node: cst.StarredElement) -> Node:
        return self.prefixed(ir.Star, "*", node.value)

    def on_StarredDictElement(self, node: cst.StarredDictElement) -> Node:
        return self.prefixed(ir.DoubleStar, "**", node.value)

    def on_DictElement(self, node: cst.DictElement | cst.DictComp) -> Node:
        return self.span(ir.Pair, "", self.expression(node.key), self.expression(node.value))

    def _display(self, kind: type[Node], brackets: str, node: cst.List | cst.Set | cst.Dict) -> Node:
        start = self.take(brackets[0])
        elements = [self.expression(element) for element in node.elements]
        self.take(brackets[1])
        return self.node(kind, "", start, *elements)

    def on_List(self, node: cst.List) -> Node:
        return self._display(ir.List, "[]", node)

    def on_Set(self, node: cst.Set) -> Node:
        return self._display(ir.Set, "{}", node)

    def on_Dict(self, node: cst.Dict) -> Node:
        return self._display(ir.Dict, "{}", node)

    def on_Tuple(self, node: cst.Tuple) -> Node:
        elements = [self.expression(element) for element in node.elements]
        return self.span(ir.Tuple, "", *elements) if elements else self.node(ir.Tuple, "", self.cursor.at)

    def _comprehension(self, kind: str, brackets: str, node: Any) -> Node:
        start = self.take(brackets[0]) if brackets else None
        kids = [self.on_DictElement(node) if hasattr(node, "key") else self.expression(node.elt)]
        clause = node.for_in
        while clause:
            parts = (clause.target, clause.iter, *(test.test for test in clause.ifs))
            kids.append(self.span(ir.Clause, "", *(self.expression(part) for part in parts)))
            clause = clause.inner_for_in
        if brackets:
            self.take(brackets[1])
        return self.node(ir.Comprehension, kind, kids[0].start if start is None else start, *kids)

    def on_ListComp(self, node: cst.ListComp) -> Node:
        return self._comprehension("list", "[]", node)

    def on_SetComp(self, node: cst.SetComp) -> Node:
        return self._comprehension("set", "{}", node)

    def on_DictComp(self, node: cst.DictComp) -> Node:
        return self._comprehension("dict", "{}", node)

    def on_GeneratorExp(self, node: cst.GeneratorExp) -> Node:
        return self._comprehension("list", "", node)

    def _chain(self, kind: type[Node], node: Any) -> Node:
        """`a + b + c` as one node, so that a long prompt is wide rather than deep."""
        operator, rights, left = type(node.operator), [node.right], node.left
        while type(left) is type(node) and type(left.operator) is operator and not left.lpar:
            rights.append(left.right)
            left = left.left
        return self.span(kind, operator.__name__, *(self.expression(part) for part in (left, *reversed(rights))))

    def on_BinaryOperation(self, node: cst.BinaryOperation) -> Node:
        return self._chain(ir.BinOp, node)

    def on_BooleanOperation(self, node: cst.BooleanOperation) -> Node:
        return self._chain(ir.BoolOp, node)

    def on_Comparison(self, node: cst.Comparison) -> Node:
        operators = " ".join(type(target.operator).__name__ for target in node.comparisons)
        operands = (node.left, *(target.comparator for target in node.comparisons))
        return self.span(ir.Compare, operators, *(self.expression(operand) for operand in operands))

    def on_UnaryOperation(self, node: cst.UnaryOperation) -> Node:
        token = {"Not": "not", "Minus": "-", "Plus": "+", "BitInvert": "~"}[type(node.operator).__name__]
        return self.prefixed(ir.UnaryOp, token, node.expression)

    def on_IfExp(self, node: cst.IfExp) -> Node:
        return self.span(ir.IfExp, "", *(self.expression(part) for part in (node.body, node.test, node.orelse)))

    def on_NamedExpr(self, node: cst.NamedExpr) -> Node:
        return self.span(ir.NamedExpr, "", self.expression(node.target), self.expression(node.value))

    def on_Await(self, node: cst.Await) -> Node:
        return self.prefixed(ir.Await, "await", node.expression)

    def on_Yield(self, node: cst.Yield) -> Node:
        if isinstance(node.value, cst.From):
            return self.prefixed(ir.YieldFrom, "yield", node.value.item)
        return self.prefixed(ir.Yield, "yield", node.value)

    def on_Lambda(self, node: cst.Lambda) -> Node:
        start = self.take("lambda")
        return self.node(ir.Lambda, "", start, self.parameters(node.params), self.expression(node.body))

    def parameters(self, node: cst.Parameters) -> Node:
        start = self.cursor.at
        groups: list[tuple[type[Node], Any]] = [
            (ir.PositionalParameter, [*node.posonly_params, *node.params]),
            (ir.StarParameter, [node.star_arg]),
            (ir.KeywordOnlyParameter, node.kwonly_params),
            (ir.DoubleStarParameter, [node.star_kwarg]),
        ]
        kids = [
            self._parameter(kind, param) for kind, group in groups for param in group if isinstance(param, cst.Param)
        ]
        return self.node(ir.Parameters, "", start, *kids)

    def _parameter(self, kind: type[Node], node: cst.Param) -> Node:
        start = self.take(node.name.value)
        annotation = self.expression(node.annotation and node.annotation.annotation)
        return self.node(kind, node.name.value, start, annotation, self.expression(node.default))


def _unescape(text: str, raw: bool) -> str:
    """The value of the literal part of an f-string."""
    text = text.replace("{{", "{").replace("}}", "}").replace("\r\n", "\n")
    if raw or "\\" not in text:
        return text
    return text.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
