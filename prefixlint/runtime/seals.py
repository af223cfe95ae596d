"""Signs the stand-in's thinking blocks, and checks those that come back."""

import hashlib
from itertools import groupby
from typing import NamedTuple

from prefixlint.analyzer.contract import wire
from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.contract.wire import Json

MARK = "prefixlint"


class Seal(NamedTuple):
    prefix: str
    """A digest of everything before the block. Empty if the model that produced it does not check the prefix."""
    thought: str
    own: str
    predecessor: str
    neighbours: str
    """The length of the run of adjacent thinking blocks that includes this one."""


class Place(NamedTuple):
    path: str
    block: Json
    prefix: str
    """A digest of everything before the block."""
    neighbours: str


def _digest(*values: object) -> str:
    return hashlib.sha256(wire.canonical(values).encode(errors="replace")).hexdigest()[:16]


def _setup(body: Json) -> str:
    tools = {wire.tool_key(tool): tool for tool in wire.plain(body.get("tools") or []) if not tool.get("defer_loading")}
    return _digest(wire.blocks(body.get("system")), tools)


def _walk(body: Json) -> tuple[list[Place], str]:
    """The thinking blocks that the model sees, and a digest of the whole request."""
    deferred = {wire.tool_key(tool): tool for tool in wire.plain(body.get("tools") or []) if tool.get("defer_loading")}
    prefix, found = _setup(body), list[Place]()
    for at, message in enumerate(body["messages"]):
        prefix = _digest(prefix, message["output_config"]) if message.get("output_config") else prefix
        for is_thinking, group in groupby(
            enumerate(wire.blocks(message["content"])), lambda numbered: numbered[1]["type"] in THINKING
        ):
            run = list(group)
            for position, block in run:
                if is_thinking:
                    found.append(Place(f"messages.{at}.content.{position}", block, prefix, str(len(run))))
                elif block["type"] == "compaction":
                    prefix, found = _behind_compaction(body, block), []
                else:
                    named = [deferred.get(name) for name in wire.references(block)]
                    prefix = _digest(prefix, message["role"], message.get("clear_at", "never"), block, named)
    return found, prefix


def _behind_compaction(body: Json, block: Json) -> str:
    """The prefix digest after a compaction block.

    An on-demand block stands for the messages that it summarised, as long as `system` and `tools` are unchanged.
    """
    start, _, summarised = str(block.get("signature")).rpartition("/")
    return summarised if start == f"{MARK}/{_setup(body)}" else _digest(_setup(body), block)


def _seal(block: Json) -> Seal | None:
    """Parses the stand-in's signature on a block. None for one from the real API, which cannot be checked."""
    mark, *parts = str(block.get("signature") or block.get("data")).split("/")
    return Seal(*parts) if mark == MARK and len(parts) == len(Seal._fields) else None


def has_foreign(body: Json) -> bool:
    """Whether the request holds a signature that no stand-in made, in this run or an earlier one."""
    signed = (block for block in wire.all_blocks(body) if block["type"] in (*THINKING, "compaction"))
    signatures = (block.get("signature") or block.get("data") for block in signed)
    return any(signature and not str(signature).startswith(MARK) for signature in signatures)


def sign(body: Json, content: list[Json], name: str, checks: bool) -> None:
    if body.get("compaction"):
        content[0]["signature"] = f"{MARK}/{_setup(body)}/{_walk(body)[1] if checks else name}"
        return
    last = ""
    answered = {**body, "messages": [*body["messages"], {"role": "assistant", "content": content}]}
    unsigned = iter([block for block in content if block["type"] in THINKING])
    for path, block, prefix, neighbours in _walk(answered)[0]:
        if path.startswith(f"messages.{len(body['messages'])}."):
            seal = Seal(prefix * checks, _digest(block["thinking"]), _digest(name, path), last, neighbours)
            next(unsigned)["signature"], last = "/".join((MARK, *seal)), seal.own
        elif earlier := _seal(block):
            last = earlier.own


def altered(body: Json) -> str | None:
    for path, block, _, _ in _walk(body)[0]:
        seal = _seal(block)
        if block["type"] == "thinking" and (
            not block.get("signature") or (seal and seal.thought != _digest(block.get("thinking")))
        ):
            return path
    return None


def mismatched(body: Json) -> list[str]:
    """The paths of the first thinking block that is bound to another prefix, and of all those after it."""
    places, last = _walk(body)[0], None
    for at, place in enumerate(places):
        seal = _seal(place.block)
        if seal and seal.prefix:
            is_in_place = (seal.prefix, seal.neighbours) == (place.prefix, place.neighbours)
            if not is_in_place or last not in (None, seal.predecessor):
                return [later.path for later in places[at:]]
        last = seal.own if seal else None
    return []


def without(body: Json, paths: list[str]) -> Json:
    """The request as the model sees it once these blocks are dropped."""
    messages = [
        {
            **message,
            "content": [
                block
                for n, block in enumerate(wire.blocks(message["content"]))
                if f"messages.{at}.content.{n}" not in paths
            ],
        }
        for at, message in enumerate(body["messages"])
    ]
    return {**body, "messages": messages}
