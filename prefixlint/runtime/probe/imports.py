"""Patches a module when the program imports it, so that the probe need not import it itself."""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

CO_COROUTINE = 0x80
"""A copy of `inspect.CO_COROUTINE`, since `inspect` is slow to import."""


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Replaces `owner.name` with a wrapper that calls `around(original, *args, **kwargs)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    @functools.wraps(original)
    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await around(original, *args, **kwargs)

    # A mock with this spec can be awaited only if the function is still a coroutine function.
    flags = getattr(getattr(original, "__code__", None), "co_flags", 0)
    setattr(owner, name, coroutine if flags & CO_COROUTINE else wrapper)


class Loader:
    def __init__(self, inner: Any, patch: Callable[[Any], None]) -> None:
        self.inner, self.patch = inner, patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.inner
        self.inner.exec_module(module)
        _apply(self.patch, module)


class Finder:
    def __init__(self, patches: dict[str, Callable[[Any], None]]) -> None:
        self.patches = patches
        self.finding: set[str] = set()

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name not in self.patches or name in self.finding:
            return None
        self.finding.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.finding.discard(name)
        if spec and spec.loader:
            spec.loader = Loader(spec.loader, self.patches[name])
        return spec  # type: ignore[no-any-return]


def _apply(patch: Callable[[Any], None], module: Any) -> None:
    try:
        patch(module)
    except AttributeError as error:
        print(f"prefixlint: requests through this {module.__name__} are not watched: {error}", file=sys.stderr)


def when_imported(patches: dict[str, Callable[[Any], None]]) -> None:
    for name in patches.keys() & sys.modules.keys():
        _apply(patches[name], sys.modules[name])
    sys.meta_path.insert(0, Finder({name: patch for name, patch in patches.items() if name not in sys.modules}))
