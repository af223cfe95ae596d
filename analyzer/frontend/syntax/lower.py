"""The libcst pass: one walk that lowers a module, or a definition or block of it, to `ir` nodes."""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any

import libcst as cst

from prefixlint.analyzer.frontend.source.limits import check_shape
from prefixlint.analyzer.frontend.source.text import Source, Unreadable, UnreadablePart
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.lower_expressions import ExpressionLowerer
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.frontend.syntax.skeleton import Hole

OPENING = "if 1:\n"
"""Put before an indented block, so that it parses as a module."""
JUMPS = {"pass": ir.Pass, "break": ir.Break, "continue": ir.Continue}


def lower(source: Source, holes: Sequence[Hole] = ()) -> ir.Module:
    """Lowers a file to an `ir.Module`. The code in `holes` is parsed on first use."""
    end = len(source.text)
    return ir.Module(source, "", 0, end, _lower_range(source, 0, end, holes, ""))


def _lower_range(source: Source, start: int, end: int, holes: Sequence[Hole], opening: str) -> list[Node]:
    """Lowers a range, giving libcst a stub name for each hole. Offsets come from the real text, so they stay right."""
    code = source.code
    stub = next(name for name in map("hole{}".format, count()) if code.find(name, start, end) < 0)
    edges = [start, *(edge for hole in holes for edge in (hole.start, hole.end)), end]
    text = opening + stub.join(code[first:last] for first, last in zip(edges[::2], edges[1::2], strict=True))
    check_shape(text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Invalid escapes in the user's strings are not ours to report.
            body: Any = cst.parse_module(text + "\n" * (end < len(code))).body
            return Lowerer(source, start, stub, holes).statements(body[0].body.body if opening else body)
    except cst.ParserSyntaxError as error:
        if holes:
            return _lower_range(source, start, end, (), opening)  # Without stubs, the line number is right.
        line = error.raw_line + code.count("\n", 0, start) - bool(opening)
        raise Unreadable(f"syntax error near line {line}: {error.message.splitlines()[0][:120]}") from error
    except (SyntaxError, ValueError, RecursionError, cst.CSTValidationError) as error:
        raise Unreadable(f"cannot be parsed: {error}") from error


def _fill(source: Source, hole: Hole) -> list[Node]:
    opening = OPENING if hole.kind is ir.Block else ""
    try:
        statements = _lower_range(source, source.line_start(hole.start), hole.end, hole.inner, opening)
    except Unreadable as error:
        raise UnreadablePart(source.path, str(error)) from error
    return statements if opening else statements[0].kids


class Lowerer(ExpressionLowerer):
    def __init__(self, source: Source, start: int, stub: str, holes: Sequence[Hole]) -> None:
        super().__init__(source, start)
        self.stub, self.holes = stub, iter(holes)

    def statements(self, body: Any) -> list[Node]:
        lines = (line.body if isinstance(line, cst.SimpleStatementLine) else [line] for line in body)
        return [self.statement(statement) for line in lines for statement in line]

    def statement(self, node: cst.CSTNode) -> Node:
        lowered: Node = getattr(self, "on_" + type(node).__name__, self.on_other)(node)
        return lowered

    def on_other(self, node: cst.CSTNode) -> Node:
        return self.span(ir.Expr, "", self.opaque(node))

    def block(self, suite: cst.BaseSuite | None) -> Node:
        if suite is None:
            return self.node(ir.Block, "", self.cursor.at)
        statements = self.statements(suite.body)
        return statements[0] if isinstance(statements[0], ir.Block) else self.span(ir.Block, "", *statements)

    def _clause(self, clause: cst.Else | cst.Finally | None) -> Node:
        return self.block(clause.body if clause else None)

    def _opening(self, keyword: str, node: Any) -> int:
        start = self.take("async") if node.asynchronous else None
        at = self.take(keyword)
        return at if start is None else start

    def on_Expr(self, node: cst.Expr) -> Node:
        if isinstance(node.value, cst.Name) and node.value.value == self.stub:
            hole = next(self.holes)
            self.cursor.at = hole.end
            unparsed = hole.kind(self.source, hole.name, hole.start, hole.end, None)
            unparsed.parse = partial(_fill, self.source, hole)
            return unparsed
        return self.span(ir.Expr, "", self.expression(node.value))

    def on_Assign(self, node: cst.Assign) -> Node:
        parts = (*(target.target for target in node.targets), node.value)
        return self.span(ir.Assign, "", *(self.expression(part) for part in parts))

    def on_AnnAssign(self, node: cst.AnnAssign) -> Node:
        parts = (node.target, node.annotation.annotation, node.value)
        return self.span(ir.AnnAssign, "", *(self.expression(part) for part in parts))

    def on_AugAssign(self, node: cst.AugAssign) -> Node:
        operator = type(node.operator).__name__.removesuffix("Assign")
        return self.span(ir.AugAssign, operator, self.expression(node.target), self.expression(node.value))

    def on_Return(self, node: cst.Return) -> Node:
        return self.prefixed(ir.Return, "return", node.value)

    def on_Raise(self, node: cst.Raise) -> Node:
        start = self.take("raise")
        return self.node(
            ir.Raise, "", start, self.expression(node.exc), self.expression(node.cause and node.cause.item)
        )

    def on_Assert(self, node: cst.Assert) -> Node:
        start = self.take("assert")
        return self.node(ir.Pass, "", start, self.expression(node.test), self.expression(node.msg))

    def on_Del(self, node: cst.Del) -> Node:
        return self.prefixed(ir.Delete, "del", node.target)

    def on_Pass(self, node: cst.Pass | cst.Break | cst.Continue) -> Node:
        keyword = type(node).__name__.lower()
        return self.leaf(JUMPS[keyword], keyword)

    on_Break = on_Continue = on_Pass

    def on_Global(self, node: cst.Global | cst.Nonlocal) -> Node:
        keyword = type(node).__name__.lower()
        start = self.take(keyword)
        kind = ir.Global if keyword == "global" else ir.Nonlocal
        return self.node(kind, "", start, *(self.expression(item.name) for item in node.names))

    on_Nonlocal = on_Global

    def _dotted(self, node: cst.BaseExpression | None) -> str:
        if isinstance(node, cst.Attribute):
            return self._dotted(node.value) + "." + self._dotted(node.attr)
        return self.expression(node).text

    def _alias(self, node: cst.ImportAlias) -> Node:
        first = node.name
        while isinstance(first, cst.Attribute):
            first = first.value  # type: ignore[assignment]
        start = self.cursor.at = self.take(str(first.value))
        name = self._dotted(node.name)
        return self.node(ir.Alias, name, start, self.expression(node.asname and node.asname.name))

    def on_Import(self, node: cst.Import) -> Node:
        start = self.take("import")
        return self.node(ir.Import, "", start, *(self._alias(alias) for alias in node.names))

    def on_ImportFrom(self, node: cst.ImportFrom) -> Node:
        start = self.take("from")
        module = "." * len(node.relative) + self._dotted(node.module)
        if isinstance(node.names, cst.ImportStar):
            return self.node(ir.ImportFrom, module, start, self.node(ir.Alias, "*", self.take("*"), self.empty()))
        aliases = [self._alias(alias) for alias in node.names]
        if node.rpar:
            self.take(")")
        return self.node(ir.ImportFrom, module, start, *aliases)

    def on_If(self, node: cst.If) -> Node:
        start = self.take("if")
        kids = []
        rest: cst.If | cst.Else | None = node
        while isinstance(rest, cst.If):
            kids += [self.expression(rest.test), self.block(rest.body)]
            rest = rest.orelse
        return self.node(ir.If, "", start, *kids, *([self.block(rest.body)] if rest else []))

    def on_For(self, node: cst.For) -> Node:
        start = self._opening("for", node)
        header = self.expression(node.target), self.expression(node.iter)
        return self.node(ir.For, "", start, *header, self.block(node.body), self._clause(node.orelse))

    def on_While(self, node: cst.While) -> Node:
        start = self.take("while")
        test = self.expression(node.test)
        return self.node(ir.While, "", start, test, self.block(node.body), self._clause(node.orelse))

    def on_Try(self, node: cst.Try | cst.TryStar) -> Node:
        start = self.take("try")
        kids = [self.block(node.body), *(self._handler(handler) for handler in node.handlers)]
        return self.node(ir.Try, "", start, *kids, self._clause(node.orelse), self._clause(node.finalbody))

    on_TryStar = on_Try

    def _handler(self, node: cst.ExceptHandler | cst.ExceptStarHandler) -> Node:
        start = self.take("except")
        caught = self.expression(node.type)
        name = self.expression(node.name and node.name.name).text
        return self.node(ir.Handler, name, start, caught, self.block(node.body))

    def on_With(self, node: cst.With) -> Node:
        start = self._opening("with", node)
        if isinstance(node.lpar, cst.LeftParen):
            self.take("(")
        items = [
            self.span(ir.WithItem, "", self.expression(item.item), self.expression(item.asname and item.asname.name))
            for item in node.items
        ]
        return self.node(ir.With, "", start, *items, self.block(node.body))

    def on_Match(self, node: cst.Match) -> Node:
        start = self.take("match")
        subject = self.expression(node.subject)
        return self.node(ir.Match, "", start, subject, *(self._case(case) for case in node.cases))

    def _case(self, node: cst.MatchCase) -> Node:
        start = self.take("case")
        header = self.opaque(node.pattern), self.expression(node.guard)
        return self.node(ir.Case, type(node.pattern).__name__, start, *header, self.block(node.body))

    def _decorators(self, node: cst.FunctionDef | cst.ClassDef) -> Node:
        if not node.decorators:
            return self.node(ir.Decorators, "", self.cursor.at)
        start = self.take("@")
        return self.node(ir.Decorators, "", start, *(self.expression(item.decorator) for item in node.decorators))

    def on_FunctionDef(self, node: cst.FunctionDef) -> Node:
        decorators = self._decorators(node)
        start = self._opening("def", node)
        self.take(node.name.value)
        self.expression(node.type_parameters)
        parameters = self.parameters(node.params)
        self.take(")")
        returns = self.span(ir.Returns, "", self.expression(node.returns and node.returns.annotation))
        start = _open(decorators, start)
        return self.node(ir.FunctionDef, node.name.value, start, decorators, parameters, returns, self.block(node.body))

    def on_ClassDef(self, node: cst.ClassDef) -> Node:
        decorators = self._decorators(node)
        start = self.take("class")
        self.take(node.name.value)
        self.expression(node.type_parameters)
        bases = self.node(
            ir.Bases, "", self.cursor.at, *(self.argument(base) for base in (*node.bases, *node.keywords))
        )
        start = _open(decorators, start)
        return self.node(ir.ClassDef, node.name.value, start, decorators, bases, self.block(node.body))


def _open(decorators: Node, keyword: int) -> int:
    """Where a definition starts. An empty list of decorators is put there, so that it lies inside the definition."""
    if not decorators.kids:
        decorators.start = decorators.end = keyword
    return decorators.start
