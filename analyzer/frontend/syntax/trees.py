"""Makes nodes of what the parser gives. The children of a long node are made, and a hole is parsed, on first use."""

import json
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from prefixlint.analyzer.frontend.source.text import Source, Unreadable
from prefixlint.analyzer.frontend.syntax.kinds import CLASSES
from prefixlint.analyzer.frontend.syntax.node import UNREAD, Hole, Node, Raw

Parse = Callable[[str, list[Hole] | None], bytes]
OPENING = "if 1:\n"
"""Makes a module of an indented block."""
LONG = 120


class BadHole(Exception):
    """libcst refuses a piece of the file at this path, though Python's own parser took it."""


class Tree(Node):
    """A module."""

    def __init__(self, source: Source, parse: Parse) -> None:
        facts = json.loads(parse(source.code, None))
        if isinstance(facts, str):
            raise Unreadable(facts)
        super().__init__(facts[0], source)
        self.parse = parse
        self.pieces = [(one[2], one[3]) for hole in facts[1] for one in (hole[4] if hole[0] == "class" else [hole])]
        """The spans of the functions and bodies that are parsed singly."""
        self.kids = self._build(facts[0], 0, self)

    def _build(self, raw: Raw, shift: int, parent: Node) -> list[Node]:
        kids = []
        for kid in raw[4:]:
            if kid[0] == UNREAD:
                node = _waiting(kid[1])(kid[1:], self.source, parent, shift)
                node.make_kids = partial(self._fill, kid[5])
            elif kid[3] - kid[2] > LONG or parent is self:
                node = _waiting(kid[0])(kid, self.source, parent, shift)
                node.make_kids = partial(self._build, kid, shift)
            else:
                node = CLASSES.get(kid[0], Node)(kid, self.source, parent, shift)
                node.kids = self._build(kid, shift, node) if len(kid) > 4 else []
            kids.append(node)
        return kids

    def _fill(self, holes: list[Hole], node: Node) -> list[Node]:
        code, is_block = self.source.code, node.kind == "block"
        start = code.rfind("\n", 0, node.start) + 1
        opening = OPENING if is_block else ""
        shift = start - len(opening)
        inner: list[Hole] = [[*hole[:2], hole[2] - shift, hole[3] - shift, []] for hole in holes]
        facts = json.loads(self.parse(opening + code[start : node.end] + "\n", inner))
        if isinstance(facts, str):
            raise BadHole(self.source.path)
        statement = facts[0][4]
        return self._build(statement[5] if is_block else statement, shift, node)


@cache
def _waiting(kind: str) -> type[Node]:
    """The class of a node that has no children yet. Once it has, it leaves that class, whose hook slows every field."""
    cls = CLASSES.get(kind, Node)

    def missing(node: Node, name: str) -> Any:
        if name != "kids":
            raise AttributeError(name)
        node.kids, node.__class__ = node.make_kids(node), cls
        del node.make_kids
        return node.kids

    return type(cls.__name__, (cls,), {"__slots__": (), "__getattr__": missing})
