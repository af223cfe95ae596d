"""Logs each request to a file of its own, and appends each chunk of the response as the program reads it."""

from __future__ import annotations

import binascii
import contextlib
import os
from collections.abc import Mapping

# Bound at import, so that a test which patches these functions neither sees nor loses a recording.
from os import close, unlink, urandom, write
from os import open as open_file
from typing import Any

from . import callers, clock

FOLDER, STAND_IN, ALLOWED = "PREFIXLINT_RECORD", "PREFIXLINT_STAND_IN", "PREFIXLINT_ALLOWED_HOSTS"
ORDER = "order"
"""The file that lists the recordings in starting order. Timestamps would not do: a clock can be frozen or set back."""
INTACT = "intact"
"""A marker file that is deleted when a recording is lost, since deleting works even on a full disk."""
BETA = "anthropic-beta"
STACK = "x-prefixlint-stack"
"""The header that tells the stand-in that the probe has recorded a request, and which lines sent it."""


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
        """Starts an entry for a request to Claude. Any other request goes to `stop`, if it `may_leave` the process."""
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
        """Offline, for a request that may be for Claude, an entry that the stand-in will refuse. Otherwise None."""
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
        """The only headers that the probe passes to the stand-in: no key, and no proxy settings."""
        from json import JSONEncoder

        return {BETA: self.betas, STACK: JSONEncoder().encode(self.stack)}

    def read(self, data: bytes | str) -> None:
        if self.redactor:
            self._record(data=_encoded(self.redactor.piece(data.encode() if isinstance(data, str) else bytes(data))))

    def _record(self, **fields: Any) -> None:
        from json import JSONEncoder

        self._append(self.name, JSONEncoder().encode(fields))

    def _append(self, name: str, line: str) -> None:
        """Appends a line to a log file. On a full disk or a missing folder it marks the loss instead of raising."""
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
