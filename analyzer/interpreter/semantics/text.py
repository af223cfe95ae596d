"""Strings and numbers."""

from collections.abc import Iterable

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Const, Item, Text, Value, const, just, text
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import origins_of
from prefixlint.analyzer.origins import MAX_MARKS, NO_ORIGINS, Origin, Origins, of_kind

MAX_CONSTANT = 4_000
KEEP_TEXT = frozenset({"strip", "lstrip", "rstrip", "encode", "decode"})
COMPOSING = frozenset({"format", "format_map", "join", "startswith", "endswith"})
"""Methods whose result has only the origins of its operands. Any other adds an origin, since it changes the text."""
FOLDED = KEEP_TEXT | {"lower", "upper", "startswith", "endswith", "removeprefix", "removesuffix"}


def spliced(machine: Machine, value: Value, node: Node) -> Origins:
    """A value's origins, each noting where it went into other text."""
    scope = machine.frame.node.scope if isinstance(machine.frame.node, ir.Comprehension) else machine.frame.node
    # The splice is attributed to the outermost function that uses the value, not to one that only extends a text.
    callers = {frame.node for frame in machine.stack}
    is_extended = bool(isinstance(node.parent, ir.BinOp) and node.parent.left is node and isinstance(node, ir.Name))
    return frozenset(
        origin
        if origin.scope is scope or (origin.entry and (not origin.tick or is_extended or origin.scope in callers))
        else Origin(origin.kind, origin.tick, origin.detail, origin.node, node, scope, origin.causes, origin.differs)
        for origin in origins_of(value)
    )


def newest_typed(origins: set[Origin]) -> set[Origin]:
    """Drop all but the newest typed inputs, which would pile up in a growing text. Only those can be new."""
    typed = of_kind(origins, ["typed"]) if len(origins) > 2 * MAX_MARKS else []
    return origins.difference(typed[:-MAX_MARKS])


def concatenate(machine: Machine, parts: Iterable[tuple[Value, Node]]) -> Value:
    origins: set[Origin] = set()
    known: list[str] | None = []
    for value, node in parts:
        origins |= spliced(machine, value, node)
        piece = value.only(Const)
        known = [*known, str(piece.value)] if piece and known is not None and len(known) < 50 else None
    if known is not None and sum(map(len, known)) < MAX_CONSTANT:
        return just(Const("".join(known), frozenset(origins)))
    return text(newest_typed(origins))


def derived(value: Value, node: Node) -> Value:
    """A text that differs from `value`, but depends on the same origins."""
    return text(origins_of(value) | {Origin("literal", 0, node.brief(), node)})


def method(machine: Machine, receiver: Const | Text, name: str, arguments: Arguments) -> Value:
    value, node = just(receiver), arguments.node
    given = [argument.constant for argument in arguments.positional]
    if isinstance(value.constant, str) and name in FOLDED and all(isinstance(argument, str) for argument in given):
        return _fold(Const(value.constant, receiver.origins), name, given)
    if name in KEEP_TEXT:
        return value
    if name == "split" and isinstance(value.constant, str) and given == [","]:
        return machine.list_of(node, (const(part.strip(), node) for part in value.constant.split(",")))
    origins = NO_ORIGINS.union(receiver.origins, *(spliced(machine, part, node) for part in arguments.values))
    result = text(origins) if name in COMPOSING else derived(text(origins), node)
    return machine.listing(node, [Item(result, node, maybe=True)]) if name in ("split", "splitlines") else result


def _fold(receiver: Const, name: str, given: list[str]) -> Value:
    if name in ("encode", "decode") or len(given) != (name.startswith(("starts", "ends", "remove"))):
        return just(receiver)
    result = getattr(receiver.value, name)(*given)
    return const(result) if isinstance(result, bool) else just(Const(result, receiver.origins))


def arithmetic(operator: str, left: Value, right: Value) -> Value:
    a, b = left.constant, right.constant
    origins = origins_of(left, right, depth=2)
    sign = {"Add": 1, "Subtract": -1}.get(operator)
    if sign and isinstance(a, int) and isinstance(b, int):
        return just(Const(a + sign * b, origins))
    index = left.only(Text)
    if sign and index and index.counted and isinstance(b, int):
        start = len(index.counted.items) if index.position is None else index.position
        return just(Text(origins, start + sign * b, index.counted, index.held))
    return text(origins)
