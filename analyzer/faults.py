"""Contains internal errors: only the file or fix that raised one is lost, and the run goes on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

INTERNAL = "internal fault"


@contextmanager
def reported_as_error(errors: dict[str, str], path: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        errors[path] = internal(error)


def internal(error: Exception) -> str:
    """Formats an internal error. Call it from the `except` block: with `PREFIXLINT_DEBUG` set, it re-raises."""
    if os.environ.get("PREFIXLINT_DEBUG"):
        raise error
    return f"{INTERNAL}: {error!r}. PREFIXLINT_DEBUG=1 shows where."
