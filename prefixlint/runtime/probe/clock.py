"""Under `--provoke`, advances the program's clock by a day in the middle of its conversation."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable
from typing import Any

from .imports import wrap

MOVES = "PREFIXLINT_MOVES_CLOCK"
AFTER_REQUESTS = 2
DAY = 86_400
IS_ON = MOVES in os.environ
ahead = 0


def look(folder: str, order: str) -> None:
    """Advances the clock after `AFTER_REQUESTS` requests, counted across all processes so that they share a date."""
    global ahead
    if IS_ON and not ahead:
        with contextlib.suppress(OSError), open(os.path.join(folder, order), "rb") as file:
            ahead = DAY * (len(file.readlines()) >= AFTER_REQUESTS)


def _patch_time(module: Any) -> None:
    """Shifts the wall clock. The monotonic clock is left alone, so no timeout fires."""

    def at_now(original: Callable[..., Any], seconds: float | None = None) -> Any:
        return original(time.time() if seconds is None else seconds)

    def wrap_builtin(name: str, around: Callable[..., Any]) -> None:
        wrap(module, name, around)
        setattr(module, name, Unbound(getattr(module, name)))

    wrap_builtin("time", lambda original: original() + ahead)
    wrap_builtin("time_ns", lambda original: original() + ahead * 10**9)
    for name in ("localtime", "gmtime", "ctime"):
        wrap_builtin(name, at_now)
    wrap_builtin("asctime", lambda original, *when: original(*when or [time.localtime()]))
    wrap_builtin("strftime", lambda original, form, *when: original(form, *when or [time.localtime()]))


class Unbound:
    """A callable that, like a built-in, does not become a method when stored on a class, as `logging` does."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.__name__ = function, function.__name__

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)


def _patch_datetime(module: Any) -> None:
    """Makes `datetime.now` and `utcnow` read `time.time`, as `date.today` already does.

    The class is patched in place, which `setattr` refuses to do. A subclass would not work, since SQLite, YAML and
    pickle dispatch on a value's exact class.
    """
    import ctypes
    import gc

    def now(cls: Any, tz: Any = None) -> Any:
        return cls.fromtimestamp(time.time(), tz)

    def utcnow(cls: Any) -> Any:
        return now(cls, module.timezone.utc).replace(tzinfo=None)

    (methods,) = gc.get_referents(vars(module.datetime))
    methods.update(now=classmethod(now), utcnow=classmethod(utcnow))
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(module.datetime))


PATCHES: dict[str, Callable[[Any], None]] = {"time": _patch_time, "datetime": _patch_datetime} if IS_ON else {}
