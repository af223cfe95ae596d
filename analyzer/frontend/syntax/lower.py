"""The libcst pass: one walk that lowers a module to plain data.

assign: targets, value         declare: target, annotation, value     augment: text; target, value
if: test, block, ... [block]   for: target, iterable, block, block    while: test, block, block
try: block, handlers, else, finally                                   handler: text; type, block
with: items, block             item: value, target                    match: subject, cases
def: text; decorators, params, returns, block                         class: text; decorators, bases, block
import: aliases                from: text; aliases                    alias: text; bound name
expr, return, raise, delete, global, nonlocal, break, continue, pass
"""

from collections.abc import Sequence
from itertools import count
from typing import Any

import libcst as cst

from prefixlint.analyzer.frontend.syntax.lower_expressions import ExpressionLowerer, span
from prefixlint.analyzer.frontend.syntax.node import UNREAD, Hole, Raw


def lower(text: str, holes: Sequence[Hole] = ()) -> Raw:
    """libcst gets a name in place of each hole. The cursor moves through the whole text, so offsets stay true."""
    stub = next(name for name in map("hole{}".format, count()) if name not in text)
    edges = [0, *(edge for hole in holes for edge in hole[2:4]), len(text)]
    module = cst.parse_module(stub.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)))
    return ["module", "", 0, len(text), *Lowerer(text, stub, holes).statements(module.body)]


class Lowerer(ExpressionLowerer):
    def __init__(self, text: str, stub: str, holes: Sequence[Hole]) -> None:
        super().__init__(text)
        self.stub, self.holes = stub, iter(holes)

    def statements(self, body: Any) -> list[Raw]:
        lines = (line.body if isinstance(line, cst.SimpleStatementLine) else [line] for line in body)
        return [self.statement(one) for line in lines for one in line]

    def statement(self, node: cst.CSTNode) -> Raw:
        raw: Raw = getattr(self, "on_" + type(node).__name__, self.on_other)(node)
        return raw

    def on_other(self, node: cst.CSTNode) -> Raw:
        return span("expr", "", self.opaque(node))

    def block(self, suite: cst.BaseSuite | None) -> Raw:
        if suite is None:
            return self.node("block", "", self.cursor.at)
        statements = self.statements(suite.body)
        return statements[0] if statements[0][0] == UNREAD else span("block", "", *statements)

    def _clause(self, clause: cst.Else | cst.Finally | None) -> Raw:
        return self.block(clause.body if clause else None)

    def _opening(self, keyword: str, node: Any) -> int:
        start = self.take("async") if node.asynchronous else None
        at = self.take(keyword)
        return at if start is None else start

    def on_Expr(self, node: cst.Expr) -> Raw:
        if isinstance(node.value, cst.Name) and node.value.value == self.stub:
            hole = next(self.holes)
            self.cursor.at = hole[3]
            return [UNREAD, *hole]
        return span("expr", "", self.expression(node.value))

    def on_Assign(self, node: cst.Assign) -> Raw:
        parts = (*(target.target for target in node.targets), node.value)
        return span("assign", "", *(self.expression(part) for part in parts))

    def on_AnnAssign(self, node: cst.AnnAssign) -> Raw:
        parts = (node.target, node.annotation.annotation, node.value)
        return span("declare", "", *(self.expression(part) for part in parts))

    def on_AugAssign(self, node: cst.AugAssign) -> Raw:
        operator = type(node.operator).__name__.removesuffix("Assign")
        return span("augment", operator, self.expression(node.target), self.expression(node.value))

    def on_Return(self, node: cst.Return) -> Raw:
        return self.prefixed("return", "return", node.value)

    def on_Raise(self, node: cst.Raise) -> Raw:
        start = self.take("raise")
        return self.node("raise", "", start, self.expression(node.exc), self.expression(node.cause and node.cause.item))

    def on_Assert(self, node: cst.Assert) -> Raw:
        start = self.take("assert")
        return self.node("pass", "", start, self.expression(node.test), self.expression(node.msg))

    def on_Del(self, node: cst.Del) -> Raw:
        return self.prefixed("delete", "del", node.target)

    def on_Pass(self, node: cst.Pass | cst.Break | cst.Continue) -> Raw:
        keyword = type(node).__name__.lower()
        return self.leaf(keyword, keyword)

    on_Break = on_Continue = on_Pass

    def on_Global(self, node: cst.Global | cst.Nonlocal) -> Raw:
        keyword = type(node).__name__.lower()
        start = self.take(keyword)
        return self.node(keyword, "", start, *(self.expression(item.name) for item in node.names))

    on_Nonlocal = on_Global

    def _dotted(self, node: cst.BaseExpression | None) -> str:
        if isinstance(node, cst.Attribute):
            return self._dotted(node.value) + "." + self._dotted(node.attr)
        return str(self.expression(node)[1])

    def _alias(self, node: cst.ImportAlias) -> Raw:
        first = node.name
        while isinstance(first, cst.Attribute):
            first = first.value  # type: ignore[assignment]
        start = self.cursor.at = self.take(str(first.value))
        name = self._dotted(node.name)
        return self.node("alias", name, start, self.expression(node.asname and node.asname.name))

    def on_Import(self, node: cst.Import) -> Raw:
        start = self.take("import")
        return self.node("import", "", start, *(self._alias(alias) for alias in node.names))

    def on_ImportFrom(self, node: cst.ImportFrom) -> Raw:
        start = self.take("from")
        module = "." * len(node.relative) + self._dotted(node.module)
        if isinstance(node.names, cst.ImportStar):
            return self.node("from", module, start, self.node("alias", "*", self.take("*"), self.empty()))
        aliases = [self._alias(alias) for alias in node.names]
        if node.rpar:
            self.take(")")
        return self.node("from", module, start, *aliases)

    def on_If(self, node: cst.If) -> Raw:
        start = self.take("if")
        kids = []
        rest: cst.If | cst.Else | None = node
        while isinstance(rest, cst.If):
            kids += [self.expression(rest.test), self.block(rest.body)]
            rest = rest.orelse
        return self.node("if", "", start, *kids, *([self.block(rest.body)] if rest else []))

    def on_For(self, node: cst.For) -> Raw:
        start = self._opening("for", node)
        header = self.expression(node.target), self.expression(node.iter)
        return self.node("for", "", start, *header, self.block(node.body), self._clause(node.orelse))

    def on_While(self, node: cst.While) -> Raw:
        start = self.take("while")
        test = self.expression(node.test)
        return self.node("while", "", start, test, self.block(node.body), self._clause(node.orelse))

    def on_Try(self, node: cst.Try | cst.TryStar) -> Raw:
        start = self.take("try")
        kids = [self.block(node.body), *(self._handler(handler) for handler in node.handlers)]
        return self.node("try", "", start, *kids, self._clause(node.orelse), self._clause(node.finalbody))

    on_TryStar = on_Try

    def _handler(self, node: cst.ExceptHandler | cst.ExceptStarHandler) -> Raw:
        start = self.take("except")
        caught = self.expression(node.type)
        name = self.expression(node.name and node.name.name)[1]
        return self.node("handler", name, start, caught, self.block(node.body))

    def on_With(self, node: cst.With) -> Raw:
        start = self._opening("with", node)
        if isinstance(node.lpar, cst.LeftParen):
            self.take("(")
        items = [
            span("item", "", self.expression(item.item), self.expression(item.asname and item.asname.name))
            for item in node.items
        ]
        return self.node("with", "", start, *items, self.block(node.body))

    def on_Match(self, node: cst.Match) -> Raw:
        start = self.take("match")
        subject = self.expression(node.subject)
        return self.node("match", "", start, subject, *(self._case(case) for case in node.cases))

    def _case(self, node: cst.MatchCase) -> Raw:
        start = self.take("case")
        header = self.opaque(node.pattern), self.expression(node.guard)
        return self.node("case", type(node.pattern).__name__, start, *header, self.block(node.body))

    def _decorators(self, node: cst.FunctionDef | cst.ClassDef) -> Raw:
        if not node.decorators:
            return self.node("decorators", "", self.cursor.at)
        start = self.take("@")
        return self.node("decorators", "", start, *(self.expression(one.decorator) for one in node.decorators))

    def on_FunctionDef(self, node: cst.FunctionDef) -> Raw:
        decorators = self._decorators(node)
        start = self._opening("def", node)
        self.take(node.name.value)
        self.expression(node.type_parameters)
        parameters = self.parameters(node.params)
        self.take(")")
        returns = span("returns", "", self.expression(node.returns and node.returns.annotation))
        start = _open(decorators, start)
        return self.node("def", node.name.value, start, decorators, parameters, returns, self.block(node.body))

    def on_ClassDef(self, node: cst.ClassDef) -> Raw:
        decorators = self._decorators(node)
        start = self.take("class")
        self.take(node.name.value)
        self.expression(node.type_parameters)
        bases = self.node("bases", "", self.cursor.at, *(self.argument(one) for one in (*node.bases, *node.keywords)))
        start = _open(decorators, start)
        return self.node("class", node.name.value, start, decorators, bases, self.block(node.body))


def _open(decorators: Raw, keyword: int) -> int:
    """Where a definition starts. An empty list of decorators is put there, so that it lies inside the definition."""
    if not decorators[4:]:
        decorators[2:4] = keyword, keyword
    start: int = decorators[2]
    return start
