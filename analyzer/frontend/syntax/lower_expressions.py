"""Lowers libcst expressions. Every method visits children in source order, to keep the cursor in step.

name, str, number: text        attr: text; object          index: object, key
slice: start, stop, step       call: function, arguments   keyword, star, stars, hole: value
list, tuple, set, fstring      dict: pair or stars         binary, bool: text; operands
compare: text; operands        unary: text; operand        choose: body, test, otherwise
lambda: params, body           walrus: target, value       await, yield, yield_from: value
comprehension: text; element, clauses                      clause: target, iterable, tests
param: text; annotation, default                           empty: a part left out
"""

import ast
from collections.abc import Callable
from typing import Any

import libcst as cst

from prefixlint.analyzer.frontend.syntax.cursor import Cursor
from prefixlint.analyzer.frontend.syntax.node import Raw


def span(kind: str, text: str, *kids: Raw) -> Raw:
    return [kind, text, kids[0][2], kids[-1][3], *kids]


class ExpressionLowerer:
    def __init__(self, text: str) -> None:
        self.cursor = Cursor(text)
        self.take = self.cursor.take

    def node(self, kind: str, text: str, start: int, *kids: Raw) -> Raw:
        return [kind, text, start, self.cursor.at, *kids]

    def empty(self) -> Raw:
        return self.node("empty", "", self.cursor.at)

    def expression(self, node: Any) -> Raw:
        if node is None:
            return self.empty()
        lower: Callable[[Any], Raw] = getattr(self, "on_" + type(node).__name__, self.opaque)
        parentheses = getattr(node, "lpar", None)
        if not isinstance(parentheses, list | tuple) or not parentheses:
            return lower(node)
        starts = [self.take("(") for _ in parentheses]
        raw = lower(node)
        for _ in parentheses:
            self.take(")")
        raw[2:4] = starts[0], self.cursor.at
        return raw

    def opaque(self, node: cst.CSTNode) -> Raw:
        """Syntax that the tracer has no use for, such as type parameters; or a pattern, which keeps its type's name."""
        start = self.cursor.at
        kids = [self.expression(child) for child in node.children]
        name = type(node).__name__
        kind, text = ("pattern", name) if name.startswith("Match") else ("opaque", "")
        return self.node(kind, text, start, *(kid for kid in kids if kid[0] != "opaque" or kid[4:]))

    def leaf(self, kind: str, token: str) -> Raw:
        return self.node(kind, token, self.take(token))

    def on_Name(self, node: cst.Name) -> Raw:
        return self.leaf("name", node.value)

    def on_Integer(self, node: cst.Integer | cst.Float | cst.Imaginary) -> Raw:
        return self.leaf("number", node.value)

    on_Float = on_Imaginary = on_Integer

    def on_Ellipsis(self, node: cst.Ellipsis) -> Raw:
        return self.leaf("opaque", "...")

    def on_SimpleString(self, node: cst.SimpleString) -> Raw:
        start = self.take(node.value)
        plain = "\\" not in node.value and "\r" not in node.value
        value = node.raw_value if plain else ast.literal_eval(node.value)
        return self.node("str", value.decode("latin-1") if isinstance(value, bytes) else value, start)

    def on_ConcatenatedString(self, node: cst.ConcatenatedString) -> Raw:
        parts = []
        rest: cst.BaseExpression = node
        while isinstance(rest, cst.ConcatenatedString):
            parts.append(self.expression(rest.left))
            rest = rest.right
        parts.append(self.expression(rest))
        if all(part[0] == "str" for part in parts):
            return self.node("str", "".join(part[1] for part in parts), parts[0][2])
        pieces = [piece for part in parts for piece in (part[4:] if part[0] == "fstring" else [part])]
        return self.node("fstring", "", parts[0][2], *pieces)

    def on_FormattedString(self, node: Any) -> Raw:
        start = self.take(node.start)
        parts = [self._string_part(part, node) for part in node.parts]
        self.take(node.end)
        return self.node("fstring", "", start, *parts)

    on_TemplatedString = on_FormattedString

    def _string_part(self, part: Any, string: Any) -> Raw:
        if not hasattr(part, "expression"):
            start = self.cursor.at
            self.cursor.at += len(part.value)
            return self.node("str", _unescape(part.value, raw="r" in string.start.lower()), start)
        start = self.take("{")
        value = self.expression(part.expression)
        if part.format_spec:
            self.take(":")
        specification = [self._string_part(inner, string) for inner in part.format_spec or ()]
        self.take("}")
        return self.node("hole", "", start, value, *specification)

    def on_Attribute(self, node: cst.Attribute) -> Raw:
        value = self.expression(node.value)
        self.take(node.attr.value)
        return self.node("attr", node.attr.value, value[2], value)

    def on_Subscript(self, node: cst.Subscript) -> Raw:
        value = self.expression(node.value)
        self.take("[")
        keys = [self.expression(element.slice) for element in node.slice]
        self.take("]")
        return self.node("index", "", value[2], value, keys[0] if len(keys) == 1 else span("tuple", "", *keys))

    def on_Index(self, node: cst.Index) -> Raw:
        return self.expression(node.value)

    def on_Slice(self, node: cst.Slice) -> Raw:
        return span("slice", "", *(self.expression(part) for part in (node.lower, node.upper, node.step)))

    def on_Call(self, node: cst.Call) -> Raw:
        function = self.expression(node.func)
        self.take("(")
        arguments = [self.argument(argument) for argument in node.args]
        self.take(")")
        return self.node("call", "", function[2], function, *arguments)

    def argument(self, node: cst.Arg) -> Raw:
        if node.keyword:
            return self.prefixed("keyword", node.keyword.value, node.value)
        if node.star:
            return self.prefixed("star" if node.star == "*" else "stars", node.star, node.value)
        return self.expression(node.value)

    def prefixed(self, kind: str, token: str, value: cst.CSTNode | None) -> Raw:
        start = self.take(token)
        return self.node(kind, token, start, self.expression(value))

    def on_Element(self, node: cst.Element) -> Raw:
        return self.expression(node.value)

    def on_StarredElement(self, node: cst.StarredElement) -> Raw:
        return self.prefixed("star", "*", node.value)

    def on_StarredDictElement(self, node: cst.StarredDictElement) -> Raw:
        return self.prefixed("stars", "**", node.value)

    def on_DictElement(self, node: cst.DictElement | cst.DictComp) -> Raw:
        return span("pair", "", self.expression(node.key), self.expression(node.value))

    def _display(self, kind: str, brackets: str, node: cst.List | cst.Set | cst.Dict) -> Raw:
        start = self.take(brackets[0])
        elements = [self.expression(element) for element in node.elements]
        self.take(brackets[1])
        return self.node(kind, "", start, *elements)

    def on_List(self, node: cst.List) -> Raw:
        return self._display("list", "[]", node)

    def on_Set(self, node: cst.Set) -> Raw:
        return self._display("set", "{}", node)

    def on_Dict(self, node: cst.Dict) -> Raw:
        return self._display("dict", "{}", node)

    def on_Tuple(self, node: cst.Tuple) -> Raw:
        elements = [self.expression(element) for element in node.elements]
        return span("tuple", "", *elements) if elements else self.node("tuple", "", self.cursor.at)

    def _comprehension(self, kind: str, brackets: str, node: Any) -> Raw:
        start = self.take(brackets[0]) if brackets else None
        kids = [self.on_DictElement(node) if hasattr(node, "key") else self.expression(node.elt)]
        clause = node.for_in
        while clause:
            parts = (clause.target, clause.iter, *(test.test for test in clause.ifs))
            kids.append(span("clause", "", *(self.expression(part) for part in parts)))
            clause = clause.inner_for_in
        if brackets:
            self.take(brackets[1])
        return self.node("comprehension", kind, kids[0][2] if start is None else start, *kids)

    def on_ListComp(self, node: cst.ListComp) -> Raw:
        return self._comprehension("list", "[]", node)

    def on_SetComp(self, node: cst.SetComp) -> Raw:
        return self._comprehension("set", "{}", node)

    def on_DictComp(self, node: cst.DictComp) -> Raw:
        return self._comprehension("dict", "{}", node)

    def on_GeneratorExp(self, node: cst.GeneratorExp) -> Raw:
        return self._comprehension("list", "", node)

    def _chain(self, kind: str, node: Any) -> Raw:
        """`a + b + c` as one node, so that a long prompt is wide rather than deep."""
        operator, rights, left = type(node.operator), [node.right], node.left
        while type(left) is type(node) and type(left.operator) is operator and not left.lpar:
            rights.append(left.right)
            left = left.left
        return span(kind, operator.__name__, *(self.expression(part) for part in (left, *reversed(rights))))

    def on_BinaryOperation(self, node: cst.BinaryOperation) -> Raw:
        return self._chain("binary", node)

    def on_BooleanOperation(self, node: cst.BooleanOperation) -> Raw:
        return self._chain("bool", node)

    def on_Comparison(self, node: cst.Comparison) -> Raw:
        operators = " ".join(type(target.operator).__name__ for target in node.comparisons)
        operands = (node.left, *(target.comparator for target in node.comparisons))
        return span("compare", operators, *(self.expression(operand) for operand in operands))

    def on_UnaryOperation(self, node: cst.UnaryOperation) -> Raw:
        token = {"Not": "not", "Minus": "-", "Plus": "+", "BitInvert": "~"}[type(node.operator).__name__]
        return self.prefixed("unary", token, node.expression)

    def on_IfExp(self, node: cst.IfExp) -> Raw:
        return span("choose", "", *(self.expression(part) for part in (node.body, node.test, node.orelse)))

    def on_NamedExpr(self, node: cst.NamedExpr) -> Raw:
        return span("walrus", "", self.expression(node.target), self.expression(node.value))

    def on_Await(self, node: cst.Await) -> Raw:
        return self.prefixed("await", "await", node.expression)

    def on_Yield(self, node: cst.Yield) -> Raw:
        if isinstance(node.value, cst.From):
            return self.prefixed("yield_from", "yield", node.value.item)
        return self.prefixed("yield", "yield", node.value)

    def on_Lambda(self, node: cst.Lambda) -> Raw:
        start = self.take("lambda")
        return self.node("lambda", "", start, self.parameters(node.params), self.expression(node.body))

    def parameters(self, node: cst.Parameters) -> Raw:
        start = self.cursor.at
        groups: list[tuple[str, Any]] = [
            ("param", [*node.posonly_params, *node.params]),
            ("star_param", [node.star_arg]),
            ("keyword_param", node.kwonly_params),
            ("stars_param", [node.star_kwarg]),
        ]
        kids = [self._parameter(kind, one) for kind, group in groups for one in group if isinstance(one, cst.Param)]
        return self.node("params", "", start, *kids)

    def _parameter(self, kind: str, node: cst.Param) -> Raw:
        start = self.take(node.name.value)
        annotation = self.expression(node.annotation and node.annotation.annotation)
        return self.node(kind, node.name.value, start, annotation, self.expression(node.default))


def _unescape(text: str, raw: bool) -> str:
    """The value of the literal part of an f-string."""
    text = text.replace("{{", "{").replace("}}", "}").replace("\r\n", "\n")
    if raw or "\\" not in text:
        return text
    return text.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
