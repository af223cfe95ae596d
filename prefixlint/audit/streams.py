"""Converts a message to server-sent events, and back."""

import contextlib
import json
from collections.abc import Iterable, Iterator

from prefixlint.analyzer.contract.wire import Json

GROWING = ("text", "thinking", "signature")


def read(text: str) -> Iterator[Json]:
    """Parses the events of a stream, skipping invalid JSON such as the last event of a truncated stream."""
    for line in text.replace("\r", "\n").split("\n"):
        if line.startswith("data:"):
            with contextlib.suppress(ValueError):
                yield json.loads(line[5:])


def write(events: Iterable[Json]) -> str:
    return "".join(
        f"event: {event['type']}\n" * ("type" in event) + f"data: {json.dumps(event)}\n\n" for event in events
    )


def joined(events: Iterable[Json]) -> Json:
    """Assembles the events into the message or the error. Returns `{}` if the stream was not read to its end."""
    message: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event.get("type"):
            case "error":
                return event
            case "message_start":
                message = event["message"]
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                _grow(blocks[event["index"]], event["delta"])
            case "message_delta":
                later = {key: event[key] for key in ("input_transformations",) if event.get(key) is not None}
                return {
                    **message,
                    **event["delta"],
                    **later,
                    "content": [_finished(block) for block in blocks.values()],
                }
    return {}


def _grow(block: Json, delta: Json) -> None:
    if "citation" in delta:
        block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
    for key, piece in delta.items():
        if key != "type" and isinstance(piece, str):
            block[key] = (block.get(key) or "") + piece


def _finished(block: Json) -> Json:
    with contextlib.suppress(ValueError):
        block["input"] = json.loads(block.pop("partial_json", ""))
    return block


def split(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in GROWING if key in block]
        opening: Json = {key: "" if key in GROWING else {} if key == "input" else value for key, value in block.items()}
        if "input" in block:
            deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}
