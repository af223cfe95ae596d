"""Captures the user's stack frames that led to a request, across asyncio tasks and threads."""

from __future__ import annotations

import contextlib
import os
import sys
import weakref
from collections.abc import Callable
from typing import Any

from .imports import wrap

MAX_FRAMES = 30
LIBRARIES = (os.path.dirname(os.__file__), os.path.dirname(__file__), "<frozen")
GUARD = os.sep + "claude_guard.py"
STARTED_AT: Any = weakref.WeakKeyDictionary()
"""For each task and thread, the frames that started it."""


def frames() -> list[tuple[str, int, int]]:
    """The user's frames, innermost first, as (file, line, first line of the function or 0 for a module)."""
    found = []
    with contextlib.suppress(Exception):
        frame: Any = sys._getframe(1)
        task = _current_task()
        while frame and not (task and frame.f_code.co_name == "_run_once"):
            code = frame.f_code
            is_library = code.co_filename.startswith(LIBRARIES) or "-packages" + os.sep in code.co_filename
            if not is_library and not code.co_filename.endswith(GUARD):
                first = 0 if code.co_name == "<module>" else code.co_firstlineno
                found.append((os.path.abspath(code.co_filename), frame.f_lineno, first))
            frame = frame.f_back
        found += STARTED_AT.get(task or sys.modules["threading"].current_thread(), [])
    return found[:MAX_FRAMES]


def guard_plan() -> dict[str, Any] | None:
    """What the guard did to the request that is being sent, if it went through one."""
    with contextlib.suppress(Exception):
        frame: Any = sys._getframe(1)
        while not frame.f_code.co_filename.endswith(GUARD):
            frame = frame.f_back
        plan = frame.f_globals["SENDING"].get()
        return {"lost": plan.lost, "cause": plan.cause, "retries": not plan.wants_refusal}
    return None


def _current_task() -> Any:
    asyncio = sys.modules.get("asyncio")
    task = asyncio and asyncio._get_running_loop() and asyncio.current_task()
    return task if task and task in STARTED_AT else None


def _create_task(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    task = original(*args, **kwargs)
    with contextlib.suppress(TypeError):
        STARTED_AT[task] = frames()
    return task


def _start_thread(original: Callable[..., Any], thread: Any) -> Any:
    with contextlib.suppress(TypeError):
        STARTED_AT[thread] = frames()
    return original(thread)


def _patch_pool(module: Any) -> None:
    """Carries the submitter's frames to a pool thread. The callable is not wrapped: an interpreter pool pickles it."""

    def submit(original: Callable[..., Any], work: Any, *args: Any, **kwargs: Any) -> None:
        original(work, *args, **kwargs)
        STARTED_AT[work] = frames()

    def run(original: Callable[..., Any], work: Any, *args: Any) -> Any:
        STARTED_AT[sys.modules["threading"].current_thread()] = STARTED_AT.get(work, [])
        return original(work, *args)

    wrap(module._WorkItem, "__init__", submit)
    wrap(module._WorkItem, "run", run)


PATCHES: dict[str, Callable[[Any], None]] = {
    "asyncio.base_events": lambda module: wrap(module.BaseEventLoop, "create_task", _create_task),
    "threading": lambda module: wrap(module.Thread, "start", _start_thread),
    "concurrent.futures.thread": _patch_pool,
}
