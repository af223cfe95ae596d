"""Tasks and results as bytes, for the cache and for other processes. A node is named by its place in its file."""

import io
import pickle
from collections.abc import Callable
from functools import lru_cache
from types import FunctionType
from typing import Any

from prefixlint.analyzer import model
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index.code import Code
from prefixlint.analyzer.interpreter.semantics.state import Lessons
from prefixlint.analyzer.interpreter.tracing.tasks import Result
from prefixlint.analyzer.interpreter.values.atoms import Thing
from prefixlint.analyzer.origins import Origin
from prefixlint.analyzer.slicing.chain import Chain

DATA = {
    (cls.__module__, cls.__name__): cls
    for cls in (
        *(one for one in vars(model).values() if hasattr(one, "__dataclass_fields__")),
        model.Place,
        Origin,
        Lessons,
        Chain,
        Result,
    )
}
"""Loading makes these and nothing else, so it runs no code."""


class Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, wanted: set[object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.wanted = wanted
        self.nodes: list[Node] = []

    def reducer_override(self, value: Any) -> Any:
        """Only a thing's identity is kept, and only the answer of a choice's `differs`."""
        if isinstance(value, Node):
            self.nodes.append(value)
            return Node, _address(value)
        if isinstance(value, Thing):
            return object, ()
        if isinstance(value, FunctionType):
            return bool, (value in self.wanted and value(),)
        return NotImplemented


class Unpacker(pickle.Unpickler):
    def __init__(self, data: bytes, read: Callable[[str], Node | None]) -> None:
        super().__init__(io.BytesIO(data))
        self.read = read

    def find_class(self, module: str, name: str) -> Any:
        makers = {"Node": self._node, "object": object, "bool": lambda answer: lambda: answer}
        return makers.get(name) or DATA[module, name]

    def _node(self, path: str, *places: int) -> Node:
        tree = self.read(path)
        assert tree
        return tree.at(places)


@lru_cache(maxsize=50_000)
def _address(node: Node) -> tuple[Any, ...]:
    return node.source.path, *node.address


def pack(value: object, code: Code | None = None) -> bytes:
    """An address holds only while the function around the node is the same, so `code` enters that."""
    requests = value.trace.requests if isinstance(value, Result) and value.trace else ()
    wanted: set[object] = {
        one.differs for request in requests for one in request.system.origins | request.tools.origins
    }
    file = io.BytesIO()
    packer = Packer(file, wanted)
    packer.dump(value)
    if code:
        code.enter(*(node for node in packer.nodes if node.inside("def")))
    return file.getvalue()


def unpack(data: bytes, read: Callable[[str], Node | None]) -> Any:
    return Unpacker(data, read).load()
