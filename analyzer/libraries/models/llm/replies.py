"""A reply with every kind of block that matters, so that code which drops or reorders any of them shows it."""

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    Cell,
    Item,
    ListObject,
    Native,
    Record,
    Value,
    const,
    just,
    text,
    union,
)
from prefixlint.analyzer.origins import Origin

BLOCKS = ("thinking", "text", "thinking", "redacted_thinking", "server_tool_use", "tool_use", "text")
EMPTY_THINKING = 2
FIELDS = {
    "thinking": ("thinking", "signature"),
    "redacted_thinking": ("data",),
    "text": ("text",),
    "tool_use": ("id", "name"),
    "server_tool_use": ("id", "name"),
}
DELTAS = {
    "thinking": {"thinking_delta": "thinking", "signature_delta": "signature"},
    "text": {"text_delta": "text"},
    "tool_use": {"input_json_delta": "partial_json"},
}


class Reply:
    def __init__(self, machine: Machine, node: Node, tick: int, with_tools: bool, compacts: bool) -> None:
        self.machine, self.node, self.tick = machine, node, tick + 1
        kinds = [(at, kind) for at, kind in enumerate(BLOCKS) if with_tools or not kind.endswith("tool_use")]
        self.blocks = [self._block(at, kind) for at, kind in kinds]
        if compacts:
            self.blocks.insert(0, machine.record(node, "sdk", type=const("compaction"), content=self.said()))

    def said(self, position: int | str = "") -> Value:
        return text({Origin("reply", self.tick, str(position), self.node)})

    def record(self, kind: str = "sdk", /, **fields: Value) -> Record:
        """Builds an object with these fields, whose other fields are unknown parts of the reply."""
        record = self.machine.record(self.node, kind, **fields)
        record.rest = self.machine.unknown(self.node, frozenset({Origin("reply", self.tick, "", self.node)}), "reply")
        return record

    def _block(self, position: int, kind: str) -> Record:
        fields = dict.fromkeys(FIELDS[kind], self.said(position))
        if position == EMPTY_THINKING:
            fields["thinking"] = const("")
        if kind.endswith("tool_use"):
            origins = frozenset({Origin("reply", self.tick, str(position), self.node)})
            fields["input"] = just(self.machine.unknown(self.node, origins, "reply.input"))
        block = self.machine.record(self.node, "sdk", type=const(kind), **fields)
        block.position = position
        return block

    def some(self, blocks: list[Record]) -> Value:
        return self.machine.listing(self.node, [Item(just(block), self.node, maybe=True) for block in blocks])

    def of_type(self, *kinds: str) -> list[Record]:
        return [block for block in self.blocks if block.get("type").constant in kinds]

    def message(self) -> Record:
        return self.record(role=const("assistant"), content=self.some(self.blocks), stop_reason=self.said())

    def stream(self, message: Record) -> Value:
        """One object serves as the stream, the raw response and, for `stream=flag`, the message."""
        final = returns(just(message))
        stream = self.record(get_final_message=final, parse=final, current_message_snapshot=just(message))
        pieces = self.machine.listing(self.node, [Item(self.said(1), self.node, maybe=True)])
        events = [Item(just(self._events(block)), self.node, maybe=True) for block in self.blocks]
        ending = [self._event(kind, message=just(message)) for kind in ("message_delta", "message_stop")]
        listing = self.machine.listing(self.node, [*events, *(Item(event, self.node) for event in ending)])
        for name, value in {
            "text_stream": pieces,
            "get_final_text": returns(self.said(1)),
            "__iter__": listing,
        }.items():
            stream.fields[name] = Cell(value, stream.born)
        stream.fields.update(message.fields)
        return just(stream)

    def _events(self, block: Record) -> ListObject:
        """The stream events of one block, grouped so that they occur all together or not at all."""
        at = block.position or 0
        shared = {"index": const(at), "content_block": just(block)}
        events = [self._event("content_block_start", **{**shared, "content_block": just(self._opening(block))})]
        for kind, name in DELTAS.get(block.get("type").constant, {}).items():
            part = block.get(name) if block.get(name).atoms else self.said(at)
            delta = self.machine.record(self.node, "sdk", type=const(kind), **{name: part})
            events.append(self._event("content_block_delta", index=const(at), delta=just(delta)))
            events.append(self._event(kind.removesuffix("_delta"), **{name: part}))
        events.append(self._event("content_block_stop", **shared))
        group = ListObject(self.node, self.machine.tick(), [Item(event) for event in events])
        group.kind = "group"
        return group

    def _opening(self, block: Record) -> Record:
        """The block in `content_block_start`. Thinking starts empty, and gets its signature from a delta."""
        if block.get("type").constant != "thinking":
            return block
        empty = self.machine.record(self.node, "sdk", type=block.get("type"), thinking=const(""), signature=const(""))
        empty.position = block.position
        return empty

    def _event(self, kind: str, **fields: Value) -> Value:
        if kind == "message_delta":
            fields["delta"] = just(self.record())
        return just(self.machine.record(self.node, "sdk", type=const(kind), usage=self.said(), **fields))

    def text(self) -> Value:
        return union(block.get("text") for block in self.of_type("text")[:1])


def returns(value: Value) -> Value:
    return just(Native(lambda _: value))
