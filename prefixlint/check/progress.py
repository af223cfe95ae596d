"""A status line on the terminal that shows the progress of a long run."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 2.0
REFRESH_SECONDS = 0.2
CLEAR = "\r\x1b[K"


@contextmanager
def shown(status: Callable[[], str]) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    done, began = threading.Event(), time.monotonic()

    def show() -> None:
        if done.wait(QUIET_SECONDS):
            return
        while not done.is_set():
            print(f"{CLEAR}{status()}, {time.monotonic() - began:.0f} s", end="", file=sys.stderr, flush=True)
            done.wait(REFRESH_SECONDS)
        print(CLEAR, end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
