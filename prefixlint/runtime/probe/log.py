"""Appends each request, and each piece of its response as it is read, to a file that no other writer has."""

from __future__ import annotations

import binascii
import contextlib
import os
from collections.abc import Mapping

# Bound now, so that a test which replaces them neither sees nor loses a recording.
from os import close, unlink, urandom, write
from os import open as open_file
from typing import Any

from . import callers, clock

FOLDER, STAND_IN, ALLOWED = "PREFIXLINT_RECORD", "PREFIXLINT_STAND_IN", "PREFIXLINT_ALLOWED_HOSTS"
ORDER = "order"
"""The file that lists the recordings as they began. A clock can be frozen or set back."""
INTACT = "intact"
"""The file that is removed when a recording is lost, since that works on a full disk too."""
BETA = "anthropic-beta"
STACK = "x-prefixlint-stack"
"""Tells the stand-in that the probe has recorded a request, and which lines sent it."""


class Log:
    def __init__(self) -> None:
        # Read once, since tests clear the environment.
        self.folder = os.environ.get(FOLDER, "")
        self.port = int(os.environ.get(STAND_IN, 0))
        self.allowed = os.environ.get(ALLOWED, "")

    @property
    def is_active(self) -> bool:
        return bool(self.folder or self.port)

    def begin(
        self, method: str, url: str, headers: Mapping[Any, Any], body: Any, may_leave: bool = True
    ) -> Entry | None:
        """An entry, if this is a request to Claude or, offline, if it may be one and `may_leave` the process."""
        if not self.is_active:
            return None
        from . import routes  # Most processes make no request, and it imports `json` and `re`.

        request = routes.outgoing(method, url, headers, body)
        if routes.is_claude(request):
            entry = recorded(self.folder, request, stack=callers.frames(), guard=callers.guard_plan())
            clock.look(self.folder, ORDER)
            return entry
        return self.stop(method, url, headers, body) if may_leave else None

    def stop(self, method: str, url: str, headers: Mapping[Any, Any], body: Any) -> Entry | None:
        """An entry that the stand-in refuses, if this request must not go out."""
        if not self.port:
            return None
        from . import routes

        request = routes.outgoing(method, url, headers, body)
        if request.host in self.allowed.split(",") or not routes.may_be_claude(request):
            return None
        entry = Entry(self.folder, request.path or "/", b"", "", None)
        entry.start(callers.frames(), stopped=True)
        return entry


def recorded(folder: str, request: Any, stack: list[Any], **fields: Any) -> Entry:
    from . import credentials

    redactor = credentials.Redactor(request)
    entry = Entry(folder, request.path, request.body or b"", request.headers.get(BETA, ""), redactor)
    entry.start(stack, betas=entry.betas, body=_encoded(redactor.body), **fields)
    return entry


def _encoded(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


class Entry:
    def __init__(self, folder: str, path: str, body: bytes, betas: str, redactor: Any) -> None:
        self.folder, self.path, self.body, self.betas, self.redactor = folder, path, body, betas, redactor
        self.name = urandom(8).hex()
        self.stack: list[Any] = []

    def start(self, stack: list[Any], **fields: Any) -> None:
        self.stack = stack
        self._append(ORDER, self.name)
        self._record(path=self.path, stack=stack, **fields)

    @property
    def headers(self) -> dict[str, str]:
        """All that goes to the stand-in beside the body: no key, and no proxy."""
        from json import JSONEncoder

        return {BETA: self.betas, STACK: JSONEncoder().encode(self.stack)}

    def read(self, data: bytes | str) -> None:
        if self.redactor:
            self._record(data=_encoded(self.redactor.piece(data.encode() if isinstance(data, str) else bytes(data))))

    def _record(self, **fields: Any) -> None:
        from json import JSONEncoder

        self._append(self.name, JSONEncoder().encode(fields))

    def _append(self, name: str, line: str) -> None:
        """A full disk, or a folder that is gone, must not fail the program."""
        if not self.folder:
            return
        try:
            file = open_file(os.path.join(self.folder, name), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            try:
                is_whole = write(file, line.encode() + b"\n") > len(line)
            finally:
                close(file)
        except OSError:
            is_whole = False
        if not is_whole:
            self.lose()

    def lose(self) -> None:
        with contextlib.suppress(OSError):
            unlink(os.path.join(self.folder, INTACT))


LOG = Log()
