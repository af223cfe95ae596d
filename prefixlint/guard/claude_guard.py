"""Keeps requests to Claude append-only, so that an edited conversation does not get a 400.

prefixlint guard, version 1. `prefixlint guard` renews this file, and overwrites any change to it.

Claude binds each thinking block to all that was sent ahead of it. The guard knows a conversation by the signatures
of those blocks, and sends again what they were bound to. New tools, a new time and added instructions follow as
messages. Behind any other edit it leaves out the thinking that is no longer valid, and logs a warning. It needs
Python 3.9 and nothing else, and keeps what it knows in memory unless `use_store` is called.

To take it out, delete this file with its imports and `guard_process()` calls, and write `client` for
`guard(client)`. Conversations that it has adjusted then get the 400, so let them end or strip their thinking.
"""

from __future__ import annotations

import base64
import contextlib
import dataclasses
import functools
import hashlib
import importlib
import inspect
import itertools
import json
import logging
import re
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar, cast
from urllib.parse import unquote, urlsplit

Json = dict[str, Any]
Client = TypeVar("Client")
log = logging.getLogger(__name__)

VERSION = 1  # Of what is stored.
MOST_ADDED = 100_000  # Characters that may be added to one conversation before it starts over from its own prompt.
CHECKS_SINCE = {"fable": (5, 1), "mythos": (5, 1)}  # The other families check their thinking from 5.5 on.
MISMATCH = "The block is bound to a different conversation"
INLINE_TOOLS, TOOLS_BY_NAME = "inline-tools-2026-09-15", "mid-conversation-tool-changes-2026-07-01"
THINKING = ("thinking", "redacted_thinking")
ENDPOINT = re.compile(r"/messages(?:/count_tokens)?$|/models?/(.+)(?:/invoke[\w-]*|:\w*awPredict)$")
MODEL = re.compile(r"claude-(?:([a-z]+)-)?(\d\d?)(?!\d)(?:[-.](\d\d?)(?!\d))?(?:-(fable|mythos|sonnet|haiku))?")
EVENT = re.compile(rb'^data:(.*)\n|\{"bytes":"([^"]*)"', re.MULTILINE)  # Server-sent, or in Bedrock's frames.
DATE_PART = (
    r"(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d{10}(?:\.\d+)?"
    r"|\d\d?:\d\d(?::\d\d(?:\.\d+)?(?:Z|[-+]\d\d:?\d\d)?)?"
    r"|(?:\d\d?(?:st|nd|rd|th)? (?:of )?)?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\b"
    r"(?: +\d\d?(?:st|nd|rd|th)?(?![\d:]))?(?:,? \d{4})?|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*)"
)
READING = re.compile(rf"(?<![A-Za-z\d]){DATE_PART}(?:(?:[T ,(日]{{1,3}}|,? at ){DATE_PART}| ?[AaPp][Mm]\b| \d{{4}}\b)*")
SENDING: ContextVar[_Plan | None] = ContextVar("sending", default=None)  # So that a request is planned only once.


def guard(client: Client) -> Client:
    """Guards a client of `anthropic` or httpx. Anything else, such as a test's mock, is returned as it is."""
    packages = {cls.__module__.partition(".")[0] for cls in type(client).__mro__}
    if "anthropic" in packages and hasattr(client, "_client"):
        guarded: Any = _with_middleware(client) or client
        _add_proxy(client)  # Even if it was copied, since the program may go on with the client that it gave.
        copy = guarded.copy  # It may be given other middleware, or another HTTP client.
        guarded.copy = guarded.with_options = lambda **options: guard(copy(**options))
        return cast(Client, guarded)
    if packages & {"httpx", "httpx2"}:
        _wrap_send(client)
    return client


def guard_process() -> None:
    """Guards all that goes through httpx or requests, for libraries such as LiteLLM that build their own clients."""
    for name, classes in (("httpx", "Client AsyncClient"), ("httpx2", "Client AsyncClient"), ("requests", "Session")):
        with contextlib.suppress(ImportError, AttributeError):
            for cls in classes.split():
                _wrap_send(getattr(importlib.import_module(name), cls))


class Store(Protocol):
    def get(self, key: str, /) -> str | bytes | None: ...
    def set(self, key: str, value: str, /) -> object: ...


def use_store(store: Store | None) -> None:
    """Shares what the guard knows between workers and restarts. The store then holds text of the conversations."""
    _Memory.store, _Memory.down_until = store, 0.0


class _Memory:
    """JSON values, of which the most recently used are kept, in front of the shared store."""

    store: Store | None = None
    down_until = 0.0

    def __init__(self, most_bytes: int) -> None:
        self._room, self._lock = most_bytes, threading.Lock()
        self._entries: OrderedDict[str, tuple[Any, int]] = OrderedDict()

    def get(self, key: str) -> Any:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key][0]
        text = self._shared("get", key) if key else None
        return self._keep(key, text) if text else None

    def set(self, key: str, value: Any) -> None:
        self._keep(key, text := json.dumps(value, default=str))
        self._shared("set", key, text)

    def _shared(self, method: str, *args: str) -> Any:
        """A store that fails is left alone for ten seconds, since each call of it may have to time out."""
        if self.store is not None and time.monotonic() >= _Memory.down_until:
            with _surviving("use its store"):
                return getattr(self.store, method)(*args)
            _Memory.down_until = time.monotonic() + 10
        return None

    def _keep(self, key: str, text: str | bytes) -> Any:
        value, size = json.loads(text), len(text) + 2_000  # Small values cost more than their text.
        with self._lock:
            self._room += self._entries.pop(key, (None, 0))[1] - size
            self._entries[key] = value, size
            while self._room < 0:
                self._room += self._entries.popitem(last=False)[1][1]
        return value


# Turns are large and seldom needed again, so they must not push the records of idle conversations out.
_RECORDS, _TURNS = _Memory(64_000_000), _Memory(16_000_000)


@contextlib.contextmanager
def _surviving(task: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Only its type is logged, since its message may quote the conversation.
        log.warning("The guard could not %s (%s), and went on without", task, type(error).__name__)


# What the API compares.

_canonical = json.JSONEncoder(sort_keys=True, check_circular=False, default=str).encode


def _hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:32]


def _digest(messages: list[Json]) -> str:
    """A file is bound by its bytes, so a link that is signed anew is no edit. Nor is `1` for `1.0`."""
    text = _canonical(plain := _plain(messages))
    text = _canonical(_bound(plain)) if '"cache_control"' in text or ": null" in text else text  # Seldom, and slow.
    text = re.sub(r"\.0(?=[],}])", "", text) if '"input": ' in text else text
    return _hash(re.sub(r'(?<="type": "url", "url": ")[^"]*', "", text) if '"type": "url"' in text else text)


def _bound(value: Any) -> Any:
    """Without cache markers and nulls, except in a tool's own data."""
    if isinstance(value, dict):
        kept = ((key, inner) for key, inner in value.items() if inner is not None and key != "cache_control")
        return {
            key: inner if isinstance(inner, str) or key.startswith("input") else _bound(inner) for key, inner in kept
        }
    return [_bound(inner) for inner in value] if isinstance(value, list) else value


def _listed(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def _blocks(content: Any) -> list[Json]:
    """Without thinking, or white space at the ends of a text."""
    blocks = [dict(block) for block in _listed(content) if block["type"] not in THINKING]
    for block in blocks:
        if block["type"] == "text":
            block["text"] = block["text"].strip()
        elif block["type"] == "tool_result":
            block["content"] = _blocks(block.get("content"))
    return [block for block in blocks if block.get("text") != ""]


def _plain(messages: list[Json]) -> list[Json]:
    return [{**message, "content": _blocks(message.get("content"))} for message in messages]


def _text(blocks: list[Json]) -> str:
    texts = (_text(block["content"]) if block["type"] == "tool_result" else block.get("text") for block in blocks)
    return "\n\n".join(filter(None, texts))


def _by_name(tools: list[Json]) -> dict[str, Json]:
    return {tool.get("name") or _canonical(tool): tool for tool in tools}


def _outline(blocks: list[Json]) -> list[str]:
    """Each thinking block, as a digest of its signature, and the types of those ahead of the last but for text."""
    last = max((at for at, block in enumerate(blocks) if block["type"] in THINKING), default=-1)
    ahead = (block for block in blocks[: last + 1] if block["type"] != "text")
    return [
        "#" + _hash(b.get("signature") or b.get("data") or "") if b["type"] in THINKING else b["type"] for b in ahead
    ]


def _without_thinking(message: Json) -> Json:
    kept = [block for block in _listed(message["content"]) if block["type"] not in THINKING]
    return {**message, "content": kept or "(no reply)"}


class _Round:
    """A turn, which is all the messages between two replies, and the reply to it."""

    def __init__(self, scope: str, turn: list[Json], reply: list[Json]) -> None:
        self.turn, self.reply = turn, reply
        self.turn_digest, self.reply_digest = _digest(turn), _digest(reply)
        self.outline = _outline([block for message in reply for block in _listed(message["content"])])
        self.key = next((_hash(scope, entry) for entry in self.outline if entry[0] == "#"), "")
        self.record = _record(self.key)

    def fits(self, record: _Record, prefix: str, previous: str) -> bool:
        """Whether its thinking is valid behind this wire. Earlier replies, or its own later runs, may lack theirs."""
        size = min(len(self.outline), len(record.outline))
        is_whole = self.outline[:size] == record.outline[:size] and size >= record.least
        return is_whole and record.prefix == prefix and previous in ("", record.previous)


def _split(messages: list[Json], model: str) -> tuple[list[Json], str, list[_Round]]:
    """The messages that a compaction block has replaced, what signatures are known under, and the rest in rounds."""
    start, scope = 0, f"{VERSION} {model}"
    for at, message in enumerate(messages):
        for block in _listed(message.get("content")):
            if block["type"] == "compaction" and block.get("content"):
                start, scope = at, f"{VERSION} {model} " + _hash(str(block["content"]))
    groups = [list(group) for _, group in itertools.groupby(messages[start:], lambda m: m["role"] == "assistant")]
    groups = [[], *groups] if groups[0][0]["role"] == "assistant" else groups
    pairs = itertools.zip_longest(groups[::2], groups[1::2], fillvalue=list[Json]())
    rounds = [_Round(scope, turn, reply) for turn, reply in pairs]
    if any(count > 1 for key, count in Counter(round_.key for round_ in rounds).items() if key):
        for round_ in rounds:  # Only a mock gives one signature twice.
            round_.record = None
    return messages[:start], scope, rounds


# Clocks and reminders: the only text that stays once the program has replaced it.


def _words(reading: str) -> Counter[str]:
    return Counter(word.lstrip("0") for word in re.findall(r"\d+(?::\d\d)?|[a-z]+", reading.lower()))


@functools.lru_cache(maxsize=1024)
def _spelled(minute: int) -> Counter[str]:
    return _words(time.strftime("%Y %m %d %H:%M %I:%M %p %B %b %A %a", time.gmtime(60 * minute)))


@functools.lru_cache(maxsize=4096)
def _zones(reading: str, when: int) -> frozenset[int]:
    """The offsets from UTC at which it gives the time, if it was read in the two minutes up to `when`."""
    if re.fullmatch(r"\d{10}(\.\d+)?", reading):
        return frozenset([0] if -2 < when - float(reading) < 120 else [])
    given = _words(re.sub(r"(?<=:\d\d):\d\d[\d.]*(Z|[-+][\d:]+)?|(?<=\d)(T|st|nd|rd|th)|\b(at|of)\b", " ", reading))
    offsets = [*range(-12 * 3600, 14 * 3600 + 1, 1800), time.localtime(when).tm_gmtoff]
    minutes = ((zone, _spelled((when + zone) // 60 - ago)) for zone in offsets for ago in range(3))
    return frozenset(zone for zone, spelled in minutes if all(spelled[word] >= given[word] for word in given))


def _ticks(old: str, then: int, new: str, now: int) -> dict[str, str]:
    """Each reading of a clock in the old text, with the reading of the same clock in the new one."""

    def readings(text: str, other: str, when: int) -> list[str]:
        shared = set(other.splitlines())
        found = (reading for line in text.splitlines() if line not in shared for reading in READING.findall(line))
        changed = [reading for reading in dict.fromkeys(found) if reading not in other]
        return [reading for reading in changed[:20] if _zones(reading, when)]  # Testing one is slow.

    stale, fresh = readings(old, new, then), readings(new, old, now)
    return {was: reading for was, reading in zip(stale, fresh) if _zones(was, then) & _zones(reading, now)}


def _advanced(text: str, ticks: dict[str, str]) -> str:
    return functools.reduce(lambda result, tick: result.replace(*tick), ticks.items(), text)


def _had_reminder(sent: list[Json], kept: list[Json], newest: list[Json], then: int, now: int) -> bool:
    """Whether a turn lacks only some text at one of its ends, which the newest turn has at the same end."""
    turns = [[block for message in _plain(turn) for block in message["content"]] for turn in (sent, kept, newest)]

    def others(blocks: list[Json]) -> list[Json]:
        return [{**b, "content": others(b["content"])} if "tool_use_id" in b else b for b in blocks if "text" not in b]

    def has(reminder: str, end: str, is_at_end: Callable[[str, str], bool]) -> bool:
        return bool(reminder) and is_at_end(end, _advanced(reminder, _ticks(reminder, then, end, now)))

    was, text, last = map(_text, turns)
    size = len(was) - len(text)
    is_behind = was.startswith(text) and has(was[len(text) :].strip(), last[-size - 20 :], str.endswith)
    is_ahead = was.endswith(text) and has(was[:size].strip(), last[: size + 20], str.startswith)
    return (is_behind or is_ahead) and _bound(others(turns[0])) == _bound(others(turns[1]))


# Planning a request.


@dataclasses.dataclass
class _Record:
    """What a reply is bound to, kept under its signature. A prompt or a list of tools is named by its digest."""

    system: str  # On the wire, like `tools`.
    tools: str
    prefix: str  # Of all the wire, but for its thinking.
    previous: str  # The last signature on the wire.
    prompt: str  # What the model was last told in whole, at `since`, and the clock readings that have moved on.
    since: int
    ticks: dict[str, str]
    offered: str  # The tools that the model may call.
    added: list[Json] = dataclasses.field(default_factory=list)  # By the guard, for this reply.
    mark: str = ""  # The digest of that.
    beta: str = ""
    spent: int = 0  # Of `MOST_ADDED`.
    may_append: bool = True
    key: str = ""
    parent: str = ""  # The last reply whose thinking was still valid.
    omitted: list[str] = dataclasses.field(default_factory=list)  # The replies that have lost theirs since then.
    position: int = 0  # Of its round.
    turn: str = ""  # As the program sent it, at `time`.
    time: int = 0
    outline: list[str] = dataclasses.field(default_factory=list)  # Of the reply.
    least: int = 0  # The entries of that up to the end of its first run of thinking, which is valid only whole.


class _CannotAppend(Exception):
    """Names the part of the request whose change cannot be told by a message."""


def _require(holds: object, part: str) -> None:
    if not holds:
        raise _CannotAppend(part)


def _recall(key: str) -> Any:
    _require((value := _RECORDS.get(key)) is not None, "something that it no longer remembers")
    return value


def _record(key: str) -> _Record | None:
    return _Record(**fields) if (fields := _RECORDS.get(key)) else None


def _extended(turn: list[Json], added: list[Json]) -> list[Json]:
    """An added user message joins the turn's last."""
    if added and added[0]["role"] == "user":
        return [*turn[:-1], {**turn[-1], "content": _listed(turn[-1]["content"]) + added[0]["content"]}, *added[1:]]
    return turn + added


class _Plan:
    """What goes on the wire for one request.

    The request is rebuilt as its newest known reply saw it. The last reply that this leaves valid is the anchor, and
    what the program has changed since then is appended. If that cannot be done, the program's own request goes out,
    with the thinking that is valid in it.
    """

    def __init__(self, request: Json, model: str, has_inline_tools: bool) -> None:
        self.request, self.model, self.has_inline_tools = request, model, has_inline_tools
        self.now, self.cause, self.refused = int(time.time()), "`messages`", ""
        self.compacted, self.scope, self.rounds = _split(request["messages"], model)
        # What is appended goes ahead of a paused reply, unless that has thinking which is already bound.
        self.paused = [] if self.rounds[-1].key else self.rounds[-1].reply
        self.rounds[-1].reply = [] if self.paused else self.rounds[-1].reply
        self.system = _bound(request.get("system") or [])
        self.tools = _bound([tool for tool in request.get("tools") or () if not tool.get("defer_loading")])
        self.deferred = [tool for tool in request.get("tools") or () if tool.get("defer_loading")]
        self.own = {"system": _hash(_canonical(_blocks(self.system))), "tools": _hash(_canonical(_by_name(self.tools)))}
        binding = (request.get("thinking") or {}).get("block_binding") or {}
        self.wants_refusal: bool = binding.get("prefix_mismatch_behavior") == "error"
        history = self._ancestry(next((round_.record for round_ in reversed(self.rounds) if round_.record), None))
        self.omitted = {key for record in history for key in record.omitted}
        self.may_append = all(record.may_append for record in history)
        try:
            _require(self.may_append and not request.get("thread"), "`system`, `tools` or `messages`")
            self._rebuild(history, self.omitted)
            if history and self.anchor != history[0]:
                self._rebuild(self._ancestry(self.anchor), self.omitted)
            self._append()
        except _CannotAppend as obstacle:
            self.cause = str(obstacle)
            self._rebuild([], self.omitted)
        if _RECORDS.get(self.fingerprint):
            self._start_over()

    def _ancestry(self, record: _Record | None) -> list[_Record]:
        """Newest first. It goes on through replies whose thinking the program has since removed."""
        found: list[_Record] = []
        present = {round_.key: round_.record for round_ in self.rounds}
        while record and (not found or record.position < found[-1].position):
            found.append(record)
            record = present.get(record.parent) or _record(record.parent)
        return found

    def _rebuild(self, history: list[_Record], omitted: set[str]) -> None:
        """The wire as these replies saw it, without the thinking that is not valid in it."""
        setup = {"system": history[0].system, "tools": history[0].tools} if history else self.own
        self.fields = {part: _recall(key) for part, key in setup.items() if key != self.own[part]}
        self.messages, self.betas = list(self.compacted), {record.beta for record in history} - {""}
        self.anchor: _Record | None = None
        self.dropped: set[str] = set()
        records = {record.position: record for record in history}
        prefix, previous, is_broken, self.fingerprint = _hash(*setup.values()), "", False, ""
        for position, round_ in enumerate(self.rounds):
            turn, prefix = self._as_sent(round_, records.get(position), prefix)
            reply = round_.reply
            # A block that is not known is taken to be valid, unless one ahead of it has just become invalid.
            is_valid = round_.fits(round_.record, prefix, previous) if round_.record else not is_broken
            if round_.key and is_valid and round_.key not in omitted:
                self.anchor, previous = round_.record or self.anchor, round_.outline[-1]
                self.fingerprint = _hash("refused", round_.key)
            elif round_.key:
                is_broken |= round_.key not in omitted
                self.dropped.add(round_.key)
                reply = [_without_thinking(message) for message in reply]
            self.messages += turn + reply
            prefix = _hash(prefix, round_.reply_digest) if reply else prefix
        told = self.own["system"], self.now, dict[str, str](), self.own["tools"]
        self.record = _Record(setup["system"], setup["tools"], prefix, previous, *told)

    def _as_sent(self, round_: _Round, record: _Record | None, prefix: str) -> tuple[list[Json], str]:
        """A turn with its reminder and with what the guard added to it, and the digest up to its end."""
        turn, digest = round_.turn, round_.turn_digest
        if not record or not turn:
            return turn, _hash(prefix, digest)
        sent = _TURNS.get(_hash("turn", record.key)) if digest != record.turn else None
        if sent and any(_had_reminder(sent, turn, newest, record.time, self.now) for newest in self._newest_turns):
            turn, digest = sent, record.turn
        prefix = _hash(prefix, digest)
        return _extended(turn, record.added), _hash(prefix, record.mark) if record.mark else prefix

    @functools.cached_property
    def _newest_turns(self) -> list[list[Json]]:
        """The last, and in a tool loop the question that began it."""
        turns = [round_.turn for round_ in self.rounds if round_.turn]
        asking = (turn for turn in reversed(turns) if not any("tool_use_id" in b for b in _listed(turn[0]["content"])))
        return [turns[-1], *itertools.islice(asking, 1)]

    def _append(self) -> None:
        if not self.anchor:
            return
        record = self.record
        for field in ("prompt", "since", "ticks", "offered", "spent"):
            setattr(record, field, getattr(self.anchor, field))
        for part, added in (("`system`", self._prompt_update()), ("`tools`", self._tool_update())):
            if added:
                record.added, record.spent = record.added + added, record.spent + len(_canonical(added))
                _require(not self.rounds[-1].reply and record.spent <= MOST_ADDED, part)
        if record.added:
            self.messages = _extended(self.messages, record.added)
            record.mark = _hash(_canonical(record.added))
            record.prefix = _hash(record.prefix, record.mark)

    def _prompt_update(self) -> list[Json]:
        """A prompt is restated only whole, since a line can mean the opposite without its heading."""
        record = self.record
        if record.prompt == self.own["system"] and not record.ticks:
            return []
        old, new = _text(_blocks(_recall(record.prompt))), _text(_blocks(self.system))
        ticks = record.ticks if _advanced(old, record.ticks) == new else _ticks(old, record.since, new, self.now)
        # Sonnet and Haiku 5.5 may ignore a system message that contradicts `system`.
        is_heeded = not re.search(r"(sonnet|haiku)-5[-.]5|5[-.]5-(sonnet|haiku)", self.model)
        if (old := _advanced(old, ticks)) == new:
            if ticks == record.ticks or self.rounds[-1].reply:  # No message may follow a paused turn.
                return []
            _require(ticks and (is_heeded or self.messages[-1]["role"] == "user"), "`system`")
            record.ticks = ticks
            news = "; ".join(f'"{was}" in the instructions is now "{reading}"' for was, reading in ticks.items())
            return [{"role": "system" if is_heeded else "user", "content": _listed(f"Time has passed: {news}.")}]
        words = iter(new.split())
        _require(is_heeded and all(word in words for word in old.split()), "`system`")  # Nothing is taken out.
        record.prompt, record.since, record.ticks = self.own["system"], self.now, {}
        return [{"role": "system", "content": f"These instructions replace the earlier ones.\n\n{new}"}]

    def _tool_update(self) -> list[Json]:
        first, wanted = _by_name(self.fields.get("tools", self.tools)), _by_name(self.tools)
        if first and not wanted:
            self.fields["tool_choice"] = {"type": "none"}
        if self.record.offered == self.own["tools"] or (first and not wanted):
            return []
        offered, self.record.offered = _by_name(_recall(self.record.offered)), self.own["tools"]
        changed = [name for name in {**offered, **wanted} if offered.get(name) != wanted.get(name)]
        is_inline = INLINE_TOOLS in self.betas or any(wanted[n] != first.get(n) for n in changed if n in wanted)
        # A toolset has no name to go by, and the program's own tool changes would be overruled.
        own = (block for round_ in self.rounds for message in round_.turn for block in _listed(message.get("content")))
        _require(not any(block["type"] in ("tool_addition", "tool_removal") for block in own), "`tools`")
        _require(not any(tool.get("name") in changed for tool in self.deferred), "`tools`")
        _require((self.has_inline_tools or not is_inline) and not any(n.startswith("{") for n in changed), "`tools`")
        self.record.beta = INLINE_TOOLS if is_inline else TOOLS_BY_NAME
        self.betas.add(self.record.beta)

        def change(name: str) -> Json:
            if name in wanted and is_inline:
                return {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": wanted[name]}}
            kind = "tool_addition" if name in wanted else "tool_removal"
            return {"type": kind, "tool": {"type": "tool_reference", "name": name}}

        return [{"role": "system", "content": [change(name) for name in changed]}]

    def _start_over(self) -> None:
        """The program's own request, with no thinking at all."""
        self.cause = "something that it did not see"
        self._rebuild([], {round_.key for round_ in self.rounds})

    @property
    def lost(self) -> int:
        """How many replies lose their thinking for the first time."""
        return len(self.dropped - self.omitted)

    def body(self) -> Json | None:
        """None if the program's own will do."""
        body = {**self.request, **self.fields, "messages": self.messages + self.paused}
        if not self.fields and body["messages"] == self.request["messages"]:
            return None
        for part in (part for part in self.own if self.fields.get(part)):  # Each gets the program's last cache marker.
            if marked := [item for item in _listed(self.request.get(part)) if item.get("cache_control")]:
                *others, last = _listed(body[part])
                body[part] = [*others, {**last, "cache_control": marked[-1]["cache_control"]}]
        if "tools" in self.fields:
            body["tools"] = body["tools"] + [t for t in self.deferred if t.get("name") not in _by_name(body["tools"])]
        return {key: value for key, value in body.items() if value or key not in self.fields}

    def retries(self, error: str) -> bool:
        """After a 400. Another than the mismatch may be from a gateway that does not take what was appended."""
        is_ours = MISMATCH not in error and "too long" not in error and bool(self.fields or self.record.added)
        if self.wants_refusal or not (is_ours or (MISMATCH in error and self.fingerprint)):
            return False
        self.refused, self.may_append = "" if is_ours else self.fingerprint, self.may_append and not is_ours
        self._start_over()
        return True

    def learn(self, reply: list[Json]) -> None:
        record, last = self.record, self.rounds[-1]
        blocks = [*(block for message in self.paused for block in _listed(message["content"])), *reply]
        record.outline = _outline(blocks)
        signatures = [entry for entry in record.outline if entry[0] == "#"]
        if self.refused and not signatures:  # Then there is no record to remember the refusal by.
            _RECORDS.set(self.refused, True)
        # A paused reply's record serves the rest of it too. Ahead of a fallback, some blocks are not sent back.
        if not signatures or last.reply or any(block["type"] == "fallback" for block in blocks):
            return
        first_run = next(
            run for is_thinking, run in itertools.groupby(blocks, lambda b: b["type"] in THINKING) if is_thinking
        )
        record.least, record.may_append = record.outline.index(signatures[0]) + len(list(first_run)), self.may_append
        record.key, record.parent = _hash(self.scope, signatures[0]), self.anchor.key if self.anchor else ""
        record.omitted = sorted(self.dropped.difference(*(earlier.omitted for earlier in self._ancestry(self.anchor))))
        record.position, record.turn, record.time = len(self.rounds) - 1, last.turn_digest, self.now
        if record.prompt == self.own["system"]:
            _RECORDS.set(record.prompt, self.system)
        _RECORDS.set(self.own["tools"], self.tools)
        _TURNS.set(_hash("turn", record.key), _bound(last.turn))
        for signature in signatures:
            _RECORDS.set(_hash(self.scope, signature), vars(record))


# Between the client and the wire.

_REFUSING: set[str] = set()  # Names, such as a deployment's, that only a refusal has shown to be a checking model.


def _checks(model: str) -> bool:
    if model in _REFUSING or not (match := MODEL.search(model.lower())):
        return model in _REFUSING
    return (int(match[2]), int(match[3] or 0)) >= CHECKS_SINCE.get(match[1] or match[4], (5, 5))


def _read(request: Any) -> tuple[Json, str] | None:
    """The body and the model of a request for a message: the SDK's, httpx's or that of requests."""
    endpoint = ENDPOINT.search(unquote(urlsplit(str(request.url)).path))
    with contextlib.suppress(ValueError, TypeError, LookupError, RuntimeError):  # Then it is some other service's.
        if endpoint and request.method.upper() == "POST":
            if hasattr(request, "options"):
                body = {**request.json, **(request.options.extra_json or {})}
            else:
                body = json.loads(request.body if hasattr(request, "body") else request.content)
            # The server holds the history of a thread that goes on.
            if body["messages"] and "previous_message_id" not in str(body.get("thread")):
                return body, str(body.get("model") or endpoint[1])
    return None


async def _rewritten(request: Any, plan: _Plan, client: Any) -> Any:
    if (body := plan.body()) is None:
        return request
    headers = {name.lower(): value for name, value in request.headers.items()}
    if plan.betas and "/invoke" in str(request.url):
        body["anthropic_beta"] = sorted({*body.get("anthropic_beta", ()), *plan.betas})
    elif plan.betas:
        defaults = client.default_headers if hasattr(request, "options") else {}  # Some releases add them later.
        given = headers.get("anthropic-beta", defaults.get("anthropic-beta"))
        betas = [beta.strip() for beta in given.split(",")] if isinstance(given, str) else []
        headers["anthropic-beta"] = ",".join(dict.fromkeys(filter(None, [*betas, *sorted(plan.betas)])))
    if hasattr(request, "options"):
        request = request.copy(body=body, headers=headers)
        request.options.extra_json = {}  # The body has it all. Still merging makes the SDK leave out each `omit`.
        return request
    content = json.dumps(body, separators=(",", ":")).encode()
    headers["content-length"] = str(len(content))
    if hasattr(request, "body"):
        request = request.copy()
        request.body = content
        request.headers.update(headers)
        return request
    new = type(request)(request.method, request.url, headers=headers, content=content, extensions=request.extensions)
    if _is_signed_for_aws(request):
        await _settled(client._prepare_request(new))
    return new


def _is_signed_for_aws(request: Any) -> bool:
    return str(request.headers.get("authorization")).startswith("AWS4-")


async def _exchange(request: Any, send: Callable[[Any], Any], client: Any = None) -> Any:
    """Sends a request as planned, and once more if it is refused. A request that cannot be planned goes as it is."""
    if SENDING.get() or (not client and _is_signed_for_aws(request)) or not (found := _read(request)):
        return await _settled(send(request))
    body, model = found
    has_inline_tools = not re.search("Bedrock|Vertex|/invoke|awPredict", f"{type(client)} {request.url}")
    plan, outgoing = None, request
    with _surviving("plan a request"):
        planned = _Plan(body, model, has_inline_tools) if _checks(model) else None
        if planned and not (planned.wants_refusal and planned.lost):
            plan, outgoing = planned, await _rewritten(request, planned, client)
    response, error = await _attempt(send, outgoing, plan)
    retry = None
    with _surviving("plan a retry"):
        if MISMATCH in error and not _checks(model):
            _REFUSING.add(model)
            plan = _Plan(body, model, has_inline_tools)
        if error and plan and plan.retries(error):
            retry = await _rewritten(request, plan, client)
    if retry is not None:
        response, _ = await _attempt(send, retry, plan)
    with _surviving("follow a reply"):
        if plan and response.status_code == 200:
            if plan.lost:
                log.warning(
                    "The guard left out the thinking of earlier replies (%d): %s changed", plan.lost, plan.cause
                )
            _Listener(plan, getattr(response, "http_response", response))
    return response


async def _attempt(send: Callable[[Any], Any], request: Any, plan: _Plan | None) -> tuple[Any, str]:
    """The response, and its text if it is a 400."""
    token = SENDING.set(plan)
    try:
        response = await _settled(sent := send(request))
    finally:
        SENDING.reset(token)
    http = getattr(response, "http_response", response)
    if getattr(http, "status_code", None) != 400:
        return response, ""
    if hasattr(http, "read"):
        await _settled(http.aread() if inspect.isawaitable(sent) else http.read())
    return response, str(http.text)


class _Listener:
    """Finds the signatures in a reply as the program reads it, and holds nothing back."""

    def __init__(self, plan: _Plan, response: Any) -> None:
        self.plan: _Plan | None = plan
        self.is_stream = "stream" in response.headers.get("content-type", "")
        self.unread, self.blocks = b"", list[Json]()
        if getattr(response, "is_stream_consumed", False) or getattr(response, "_content_consumed", False):
            self._feed(response.content, is_last=True)
            return
        for name, follow in (("iter_bytes", self._iter), ("iter_content", self._iter), ("aiter_bytes", self._aiter)):
            if hasattr(response, name):
                setattr(response, name, functools.partial(follow, getattr(response, name)))

    def _iter(self, read: Callable[..., Any], *args: Any, **options: Any) -> Iterator[Any]:
        for piece in read(*args, **options):
            self._feed(piece.encode() if isinstance(piece, str) else piece)
            yield piece
        self._feed(b"", is_last=True)

    async def _aiter(self, read: Callable[..., Any], *args: Any, **options: Any) -> AsyncIterator[bytes]:
        pieces = read(*args, **options)
        try:
            async for piece in pieces:
                self._feed(piece)
                yield piece
        finally:
            await pieces.aclose()
        self._feed(b"", is_last=True)

    def _feed(self, piece: bytes, is_last: bool = False) -> None:
        plan, self.plan = self.plan, None  # It stays None once there is nothing more to learn, or after a fault.
        if not plan:
            return
        with _surviving("follow a reply"):
            self.unread += piece
            if self.is_stream:
                self._read_events()
            elif is_last:
                self.blocks = json.loads(self.unread).get("content") or []
            if is_last or self.blocks[-1:] == [{"type": "message_delta"}]:
                plan.learn(self.blocks)
            else:
                self.plan = plan

    def _read_events(self) -> None:
        matches = list(EVENT.finditer(self.unread))
        self.unread = self.unread[matches[-1].end() if matches else 0 :]
        for event in (json.loads(match[1] or base64.b64decode(match[2])) for match in matches):
            if event.get("type") in ("content_block_start", "message_delta"):
                self.blocks.append(event.get("content_block", {"type": "message_delta"}))
            elif signature := event.get("delta", {}).get("signature"):
                self.blocks[-1]["signature"] = signature


async def _settled(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result


def _hook(exchange: Callable[..., Coroutine[Any, Any, Any]], http: Any) -> Any:
    """An exchange as a sync or an async function. Over a sync client it never has to wait, so it needs no loop."""

    def run(*args: Any, **options: Any) -> Any:
        try:
            exchange(*args, **options).send(None)
        except StopIteration as end:
            return end.value

    async def run_async(*args: Any, **options: Any) -> Any:
        return await exchange(*args, **options)

    return run_async if hasattr(http, "aclose") else run


def _with_middleware(client: Any) -> Any:
    """A copy with the SDK's own hook, if there is one and the program cannot tell the copy from its client."""
    # A subclass may allow no copy. Behind middleware, Bedrock's raw stream comes in another format.
    if not _is_from_sdk(client) or type(client).__name__.endswith("Bedrock"):
        return None
    with contextlib.suppress(Exception):
        others = [hook for hook in client.middleware if not _is_ours(hook)]
        hook = _hook(lambda request, call_next: _exchange(request, call_next, copy), client._client)
        copy = type(client).copy(client, middleware=[*others, hook])
        settings = (name for name, value in vars(client).items() if not _is_from_sdk(value))
        kept = (getattr(copy, name) == getattr(client, name) or "middleware" in name for name in settings)
        # Some releases lose AWS settings, and none keeps a wrapper or a stub that was put on a method.
        return copy if copy._client is client._client and all(kept) and not _has_patched_resource(client) else None
    return None


def _has_patched_resource(owner: Any) -> bool:
    resources = (value for name, value in vars(owner).items() if name in ("beta", "messages"))
    return any(
        {"create", "stream", "parse"} & vars(resource).keys() or _has_patched_resource(resource)
        for resource in resources
    )


def _is_from_sdk(value: object) -> bool:
    return type(value).__module__.partition(".")[0] == "anthropic"


def _is_ours(hook: object) -> bool:
    return getattr(hook, "__module__", None) == __name__


def _add_proxy(client: Any) -> None:
    http = client._client
    client._client = _Proxy(http.wrapped if isinstance(http, _Proxy) and _is_ours(http.send) else http, client)


class _Proxy:
    """Stands in for the HTTP client of an SDK client. That may be the program's own, which must stay as it is."""

    def __init__(self, http: Any, client: Any) -> None:
        def exchange(request: Any, **options: Any) -> Coroutine[Any, Any, Any]:
            return _exchange(request, functools.partial(http.send, **options), client)

        vars(self).update(wrapped=http, send=_hook(exchange, http))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "wrapped"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self).update(send=value) if name == "send" else setattr(self.wrapped, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.wrapped, name)

    __class__ = property(lambda self: type(self.wrapped))  # The SDK checks it when it copies a client.


def _wrap_send(owner: Any) -> None:
    """On an HTTP client, or on its class."""
    own = vars(owner).get("send")

    def exchange(*args: Any, **options: Any) -> Coroutine[Any, Any, Any]:
        *receiver, request = (*args, options.pop("request")) if "request" in options else args
        send = own or functools.partial(type(owner).send, owner)  # Looked up late, since a test may replace it.
        return _exchange(request, lambda outgoing: send(*receiver, outgoing, **options))

    if not _is_ours(own):
        owner.send = _hook(exchange, owner)
