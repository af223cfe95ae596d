"""Makes nodes of what the parser gives. A hole is parsed when its children are first asked for."""

import json
from collections.abc import Callable

from prefixlint.analyzer.source.text import Source, Unreadable
from prefixlint.analyzer.syntax.kinds import CLASSES, ClassDef, FunctionDef
from prefixlint.analyzer.syntax.node import UNREAD, Hole, Node, Raw

Parse = Callable[[str, list[Hole] | None], bytes]
OPENING = "if 1:\n"
"""Makes a module of an indented block."""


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
        self.kids = self.build(facts[0], self, 0)

    def build(self, raw: Raw, parent: Node, shift: int) -> list[Node]:
        kids: list[Node] = []
        for kid in raw[4:]:
            if kid[0] == UNREAD:
                kids.append(HOLES[kid[1]](kid[1:], self, parent, shift))
            else:
                kids.append(node := CLASSES.get(kid[0], Node)(kid, self.source, parent, shift))
                if len(kid) > 4:
                    node.kids = self.build(kid, node, shift)
        return kids


class Unread(Node):
    def __init__(self, hole: Hole, tree: Tree, parent: Node, shift: int) -> None:
        super().__init__(hole, tree.source, parent, shift)
        self._tree, self._inner = tree, hole[4]
        del self.kids

    def __getattr__(self, name: str) -> list[Node]:
        if name != "kids":
            raise AttributeError(name)
        code, is_block = self.source.code, self.kind == "block"
        start = code.rfind("\n", 0, self.start) + 1
        opening = OPENING if is_block else ""
        shift = start - len(opening)
        inner: list[Hole] = [[*hole[:2], hole[2] - shift, hole[3] - shift, []] for hole in self._inner]
        facts = json.loads(self._tree.parse(opening + code[start : self.end] + "\n", inner))
        if isinstance(facts, str):
            raise BadHole(self.source.path)
        statement = facts[0][4]
        self.kids = self._tree.build(statement[5] if is_block else statement, self, shift)
        return self.kids


class UnreadFunction(Unread, FunctionDef):
    pass


class UnreadClass(Unread, ClassDef):
    pass


HOLES: dict[str, type[Unread]] = {"block": Unread, "def": UnreadFunction, "class": UnreadClass}
