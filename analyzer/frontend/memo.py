"""Memoization that frees an answer together with its syntax tree. A global cache would keep old trees alive."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

N = TypeVar("N")
T = TypeVar("T")


def memoized(find: Callable[[N], T]) -> Callable[[N], T]:
    """Stores the result of a function of one node on that node."""
    key = f"{find.__module__}.{find.__name__}"

    @wraps(find)
    def recall(node: N) -> T:
        known: dict[str, T] = node.__dict__
        if key not in known:
            known[key] = find(node)
        return known[key]

    return recall
