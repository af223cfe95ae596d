"""Appends each request, and each piece of its response as it is read, to a file that no other writer has."""

from __future__ import annotations

import binascii
import contextlib
import os
import re
import time
from typing import Any

from . import callers

FOLDER, STAND_IN = "PREFIXLINT_RECORD", "PREFIXLINT_STAND_IN"
PATHS = (
    r"/messages(/count_tokens|/batches)?$|/chat/completions$|/(invoke|converse)[a-z-]*$"
    r"|/publishers/anthropic/.*[rR]awPredict$"
)
CLAUDE = "(?i)claude|anthropic"


class Log:
    def __init__(self) -> None:
        # Read once, since tests clear the environment.
        self.folder = os.environ.get(FOLDER, "")
        self.port = int(os.environ.get(STAND_IN, 0))

    def watches(self, url: str) -> bool:
        return bool((self.folder or self.port) and re.search(PATHS, _path(url)))

    def begin(self, method: str, url: str, body: Any, betas: Any) -> Entry | None:
        """An entry, if this is a request to Claude. `body` may be a function that gives it."""
        path = _path(url)
        if not self.watches(url) or method.upper() != "POST":
            return None
        data = b""
        with contextlib.suppress(Exception):  # A body that streams can be read only once, and that is for the client.
            data = body() if callable(body) else body
        data = data.encode() if isinstance(data, str) else data if isinstance(data, bytes) else b""
        if not _is_claude(path, data):
            return None
        entry = Entry(self.folder, path, data, betas.decode() if isinstance(betas, bytes) else str(betas or ""))
        entry.write(path=path, betas=entry.betas, body=_encoded(data), stack=callers.frames())
        return entry

    def is_escape(self, method: str, url: str, host: str, port: int) -> bool:
        """Whether a client that is not redirected is about to reach the API."""
        is_claude = method == "POST" and self.watches(url) and _is_claude(_path(url), b"")
        return bool(self.port and is_claude and (host, port) != ("127.0.0.1", self.port))


def _path(url: str) -> str:
    return re.sub(r"^\w+://[^/]*|[?#].*", "", url)


def _is_claude(path: str, body: bytes) -> bool:
    """A program's own service may have such a path too."""
    models = re.findall(rb'"model": *"([^"]*)', body)
    if "/v1/messages" in path:
        return bool(models and b'"messages"' in body) if body else path.startswith(("/v1/", "/anthropic/"))
    if path.endswith(("/chat/completions", "/messages")):
        return any(re.search(CLAUDE.encode(), one) for one in models)
    return "/model" in path and bool(re.search(CLAUDE + "|inference-profile", path))


def _encoded(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


class Entry:
    def __init__(self, folder: str, path: str, body: bytes, betas: str) -> None:
        self.path, self.body, self.betas = path, body, betas
        self.file = folder and os.path.join(folder, f"{time.time_ns():020}-{os.urandom(4).hex()}")

    def write(self, **fields: Any) -> None:
        """A full disk, or a folder that is gone, must not fail the program."""
        import json

        with contextlib.suppress(Exception), open(self.file, "a", encoding="ascii") as file:
            file.write(json.dumps(fields) + "\n")

    def read(self, data: bytes | str) -> None:
        self.write(data=_encoded(data.encode() if isinstance(data, str) else data))


LOG = Log()
