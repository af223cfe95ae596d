"""When a process of ours collects garbage. Trees live to the end of the run, and a trace's values to its own end,
so Python's usual rounds would mostly visit what is still in use."""

import atexit
import gc

MANY_OBJECTS = 300_000


def take_over() -> None:
    gc.set_threshold(10 * MANY_OBJECTS, 50, 50)
    atexit.register(gc.freeze)  # Spares the round at exit.


def collect() -> None:
    """Between two traces."""
    if gc.get_count()[0] > MANY_OBJECTS:
        gc.collect(0)
