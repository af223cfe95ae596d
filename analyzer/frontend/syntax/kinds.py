"""A class for each kind of node, which names its fields. A kind that is not here is a leaf or a plain sequence."""

from collections.abc import Callable
from typing import Any

from prefixlint.analyzer.frontend.syntax.node import Node

CLASSES: dict[str, type[Node]] = {}


def _of(*kinds: str) -> Callable[[type[Node]], type[Node]]:
    def register(cls: type[Node]) -> type[Node]:
        CLASSES.update(dict.fromkeys(kinds, cls))
        return cls

    return register


def _field(at: int | slice) -> Any:
    return property(lambda node: node.kids[at])


@_of("attr")
class Attribute(Node):
    __slots__ = ()
    owner = _field(0)


@_of("index")
class Subscript(Node):
    __slots__ = ()
    owner, key = _field(0), _field(1)


@_of("slice")
class Slice(Node):
    __slots__ = ()
    lower, upper, step = _field(0), _field(1), _field(2)


@_of("call")
class Call(Node):
    __slots__ = ()
    callee, arguments = _field(0), _field(slice(1, None))


@_of("keyword", "star", "stars", "hole", "await", "yield", "yield_from", "unary", "expr", "return", "delete", "raise")
class Prefixed(Node):
    __slots__ = ()
    value = _field(0)


@_of("pair")
class Pair(Node):
    __slots__ = ()
    key, value = _field(0), _field(1)


@_of("binary", "bool", "compare")
class Operation(Node):
    __slots__ = ()
    left, right = _field(0), _field(-1)


@_of("choose")
class Conditional(Node):
    __slots__ = ()
    body, test, otherwise = _field(0), _field(1), _field(2)


@_of("lambda")
class Lambda(Node):
    __slots__ = ()
    params, body = _field(0), _field(1)


@_of("assign", "augment", "walrus")
class Assignment(Node):
    __slots__ = ()
    target, targets, value = _field(0), _field(slice(-1)), _field(-1)


@_of("declare")
class Declaration(Node):
    __slots__ = ()
    target, annotation, value = _field(0), _field(1), _field(2)


@_of("comprehension")
class Comprehension(Node):
    __slots__ = ()
    element, clauses = _field(0), _field(slice(1, None))


@_of("clause")
class Clause(Node):
    __slots__ = ()
    target, iterable, tests = _field(0), _field(1), _field(slice(2, None))


@_of("param", "star_param", "keyword_param", "stars_param")
class Parameter(Node):
    __slots__ = ()
    annotation, default = _field(0), _field(1)


@_of("if", "while")
class Branch(Node):
    __slots__ = ()
    test, body = _field(0), _field(1)


@_of("for")
class For(Node):
    __slots__ = ()
    target, iterable, body, otherwise = _field(0), _field(1), _field(2), _field(3)


@_of("handler")
class Handler(Node):
    __slots__ = ()
    caught, body = _field(0), _field(1)


@_of("with")
class With(Node):
    __slots__ = ()
    items, body = _field(slice(-1)), _field(-1)


@_of("item")
class WithItem(Node):
    __slots__ = ()
    value, target = _field(0), _field(1)


@_of("match")
class Match(Node):
    __slots__ = ()
    subject, cases = _field(0), _field(slice(1, None))


@_of("case")
class Case(Node):
    __slots__ = ()
    pattern, guard, body = _field(0), _field(1), _field(2)


@_of("def")
class FunctionDef(Node):
    __slots__ = ()
    decorators, params, returns, body = _field(0), _field(1), _field(2), _field(3)


@_of("class")
class ClassDef(Node):
    __slots__ = ()
    decorators, bases, body = _field(0), _field(1), _field(2)


@_of("alias")
class Alias(Node):
    __slots__ = ()
    bound = _field(0)
