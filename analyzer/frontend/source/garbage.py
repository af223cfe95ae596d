"""Controls when prefixlint's own processes collect garbage.

A program's syntax trees live until it is checked, so automatic collections would mostly visit live objects.
As a library, prefixlint leaves the collector alone.
"""

import atexit
import gc

MANY_OBJECTS = 300_000


def take_over() -> None:
    gc.set_threshold(0)
    atexit.register(gc.freeze)  # Skips the collection at exit.


def keep_all() -> None:
    """Exempts all existing objects from `collect`."""
    if _is_taken_over() and not gc.get_freeze_count():
        gc.freeze()


def collect() -> None:
    """Frees the values of traces that have ended."""
    if _is_taken_over() and gc.get_count()[0] > MANY_OBJECTS:
        gc.collect(0)


def collect_earlier_program() -> None:
    if _is_taken_over() and gc.get_freeze_count() + gc.get_count()[0] > 5 * MANY_OBJECTS:
        gc.unfreeze()
        gc.collect()
    elif _is_taken_over():
        gc.unfreeze()


def _is_taken_over() -> bool:
    return gc.get_threshold()[0] == 0
