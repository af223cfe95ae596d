"""The stand-in, a local fake API: it gives the published contract's refusals, or replies with signed thinking."""

import json
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from prefixlint.analyzer.contract import refusals, wire
from prefixlint.analyzer.contract.models import MISMATCH, Model, betas_for, model
from prefixlint.analyzer.contract.wire import Json
from prefixlint.runtime import provoking, scenario, seals
from prefixlint.runtime.examples import example
from prefixlint.runtime.provoking import Provoker
from prefixlint.runtime.scenario import Reply

THOUGHTS = ("The stand-in plans.", "", "The stand-in checks.")
"""The thinking of each reply. The middle block is empty, so code that skips it or keeps only one block leaves a gap."""
TOOL_ROUNDS = 2
STOP_REASONS = {"text": "end_turn", "server_tool_use": "pause_turn"}
ADVICE = 'Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
REAL_THINKING = (
    "a request holds thinking that the stand-in did not sign, so it may continue a real stored conversation, which the "
    "stand-in's replies would spoil; run on scratch data, and for a copy of real data add --allow-real-thinking"
)


class Refused(Exception):
    """An error response, worded as the API words it."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class StandIn:
    target_model: str | None = None
    call_tools: Collection[str] = ()
    """Patterns for the names of the tools that it may call."""
    provokes: bool = False
    scenario: list[Reply] = field(default_factory=list)
    """The scripted replies that remain. They are given before any generated reply."""
    allows_real_thinking: bool = True
    met_real_thinking: bool = False
    url: str = ""
    requests: list[Json] = field(default_factory=list, repr=False)
    stopped: list[str] = field(default_factory=list, repr=False)
    """The hosts that a process without the probe was stopped from reaching."""
    threads: dict[str, Json] = field(default_factory=dict, repr=False)
    provoker: Provoker = field(default_factory=Provoker, repr=False)

    def script(self, *replies: Mapping[str, Any]) -> None:
        """Queues scripted replies, each in the form of a `[[reply]]` table of a scenario file."""
        self.scenario += scenario.replies(replies)

    def answer(self, body: Json, betas: Collection[str], stack: Sequence[Sequence[Any]] = ()) -> Json:
        self.requests.append(body)
        body, judged, dropped = self._admitted(body, betas)
        name, reply = f"msg_{uuid.uuid4().hex[:24]}", self._reply(body, stack)
        if reply.error:
            raise Refused(reply.text or "The stand-in fails on purpose.", reply.error)
        content = self._content(body, judged, name, reply)
        seals.sign(seals.without(body, dropped), content, name, judged.checks)
        if body.get("thread"):
            self.threads[name] = {**body, "messages": [*body["messages"], {"role": "assistant", "content": content}]}
        changes = [{"type": "thinking_dropped", "path": path, "reason": "prefix_binding_mismatch"} for path in dropped]
        is_watched = not set(betas).isdisjoint(betas_for("block_binding"))
        return {
            "id": name,
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": STOP_REASONS.get(content[-1]["type"], content[-1]["type"]),
            "stop_sequence": None,
            "usage": {"input_tokens": reply.input_tokens or tokens(body), "output_tokens": tokens(content)},
            **({"input_transformations": changes} if is_watched else {}),
        }

    def count(self, body: Json) -> int:
        """Answers a token-counting request, which runs the prefix check too."""
        if "messages" not in body:  # Bedrock wraps the request.
            return tokens(body)
        if fault := wire.malformed(body):
            raise Refused(fault)
        self._dropped(body, model(self.target_model or body.get("model", "")))
        return provoking.usage(body) if self.provokes else tokens(body)

    def _admitted(self, body: Json, betas: Collection[str]) -> tuple[Json, Model, list[str]]:
        """Raises `Refused`, or returns the full request, its model, and the paths of the thinking blocks to drop."""
        if fault := wire.malformed(body):
            raise Refused(fault)
        # All later requests are refused too: a program may answer a 400 by stripping its history, and then save that.
        self.met_real_thinking |= not self.allows_real_thinking and seals.has_foreign(body)
        if self.met_real_thinking:
            raise Refused(f"prefixlint: {REAL_THINKING}", 403)
        body = self._whole(body)
        judged = model(self.target_model or body["model"])
        for refusal in refusals.of(body, betas, judged):
            raise Refused(f"{refusal.path}: " * refusal.path.startswith("messages") + refusal.words)
        if path := seals.altered(body):
            raise Refused(f"{path}: `thinking` blocks in the latest assistant message cannot be modified")
        return body, judged, self._dropped(body, judged)

    def _dropped(self, body: Json, judged: Model) -> list[str]:
        dropped = seals.mismatched(body) if judged.checks else []
        if dropped and wire.binding(body) != "drop_block":
            raise Refused(f"{dropped[0]}: Invalid `signature` in `thinking` block. {MISMATCH}. {ADVICE}")
        return dropped

    def _reply(self, body: Json, stack: Sequence[Sequence[Any]]) -> Reply:
        if self.scenario:
            return self.scenario.pop(0)
        if self.provokes:
            return self.provoker.reply(body, stack, None if _schema(body) else self._text(body))
        return Reply()

    def _text(self, body: Json) -> str:
        schema = _schema(body)
        return json.dumps(example(schema)) if schema else f"Reply {len(self.requests)} from the stand-in."

    def _whole(self, body: Json) -> Json:
        """The request with its full history. One that continues a thread holds only its new messages."""
        thread = body.get("thread") or {}
        if thread.get("type") != "continue":
            return body
        if not (earlier := self.threads.get(thread["previous_message_id"])):
            raise Refused("thread.previous_message_id: no such message")
        return {**earlier, **body, "messages": earlier["messages"] + body["messages"]}

    def _content(self, body: Json, judged: Model, name: str, reply: Reply) -> list[Json]:
        summary = {"type": "compaction", "content": reply.compaction or provoking.SUMMARY}
        pauses = reply.compaction and (provoking.compaction_edit(body) or {}).get("pause_after_compaction")
        if body.get("compaction") or pauses:
            return [summary]
        thinking = [{"type": "thinking", "thinking": thought} for thought in THOUGHTS if _thinks(body, judged)]
        text = {"type": "text", "text": self._text(body) if reply.text is None else reply.text}
        opening = [summary] if reply.compaction else _server_result(body)
        return [*opening, *thinking, text, *self._ending(body, name, reply)]

    def _ending(self, body: Json, name: str, reply: Reply) -> list[Json]:
        if reply.pause:
            call = {"id": name.replace("msg", "srvtoolu"), "name": provoking.server_tool(body) or "web_search"}
            return [{"type": "server_tool_use", **call, "input": {"query": "example"}}]
        if not reply.tool:
            return self._tool_call(body, name) if reply.text is None or self.provokes else []
        if not (tool := _offered(body).get(reply.tool)):
            raise Refused(f"prefixlint's scenario calls `{reply.tool}`, which this request does not offer")
        given = example(tool.get("input_schema")) if reply.input is None else dict(reply.input)
        return [{"type": "tool_use", "id": name.replace("msg", "toolu"), "name": reply.tool, "input": given}]

    def _tool_call(self, body: Json, name: str) -> list[Json]:
        choice = body.get("tool_choice") or {}
        tools = [
            tool
            for key, tool in _offered(body).items()
            if "input_schema" in tool
            and choice.get("name", key) == key
            and any(fnmatchcase(key, pattern) for pattern in self.call_tools)
        ]
        rounds = _rounds(body["messages"])
        if (
            not tools
            or choice.get("type") == "none"
            or (rounds >= TOOL_ROUNDS and choice.get("type", "auto") == "auto")
        ):
            return []
        tool = tools[len(self.requests) % len(tools)]
        given = example(tool["input_schema"])
        return [{"type": "tool_use", "id": name.replace("msg", "toolu"), "name": tool["name"], "input": given}]


def tokens(value: object) -> int:
    return len(json.dumps(value)) // 4


def _schema(body: Json) -> Json | None:
    return ((body.get("output_config") or {}).get("format") or body.get("output_format") or {}).get("schema")


def _thinks(body: Json, judged: Model) -> bool:
    setting = (body.get("thinking") or {}).get("type")
    if setting == "between_tools":
        return bool(_rounds(body["messages"]))
    return setting != "disabled" and (judged.thinks or bool(setting))


def _server_result(body: Json) -> list[Json]:
    """The result block that resumes a paused turn, if the history ends in a server tool call."""
    calls = [block for block in wire.blocks(body["messages"][-1]["content"])[-1:] if block["type"] == "server_tool_use"]
    return [{"type": f"{call['name']}_tool_result", "tool_use_id": call["id"], "content": []} for call in calls]


def _offered(body: Json) -> dict[str, Json]:
    known = {wire.tool_key(tool): tool for tool in body.get("tools") or ()}
    offered = {name: tool for name, tool in known.items() if not tool.get("defer_loading")}
    for block in (block for message in body["messages"] for block in wire.blocks(message["content"])):
        if block["type"] == "tool_addition":
            tool = block["tool"].get("definition") or known.get(wire.tool_key(block["tool"])) or block["tool"]
            offered[wire.tool_key(tool)] = known[wire.tool_key(tool)] = tool
        elif block["type"] == "tool_removal":
            offered.pop(wire.tool_key(block["tool"]), None)
    return offered


def _rounds(messages: list[Json]) -> int:
    """How many replies in a row have called a tool."""
    calls = 0
    for message in reversed(messages):
        kinds = {block["type"] for block in wire.blocks(message["content"])}
        if message["role"] == "assistant" and "tool_use" not in kinds:
            return calls
        calls += message["role"] == "assistant"
    return calls
