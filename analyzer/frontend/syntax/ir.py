"""The intermediate representation: a class for each kind of syntax, which names its children.

Baselines hash each node's `kind` and `text` and the order of its children, so none of the three may change.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from prefixlint.analyzer.frontend.syntax.node import Node


def _child(at: int | slice) -> Any:
    return cached_property(lambda node: node.kids[at])


class Lazy(Node):
    """A long definition or block is parsed when its children are first read."""

    parse: Callable[[], list[Node]]

    @cached_property
    def kids(self) -> list[Node]:  # type: ignore[override]
        return self.adopt(self.parse())


class Empty(Node):
    """An optional part that is left out, such as a slice's bound."""

    kind = "empty"


class Opaque(Node):
    """Syntax with no bearing on a request, such as `...` or type parameters."""

    kind = "opaque"


class Comment(Node):
    """A suppression comment, for a finding to point at. It is never part of a tree."""

    kind = "comment"


class Name(Node):
    """An identifier, or `None`, `True` or `False`."""

    kind = "name"


class Number(Node):
    kind = "number"


class Str(Node):
    """`text` is the value."""

    kind = "str"


class FString(Node):
    kind = "fstring"


class List(Node):
    kind = "list"


class Tuple(Node):
    kind = "tuple"


class Set(Node):
    kind = "set"


class Dict(Node):
    """Its children are `Pair`s and `DoubleStar`s."""

    kind = "dict"


class Pair(Node):
    kind = "pair"
    key: Node = _child(0)
    value: Node = _child(1)


class Access(Node):
    """An attribute or a subscript."""

    owner: Node = _child(0)


class Attribute(Access):
    """`text` is the name after the dot."""

    kind = "attr"


class Subscript(Access):
    kind = "index"
    key: Node = _child(1)


class Slice(Node):
    kind = "slice"
    lower: Node = _child(0)
    upper: Node = _child(1)
    step: Node = _child(2)


class Call(Node):
    kind = "call"
    callee: Node = _child(0)
    arguments: list[Node] = _child(slice(1, None))

    @property
    def receiver(self) -> Node | None:
        """The object whose method is called, or None if this is not a method call."""
        return self.callee.owner if isinstance(self.callee, Attribute) else None

    def keyword(self, name: str) -> Node | None:
        return next((kid.value for kid in self.kids if isinstance(kid, Keyword) and kid.text == name), None)


class Prefixed(Node):
    """A keyword or an operator, which is the `text`, before one expression."""

    value: Node = _child(0)


class Keyword(Prefixed):
    """`name=value` in a call."""

    kind = "keyword"


class Star(Prefixed):
    kind = "star"


class DoubleStar(Prefixed):
    kind = "stars"


class FormattedValue(Prefixed):
    """`{value}` in an f-string."""

    kind = "hole"


class Await(Prefixed):
    kind = "await"


class Yield(Prefixed):
    kind = "yield"


class YieldFrom(Prefixed):
    kind = "yield_from"


class UnaryOp(Prefixed):
    kind = "unary"


class Expr(Prefixed):
    """An expression as a statement."""

    kind = "expr"


class Return(Prefixed):
    kind = "return"


class Delete(Prefixed):
    kind = "delete"


class Raise(Prefixed):
    kind = "raise"


class Operation(Node):
    """Two or more operands. `text` is libcst's name for the operator, or for each comparison."""

    left: Node = _child(0)
    right: Node = _child(-1)


class BinOp(Operation):
    kind = "binary"


class BoolOp(Operation):
    kind = "bool"


class Compare(Operation):
    kind = "compare"


class IfExp(Node):
    kind = "choose"
    body: Node = _child(0)
    test: Node = _child(1)
    otherwise: Node = _child(2)


class Clause(Node):
    """One `for` of a comprehension, with its `if`s."""

    kind = "clause"
    target: Node = _child(0)
    iterable: Node = _child(1)
    tests: list[Node] = _child(slice(2, None))


class Comprehension(Node):
    """`text` is `list`, `set` or `dict`. A generator expression counts as a list."""

    kind = "comprehension"
    element: Node = _child(0)
    clauses: list[Clause] = _child(slice(1, None))


class Assignment(Node):
    target: Node = _child(0)
    value: Node = _child(-1)


class Assign(Assignment):
    kind = "assign"
    targets: list[Node] = _child(slice(-1))


class AugAssign(Assignment):
    kind = "augment"


class NamedExpr(Assignment):
    kind = "walrus"


class AnnAssign(Assignment):
    kind = "declare"
    annotation: Node = _child(1)


class Pass(Node):
    """A `pass` or an `assert` statement."""

    kind = "pass"


class Break(Node):
    kind = "break"


class Continue(Node):
    kind = "continue"


class Global(Node):
    kind = "global"


class Nonlocal(Node):
    kind = "nonlocal"


class Alias(Node):
    """One imported name, which is the `text`."""

    kind = "alias"
    bound: Node = _child(0)
    """The name after `as`."""


class Import(Node):
    kind = "import"
    aliases: list[Alias] = _child(slice(None))


class ImportFrom(Node):
    """`text` is the module, with its leading dots."""

    kind = "from"
    aliases: list[Alias] = _child(slice(None))


class Block(Lazy):
    kind = "block"
    holds_statements = True


class Branch(Node):
    test: Node = _child(0)
    body: Block = _child(1)


class If(Branch):
    """Its children are a test and a block for the `if` and for each `elif`, and then the block of the `else`."""

    kind = "if"


class While(Branch):
    kind = "while"


class For(Node):
    kind = "for"
    target: Node = _child(0)
    iterable: Node = _child(1)
    body: Block = _child(2)
    otherwise: Block = _child(3)


class Handler(Node):
    """An `except` clause. `text` is the name after `as`."""

    kind = "handler"
    caught: Node = _child(0)
    body: Block = _child(1)


class Try(Node):
    kind = "try"
    body: Block = _child(0)
    handlers: list[Handler] = _child(slice(1, -2))
    otherwise: Block = _child(-2)
    final: Block = _child(-1)


class WithItem(Node):
    kind = "item"
    value: Node = _child(0)
    target: Node = _child(1)


class With(Node):
    kind = "with"
    items: list[WithItem] = _child(slice(-1))
    body: Block = _child(-1)


class Pattern(Node):
    """A `match` pattern. `text` is libcst's name for its type, such as `MatchMapping`."""

    kind = "pattern"


class Case(Node):
    kind = "case"
    pattern: Node = _child(0)
    guard: Node = _child(1)
    body: Block = _child(2)


class Match(Node):
    kind = "match"
    subject: Node = _child(0)
    cases: list[Case] = _child(slice(1, None))


class Parameter(Node):
    """`text` is the name."""

    annotation: Node = _child(0)
    default: Node = _child(1)


class PositionalParameter(Parameter):
    kind = "param"


class KeywordOnlyParameter(Parameter):
    kind = "keyword_param"


class StarParameter(Parameter):
    kind = "star_param"


class DoubleStarParameter(Parameter):
    kind = "stars_param"


class Parameters(Node):
    kind = "params"
    declared: list[Parameter] = _child(slice(None))


class Decorators(Node):
    kind = "decorators"


class Returns(Node):
    """Holds the annotation after `->`."""

    kind = "returns"


class Bases(Node):
    kind = "bases"


class Function(Node):
    """A `def` or a `lambda`."""

    is_scope = runs_code = True
    params: Parameters
    body: Node


class Lambda(Function):
    kind = "lambda"
    params: Parameters = _child(0)
    body: Node = _child(1)


class FunctionDef(Lazy, Function):
    """`text` is the name."""

    kind = "def"
    decorators: Decorators = _child(0)
    params: Parameters = _child(1)
    returns: Returns = _child(2)
    body: Block = _child(3)


class ClassDef(Lazy):
    """`text` is the name."""

    kind = "class"
    is_scope = True
    decorators: Decorators = _child(0)
    bases: Bases = _child(1)
    body: Block = _child(2)


class Module(Node):
    kind = "module"
    runs_code = holds_statements = True


def top_level(node: Node) -> Node:
    """The outermost function or method around a node, or else its module."""
    function, outer = None, node
    while outer.parent:
        function, outer = outer if isinstance(outer, FunctionDef) else function, outer.parent
    return function or outer


def defined_name(statement: Node) -> str:
    """The name of a definition, or of an assignment's first target."""
    return statement.target.text if isinstance(statement, Assignment) else statement.text


def qualified_name(node: Node) -> str:
    scopes = [outer.text for outer in (node, *node.ancestors()) if isinstance(outer, (FunctionDef, ClassDef))]
    return ".".join(reversed(scopes)) or "the module"
