"""Signal handling for work that must not be left half done."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


def _named(*names: str) -> tuple[int, ...]:
    return tuple(getattr(signal, name) for name in names if hasattr(signal, name))


PASSED_ON = _named("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
"""The signals that users and supervisors send. Each ends a process that does not catch it."""


@contextmanager
def held(numbers: Iterable[int]) -> Iterator[None]:
    """Blocks the signals in this thread. A process that it starts meanwhile keeps them blocked for good."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, numbers) if hasattr(signal, "pthread_sigmask") else None
    try:
        yield
    finally:
        if before is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def handled(handler: Callable[[int], object]) -> Iterator[None]:
    """Installs the handler for `PASSED_ON`, except signals that are ignored, as under `nohup`. Main thread only."""
    wanted = (number for number in PASSED_ON if signal.getsignal(number) != signal.SIG_IGN)
    before = {number: signal.signal(number, lambda number, _: handler(number)) for number in wanted}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def waiting_for(lock: threading.Lock) -> Iterator[None]:
    """Defers a signal until another thread releases the lock, then keeps the lock so that no more work starts."""
    before = {number: signal.getsignal(number) for number in PASSED_ON}

    def wait(number: int) -> None:
        with held(PASSED_ON):
            lock.acquire()
            for restored, earlier in before.items():
                signal.signal(restored, earlier)
        signal.raise_signal(number)

    with handled(wait):
        yield
