"""Controls when prefixlint's own processes collect garbage.

A program's syntax trees live until it is checked, so automatic collections would mostly visit live objects.
As a library, prefixlint leaves the collector alone.
"""

import atexit
import gc

MANY_OBJECTS = 300_000


class _Exempt:
    """What `keep_all` has exempted. `gc.get_freeze_count` would visit every object to tell."""

    is_set = False
    since_last_collection = 0


def take_over() -> None:
    gc.set_threshold(0)
    atexit.register(gc.freeze)  # Skips the collection at exit.


def keep_all() -> None:
    """Exempts all existing objects from `collect`, once for each program."""
    if _is_taken_over() and not _Exempt.is_set:
        _Exempt.is_set = True
        _Exempt.since_last_collection += gc.get_count()[0]
        gc.freeze()


def collect() -> None:
    """Frees the values of traces that have ended."""
    if _is_taken_over() and gc.get_count()[0] > MANY_OBJECTS:
        gc.collect(0)


def collect_earlier_program() -> None:
    """Frees the trees of the programs that are done, if they are many."""
    _Exempt.is_set = False
    if _is_taken_over() and _Exempt.since_last_collection + gc.get_count()[0] > 5 * MANY_OBJECTS:
        _Exempt.since_last_collection = 0
        gc.unfreeze()
        gc.collect()


def _is_taken_over() -> bool:
    return gc.get_threshold()[0] == 0
