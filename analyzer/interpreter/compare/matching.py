"""Tells whether two requests hold the same value or the same message."""

from collections.abc import Iterable

from prefixlint.analyzer.model import Message, Request
from prefixlint.analyzer.origins import CHANGING, STORES, Origin, Origins, literals, of_kind


def said_by_user(request: Request) -> Origins:
    return frozenset(
        origin
        for message in request.messages
        if message.role == "user" or message.foreign
        for origin in message.content
    )


def fresh(before: Origins, after: Origins, request: Request) -> list[Origin]:
    """The origins that `after` read anew, and whose values may have changed."""
    new = of_kind(after - before, CHANGING | {"input"})
    spoken = set(map(_whole, said_by_user(request) if request.steady or of_kind(new, ["input"]) else ()))
    steady = set(map(_whole, request.steady))
    new = [origin for origin in new if _whole(origin) in spoken or _whole(origin) not in steady]
    # An argument that merely takes the place of the last call's is taken to be the same again.
    passed_again = {origin.node for origin in of_kind(before - after, ["input"])}
    return [
        origin
        for origin in new
        if origin.kind != "input" or _whole(origin) in spoken or origin.node not in passed_again
    ]


def _whole(origin: Origin) -> object:
    """An identity for the origin that all the fields of one entry-point argument share."""
    return origin.tick if origin.kind == "input" else origin


def is_setting(origin: Origin, request: Request) -> bool:
    """Whether the origin is a part of the caller's input other than the user's words, and so might never change."""
    spoken = (f"{said.detail}." for said in said_by_user(request) if said.kind == "input")
    own = f"{origin.detail}."
    return origin.kind == "input" and not any(map(own.startswith, spoken))


def is_proven(causes: Iterable[Origin]) -> bool:
    return any(origin.kind not in STORES for origin in causes)


def same_message(before: Message, after: Message, request: Request) -> bool:
    if before.identity is after.identity:
        return True
    if before.foreign or after.foreign:
        return before.foreign is after.foreign
    if before.role != after.role and before.role and after.role:
        return False
    old, new = before.content_origins, after.content_origins
    if old == new:
        return True
    is_rebuilt = before.node is after.node and literals(old) == literals(new)
    return is_rebuilt and not is_proven(fresh(old, new, request))
