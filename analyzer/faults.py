"""A fault of our own costs the file or fix that met it, and the run goes on."""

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
    """The words that report it. Call this from the handler: with `PREFIXLINT_DEBUG` it raises the error again."""
    if os.environ.get("PREFIXLINT_DEBUG"):
        raise error
    return f"{INTERNAL}: {error!r}. PREFIXLINT_DEBUG=1 shows where."
