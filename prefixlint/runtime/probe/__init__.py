"""The probe, which records HTTP requests from inside the user's processes.

It must run on Python 3.8 or later, with only the standard library and relative imports.
"""

from __future__ import annotations

import sys

from . import callers, children, clients, clock, imports, log


def install() -> log.Log:
    """Installs the probe once per process, and returns its log.

    Under `prefixlint run -- pytest --prefixlint` this package is loaded twice, and the first copy serves both.
    """
    active: log.Log | None = getattr(sys, "_prefixlint_log", None)
    if active is None:
        active = vars(sys)["_prefixlint_log"] = log.LOG
        children.enter()
        imports.when_imported({**clients.PATCHES, **callers.PATCHES, **children.PATCHES, **clock.PATCHES})
        clock.look(active.folder, log.ORDER)
    return active
