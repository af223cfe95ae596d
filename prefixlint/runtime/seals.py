"""Signs the stand-in's thinking blocks, and checks those that come back."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from prefixlint.analyzer.contract import wire
from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.contract.wire import Json

MARK = "prefixlint"


class Seal(NamedTuple):
    prefix: str
    thought: str
    own: str
    predecessor: str
    compactions: str


def _digest(*values: object) -> str:
    return hashlib.sha256(wire.canonical(values).encode(errors="replace")).hexdigest()[:16]


def _walk(body: Json) -> Iterator[tuple[str, Json, str, str]]:
    """Each thinking block with its path, a digest of all that lies ahead of it, and the compactions among that."""
    tools = {wire.tool_key(one): one for one in wire.plain(body.get("tools") or []) if not one.get("defer_loading")}
    prefix, compactions = _digest(wire.blocks(body.get("system")), tools), ""
    for at, message in enumerate(body["messages"]):
        for position, block in enumerate(wire.blocks(message["content"])):
            if block["type"] in THINKING:
                yield f"messages.{at}.content.{position}", block, prefix, compactions
            else:
                prefix = _digest(prefix, message["role"], message.get("clear_at", "never"), block)
                compactions = _digest(block) if block["type"] == "compaction" else compactions


def _seal(block: Json) -> Seal | None:
    """A signature from the real API, in a stored conversation, is let through."""
    mark, *parts = str(block.get("signature") or block.get("data")).split("/")
    return Seal(*parts) if mark == MARK and len(parts) == len(Seal._fields) else None


def sign(body: Json, content: list[Json], name: str) -> None:
    last = ""
    answered = {**body, "messages": [*body["messages"], {"role": "assistant", "content": content}]}
    unsigned = iter([block for block in content if block["type"] in THINKING])
    for path, block, prefix, compactions in _walk(answered):
        if path.startswith(f"messages.{len(body['messages'])}."):
            seal = Seal(prefix, _digest(block["thinking"]), _digest(name, path), last, compactions)
            next(unsigned)["signature"], last = "/".join((MARK, *seal)), seal.own
        elif earlier := _seal(block):
            last = earlier.own


def altered(body: Json) -> str | None:
    for path, block, _, _ in _walk(body):
        seal = _seal(block)
        if block["type"] == "thinking" and (
            not block.get("signature") or (seal and seal.thought != _digest(block.get("thinking")))
        ):
            return path
    return None


def mismatched(body: Json) -> list[str]:
    """The first block that is bound to another conversation, and all that follow it."""
    blocks, last = list(_walk(body)), None
    for at, (_, block, prefix, compactions) in enumerate(blocks):
        seal = _seal(block)
        if seal and seal.compactions == compactions and (seal.prefix != prefix or last not in (None, seal.predecessor)):
            return [path for path, *_ in blocks[at:]]
        last = seal.own if seal else None
    return []


def without(body: Json, paths: list[str]) -> Json:
    """The request as the model sees it once these blocks are dropped."""
    messages = [
        {
            **message,
            "content": [
                one
                for n, one in enumerate(wire.blocks(message["content"]))
                if f"messages.{at}.content.{n}" not in paths
            ],
        }
        for at, message in enumerate(body["messages"])
    ]
    return {**body, "messages": messages}
