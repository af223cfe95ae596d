"""Tells whether two requests hold the same value or the same message."""

from collections.abc import Iterable

from prefixlint.analyzer.model import Message, Request
from prefixlint.analyzer.origins import CHANGING, STORES, Origin, Origins, literals, of_kind


def said_by_user(request: Request) -> Origins:
    return frozenset(origin for one in request.messages if one.role == "user" or one.foreign for origin in one.content)


def fresh(before: Origins, after: Origins, request: Request) -> list[Origin]:
    """What `after` read anew, and may have got another answer from."""
    new = of_kind(after - before, CHANGING | {"input"})
    spoken = said_by_user(request) if request.steady or of_kind(new, ["input"]) else frozenset()
    new = [one for one in new if one in spoken or one not in request.steady]
    # An argument that merely takes the place of the last call's is taken to be the same again.
    passed_again = {origin.node for origin in of_kind(before - after, ["input"])}
    return [one for one in new if one.kind != "input" or one in spoken or one.node not in passed_again]


def is_proven(causes: Iterable[Origin]) -> bool:
    return any(origin.kind not in STORES for origin in causes)


def same_message(before: Message, after: Message, request: Request) -> bool:
    if before.identity is after.identity:
        return True
    if before.foreign or after.foreign:
        return before.foreign is after.foreign
    if before.role != after.role and before.role and after.role:
        return False
    old, new = before.substance, after.substance
    if old == new:
        return True
    is_rebuilt = before.node is after.node and literals(old) == literals(new)
    return is_rebuilt and not is_proven(fresh(old, new, request))
