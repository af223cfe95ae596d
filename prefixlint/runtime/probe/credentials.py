"""Keeps keys and tokens out of what is recorded."""

from __future__ import annotations

import json
import re
from typing import Any

from .routes import Outgoing

SECRET_NAME = re.compile(r"api[-_]?key|access[-_]?key|secret|password|credential|authorization|cookie|token$", re.I)
PREFIX_FIELDS = frozenset({"messages", "system", "tools"})
"""The audited fields. They are exempt from masking by name, since names in them are the program's own data."""
MASK = "[redacted]"
SHORTEST = 8
"""The minimum length of a secret. A shorter key is a placeholder, and masking it would mangle ordinary words."""


class Redactor:
    """Masks one request's secrets in its body, and in its response, which may quote them."""

    def __init__(self, request: Outgoing) -> None:
        found = [value for name, value in request.headers.items() if SECRET_NAME.search(name)]
        fields = {
            name: value if name in PREFIX_FIELDS else _masked(name, value, found)
            for name, value in request.fields.items()
        }
        keys = {credential.rpartition(" ")[2].encode(errors="replace") for credential in found}
        self.secrets = [key for key in keys if len(key) >= SHORTEST]
        self.body = self._without_secrets(json.dumps(fields).encode() if fields else request.body or b"")
        self._held = b""

    def piece(self, data: bytes) -> bytes:
        """Redacts the next chunk of the response. A suffix that could begin a secret is held for the next chunk."""
        data = self._without_secrets(self._held + data)
        sizes = (size for secret in self.secrets for size in range(1, len(secret)) if data.endswith(secret[:size]))
        end = len(data) - max(sizes, default=0)
        self._held = data[end:]
        return data[:end]

    def _without_secrets(self, data: bytes) -> bytes:
        for secret in self.secrets:
            data = data.replace(secret, MASK.encode())
        return data


def _masked(name: str, value: Any, found: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _masked(name if SECRET_NAME.search(name) else key, item, found) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(name, item, found) for item in value]
    if isinstance(value, str) and SECRET_NAME.search(name):
        found.append(value)
        return MASK
    return value
