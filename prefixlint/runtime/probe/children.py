"""A child process gets the probe, even where it is given an environment of its own."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from .imports import wrap
from .log import FOLDER, LOG, STAND_IN

BOOT = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "boot")


def probed(environment: Mapping[str, str], folder: str, port: int) -> dict[str, str]:
    others = [one for one in environment.get("PYTHONPATH", "").split(os.pathsep) if one and one != BOOT]
    return {**environment, "PYTHONPATH": os.pathsep.join([BOOT, *others]), FOLDER: folder, STAND_IN: str(port)}


def _start(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if LOG.folder or LOG.port:
        given = kwargs.get("env")
        kwargs["env"] = probed(os.environ if given is None else given, LOG.folder, LOG.port)
    return original(*args, **kwargs)


PATCHES: dict[str, Callable[[Any], None]] = {"subprocess": lambda module: wrap(module.Popen, "__init__", _start)}
