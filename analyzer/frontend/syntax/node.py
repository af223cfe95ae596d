"""What every node of the intermediate representation has. `ir.py` has a class for each kind of node."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, TypeVar

from prefixlint.analyzer.frontend.source.text import Source

N = TypeVar("N", bound="Node")
BRIEF = 48


class Node:
    kind: ClassVar[str]
    """The name under which baselines hash the node. To test a node's kind in code, use `isinstance`."""
    is_scope: ClassVar[bool] = False
    runs_code: ClassVar[bool] = False
    """Whether the node is a function, a lambda or a module."""
    holds_statements: ClassVar[bool] = False
    kids: "list[Node]"

    def __init__(self, source: Source, text: str, start: int, end: int, kids: "list[Node] | None") -> None:
        """`kids` is None for a node that is parsed later."""
        self.source, self.text, self.start, self.end = source, text, start, end
        self.parent: Node | None = None
        if kids is not None:
            self.kids = self.adopt(kids)

    def adopt(self, kids: "list[Node]") -> "list[Node]":
        for kid in kids:
            kid.parent = self
        return kids

    @property
    def first(self) -> "Node":
        """The first child, for a sequence such as a block or a list, or for a node of unknown kind."""
        return self.kids[0]

    @property
    def last(self) -> "Node":
        return self.kids[-1]

    def __repr__(self) -> str:
        return f"<{self.kind} {self.source.path}:{self.source.position(self.start)[0]}>"

    @property
    def code(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def order(self) -> tuple[str, int, int]:
        return self.source.path, self.start, self.end

    def brief(self) -> str:
        """The code on one line, for a message."""
        code = " ".join(self.code.split())
        return code if len(code) <= BRIEF else code[: BRIEF - 3] + "..."

    def walk(self, into_scopes: bool = True) -> Iterator["Node"]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            if into_scopes or node is self or not node.is_scope:
                stack.extend(reversed(node.kids))

    def spelling(self, word: str) -> Iterator["Node"]:
        """The nodes whose `text` is `word`. Unlike `walk`, this parses only the functions that contain the word."""
        return (node for node in self.around(self.source.places(word)) if node.text == word)

    def around(self, offsets: list[int]) -> Iterator["Node"]:
        """The nodes that span any of `offsets`, which must be sorted."""
        stack, count = [self] if self.spans_any(offsets) else [], len(offsets)
        while stack:
            node = stack.pop()
            yield node
            for kid in reversed(node.kids):
                if (at := bisect_left(offsets, kid.start)) < count and offsets[at] < kid.end:
                    stack.append(kid)

    def spans_any(self, offsets: list[int]) -> bool:
        at = bisect_left(offsets, self.start)
        return at < len(offsets) and offsets[at] < self.end

    def overlapping(self, start: int, end: int) -> Iterator["Node"]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += [kid for kid in reversed(node.kids) if kid.start <= end and start <= kid.end]

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def inside(self, kinds: type[N] | tuple[type[N], ...]) -> N | None:
        """The nearest ancestor that is an instance of `kinds`."""
        node = self.parent
        while node:
            if isinstance(node, kinds):
                return node
            node = node.parent
        return None

    def contains(self, other: "Node") -> bool:
        return self.source is other.source and self.start <= other.start and other.end <= self.end

    @cached_property
    def statement(self) -> "Node":
        node = self
        while node.parent and not node.parent.holds_statements:
            node = node.parent
        return node

    @property
    def root(self) -> "Node":
        return self.parent.root if self.parent else self

    @cached_property
    def scope(self) -> "Node":
        """The function or module whose body holds this node."""
        return next((outer for outer in self.ancestors() if outer.runs_code), self)

    def keyword(self, name: str) -> "Node | None":
        """The value of a keyword argument, which only a call has."""
        return None
