"""Installs the probe in child processes, even those that are given their own environment.

Offline, a child also gets the stand-in as its proxy, which is the only barrier for a process that cannot load the
probe.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Mapping
from typing import Any

from .imports import wrap
from .log import ALLOWED, FOLDER, LOG, STAND_IN

BOOT = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "boot")
SAVED = "PREFIXLINT_OWN_"
"""The name prefix under which a variable's original value is saved when the offline proxy settings replace it."""
PROXIES = ("http_proxy", "https_proxy", "all_proxy")
RUNNING = "running"
"""The file on which each process of the command holds a shared lock."""
ENV_POSITION = 11
"""The position of `env` among the arguments of `Popen.__init__`."""


def probed(environment: Mapping[Any, Any], folder: str, port: int, allowed: str) -> dict[str, str]:
    own = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    others = [path for path in own.get("PYTHONPATH", "").split(os.pathsep) if path and path != BOOT]
    guard = _guard(port, allowed) if port else {}
    saved = {SAVED + name: own.get(name, "") for name, value in guard.items() if own.get(name) != value}
    settings = {FOLDER: folder, STAND_IN: str(port), ALLOWED: allowed}
    return {**own, **guard, **saved, **settings, "PYTHONPATH": os.pathsep.join([BOOT, *others])}


def _guard(port: int, allowed: str) -> dict[str, str]:
    address = f"127.0.0.1:{port}"
    named = {**dict.fromkeys(PROXIES, f"http://{address}"), "no_proxy": f"{address},{allowed}".rstrip(",")}
    # Node.js and LiteLLM use a proxy only when told to.
    switches = {"NODE_USE_ENV_PROXY": "1", "AIOHTTP_TRUST_ENV": "True"}
    return {**named, **{name.upper(): value for name, value in named.items()}, **switches}


def enter() -> None:
    """Restores the program's proxy settings in `os.environ`, and takes the `RUNNING` lock.

    `putenv` keeps the offline settings for the processes that it starts, for example with `os.system`.
    """
    for name, guard in _guard(LOG.port, LOG.allowed).items() if LOG.port else ():
        if os.environ.get(name) == guard and SAVED + name in os.environ:
            os.environ[name] = os.environ[SAVED + name]
            if not os.environ[name]:
                del os.environ[name]
            os.putenv(name, guard)
    if LOG.folder:
        hold_lock(LOG.folder)


def hold_lock(folder: str) -> int | None:
    with contextlib.suppress(ImportError, OSError):
        import fcntl

        file = os.open(os.path.join(folder, RUNNING), os.O_RDONLY | os.O_CREAT, 0o600)
        fcntl.flock(file, fcntl.LOCK_SH)
        return file
    return None


def _start(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if not LOG.is_active:
        return original(*args, **kwargs)
    is_positional = len(args) > ENV_POSITION
    given = args[ENV_POSITION] if is_positional else kwargs.get("env")
    environment = probed(os.environ if given is None else given, LOG.folder, LOG.port, LOG.allowed)
    if is_positional:
        return original(*args[:ENV_POSITION], environment, *args[ENV_POSITION + 1 :], **kwargs)
    return original(*args, **{**kwargs, "env": environment})


PATCHES: dict[str, Callable[[Any], None]] = {"subprocess": lambda module: wrap(module.Popen, "__init__", _start)}
