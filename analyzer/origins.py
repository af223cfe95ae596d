"""Where a value came from. Two values with the same origins are taken to be the same value."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from prefixlint.analyzer.frontend.syntax.node import Node

MAX_MARKS = 32
STORES = frozenset({"file", "database", "network"})
"""The kinds of origin that give a different value on a second read only if something wrote to them."""
POSITIONAL = frozenset({"length", "position", "counter", "clock"})
"""A test on one of these treats the same message differently as the conversation goes on."""
UNORDERED = frozenset({"set", "listing", "jsonb"})
CHANGING = STORES | {"clock", "random", "counter", "length", "typed", "reply", "written", "widget", "event"}
"""The kinds that may change between requests. `input`, an entry point's argument, does only as the user's words."""


@dataclass(slots=True, unsafe_hash=True)
class Origin:
    """One source of a value.

    Besides those above, the kinds are `literal`, `config` (fixed for the run), `skipped` (a call not followed),
    `untraced` (an element of a list from outside), `stringified` (an object saved as its `str`) and `choice` (a branch
    picked the value).
    """

    kind: str
    tick: int = 0
    """When it was read. Reading a clock twice gives two origins."""
    detail: str = ""
    node: Node | None = field(default=None, compare=False)
    entry: Node | None = field(default=None, compare=False)
    """Where the value was spliced into other text. `scope` is the last function that did so, and contains this node."""
    scope: Node | None = field(default=None, compare=False)
    causes: frozenset["Origin"] = field(default=frozenset(), compare=False)
    differs: Callable[[], bool] | None = field(default=None, compare=False)
    """For a choice: whether its branches give different text. Asked only when it reaches a request."""


Origins = frozenset[Origin]
NO_ORIGINS: Origins = frozenset()


def of_kind(origins: Iterable[Origin], kinds: Iterable[str]) -> list[Origin]:
    """The origins of these kinds, oldest first so that results do not depend on hash order."""
    wanted = set(kinds)
    return sorted((origin for origin in origins if origin.kind in wanted), key=lambda o: (o.tick, o.kind, o.detail))


def literals(origins: Iterable[Origin]) -> frozenset[str]:
    return frozenset(origin.detail for origin in origins if origin.kind == "literal")


def without(origins: Iterable[Origin], kinds: Collection[str]) -> Origins:
    whole = frozenset(origins)  # Taking a few out of a set spares hashing the rest again.
    return whole.difference([origin for origin in whole if origin.kind in kinds])


def causes(origins: Iterable[Origin]) -> Origins:
    """The origins that a test on a value with these origins depends on."""
    found: set[Origin] = set()
    for origin in origins:
        if origin.kind == "choice":
            found |= origin.causes
        elif origin.tick:
            found.add(origin)
    return thinned(found)


def thinned(origins: set[Origin]) -> Origins:
    """Keeps only the newest `choice` and `position` origins.

    They grow without bound in a large program, and only the newest can differ from the previous request's.
    """
    if len(origins) > MAX_MARKS:
        marks = [origin for origin in origins if origin.kind in ("choice", "position")]
        origins.difference_update(sorted(marks, key=attrgetter("tick"))[:-MAX_MARKS])
    return frozenset(origins)
