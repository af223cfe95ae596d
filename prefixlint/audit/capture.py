"""Reads a capture a line at a time, and keeps of each request only what a comparison needs."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple

from prefixlint.analyzer.contract import wire
from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.contract.wire import Json

MAX_LINE_BYTES = 64_000_000
EXCERPT = 2_000
SYSTEM_EXCERPT = 100_000


class BadLine(Exception):
    pass


class Part(NamedTuple):
    """A content block or a tool definition, reduced to a digest and an excerpt."""

    kind: str
    digest: bytes
    excerpt: str
    position: int = 0
    token: str = ""
    """A digest of the block's signature or tool call id, which no other conversation shares."""


def digest(*pieces: bytes) -> bytes:
    return hashlib.blake2b(b"\0".join(pieces), digest_size=12).digest()


def part(block: Json, position: int = 0, size: int = EXCERPT) -> Part:
    text = wire.canonical(block)
    shown = block["text"] if block.get("type") == "text" else text
    token = block.get("signature") or block.get("id") or (block.get("data") if block.get("type") in THINKING else "")
    token = digest(str(token).encode(errors="replace")).hex() if token else ""
    return Part(str(block.get("type", "")), digest(text.encode(errors="replace")), shown[:size], position, token)


class Turn:
    __slots__ = ("digest", "parts", "role", "thinking")

    def __init__(self, message: Json) -> None:
        self.role: str = message["role"]
        parts = [part(block, at) for at, block in enumerate(wire.blocks(message["content"]))]
        self.parts = [block for block in parts if block.kind not in THINKING]
        self.thinking = [block for block in parts if block.kind in THINKING]
        header = wire.canonical([self.role, message.get("clear_at", "never"), message.get("output_config")])
        self.digest = digest(header.encode(), *(block.digest for block in self.parts))

    def has(self, kind: str) -> bool:
        return any(block.kind == kind for block in self.parts)


@dataclass(eq=False)
class Sent:
    line: int
    model: str
    system: list[Part]
    tools: dict[str, Part]
    deferred: set[str]
    turns: list[Turn]
    reply: Turn | None
    caching: bool
    binding: str
    error: str
    usage: tuple[int, int] | None = None
    """The tokens of the whole prompt, and those that were read from the cache."""
    unchecked: frozenset[str] = frozenset()
    """The `token`s of the thinking blocks that were produced by a model that does not check the prefix."""
    summarised: list[Turn] | None = None
    """The turns that its on-demand compaction block stands for."""
    conversation: int = 0
    continued: bool = False
    system_changed: bool = False

    @cached_property
    def prefixes(self) -> list[bytes]:
        """For each message, a digest of all the messages up to and including it."""
        chain = [b""]
        for turn in self.turns:
            chain.append(digest(chain[-1], turn.digest))
        return chain[1:]

    @cached_property
    def setup(self) -> bytes:
        return digest(*(block.digest for block in self.system), *sorted(tool.digest for tool in self.tools.values()))

    @cached_property
    def size(self) -> int:
        """The approximate memory use of this record, in bytes."""
        parts = [
            *self.system,
            *self.tools.values(),
            *(block for turn in self.turns for block in turn.parts + turn.thinking),
        ]
        return 2_000 + 600 * len(self.turns) + sum(400 + len(block.excerpt) for block in parts)


@dataclass
class Exchange:
    body: Json
    response: Json
    betas: set[str] | None
    """The betas that the request enabled, or None if the capture does not show them."""
    sent: Sent


def lines(file: BinaryIO) -> Iterator[tuple[int, bytes | BadLine]]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
        is_whole = len(line) < MAX_LINE_BYTES or line.endswith(b"\n")
        while not is_whole and line and not line.endswith(b"\n"):
            line = file.readline(MAX_LINE_BYTES)
        if not is_whole or line.strip():
            yield number, line if is_whole else BadLine(f"longer than the limit of {MAX_LINE_BYTES // 1_000_000} MB")


def read(number: int, line: bytes | BadLine) -> Exchange:
    if isinstance(line, BadLine):
        raise line
    try:
        record = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise BadLine(f"not JSON in UTF-8 ({error})") from error
    try:
        body, response = record.get("request", record), record.get("response") or {}
        if fault := wire.malformed(body):
            raise BadLine(f"not a Messages API request ({fault})")
        return Exchange(body, response, _betas(record, body), _sent(number, body, response, b'"cache_control"' in line))
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise BadLine(f"not a Messages API request ({type(error).__name__}: {error})") from error


def _betas(record: Json, body: Json) -> set[str] | None:
    given = body.get("anthropic_beta", body.get("betas", record.get("betas")))
    if "headers" in record:
        header = next((value for key, value in record["headers"].items() if key.lower() == "anthropic-beta"), "")
        given = [*(given or ()), *header.split(",")]
    return None if given is None else {name.strip() for name in given}


def _sent(number: int, body: Json, response: Any, caching: bool) -> Sent:
    tools = {wire.tool_key(tool): tool for tool in wire.bound_tools(body)}
    return Sent(
        line=number,
        model=str(body.get("model", "")),
        system=[part(block, at, SYSTEM_EXCERPT) for at, block in enumerate(wire.blocks(body.get("system")))],
        tools={name: part(tool) for name, tool in tools.items()},
        deferred={name for name, tool in tools.items() if tool.get("defer_loading")},
        turns=[Turn(message) for message in body["messages"]],
        reply=Turn({"role": "assistant", "content": response["content"]}) if response.get("content") else None,
        caching=caching,
        binding=wire.binding(body),
        error=str(response["error"].get("message", "error")) if response.get("error") else "",
        usage=_usage(response.get("usage") or {}),
    )


def _usage(usage: Json) -> tuple[int, int] | None:
    counts = [usage.get(key) or 0 for key in ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")]
    return (sum(counts), counts[-1]) if any(counts) else None
