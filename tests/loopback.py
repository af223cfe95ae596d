"""A Messages API on the loopback interface that enforces the contract, and a way to run programs against it.

It states the contract for itself and imports nothing of prefixlint, so that the two can disagree.
"""

import contextlib
import hashlib
import io
import json
import os
import re
import runpy
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

QUESTIONS = "one\ntwo\nthree login\nfour\nfive readonly\nsix\nseven login\neight\n"
MISMATCH = "The block is bound to a different conversation"
THINKING = ("thinking", "redacted_thinking")
CHECKS = re.compile(r"(fable|mythos)-5-[1-9]|(opus|sonnet|haiku)-5-[5-9]")
THINKS = re.compile(r"(fable|mythos|opus|sonnet)-5|haiku-5-[5-9]")
TAKES_SYSTEM_ROLE = re.compile(r"(fable|mythos|opus)-5|(sonnet|haiku)-5-[5-9]|opus-4-8")
BETAS = {
    '"clear_at"': "mid-conversation-system-clear-at-",
    '"tool_reference"': "mid-conversation-tool-changes-|inline-tools-",
    '"tool_definition"': "inline-tools-",
    '"compact_20260112"': "compact-2026-01-12",
    '"clear_tool_uses_20250919"': "context-management-",
    '"block_binding"': "thinking-binding-controls-",
}


def bound(value):
    """Without the fields that thinking is not bound to."""
    if isinstance(value, dict):
        return {key: bound(item) for key, item in value.items() if item is not None and key != "cache_control"}
    return [bound(item) for item in value] if isinstance(value, list) else value


def blocks(content):
    given = [{"type": "text", "text": content}] if isinstance(content, str) else bound(content or [])
    trimmed = [block | {"text": block["text"].strip()} if "text" in block else block for block in given]
    return [block for block in trimmed if block.get("text") != ""]


def prefix_digest(body, count):
    said = [
        (
            message["role"],
            message.get("clear_at"),
            [block for block in blocks(message["content"]) if block["type"] not in THINKING],
        )
        for message in body["messages"][:count]
    ]
    tools = {tool["name"]: tool for tool in bound(body.get("tools") or []) if not tool.get("defer_loading")}
    prefix = json.dumps([blocks(body.get("system")), tools, said], sort_keys=True)
    return hashlib.sha256(prefix.encode()).hexdigest()[:12]


def seals(body):
    """Each replayed thinking block's message, with the prefix, own id and predecessor in its signature."""
    for at, message in enumerate(body["messages"]):
        for block in blocks(message["content"]):
            if block["type"] in THINKING:
                yield at, *(block.get("signature") or block["data"]).split("/")


def refusal(body, header):
    roles = " ".join(message["role"] for message in body["messages"] if message["content"])
    if "system" in roles and not TAKES_SYSTEM_ROLE.search(body["model"]):
        return "role 'system' is not supported on this model"
    if re.search("^system|assistant system|system user", roles):
        return f"a system message is out of place: {roles}"
    for feature, beta in BETAS.items():
        if feature in json.dumps(body) and not re.search(beta, header):
            return f"{feature}: Extra inputs are not permitted"
    if body["messages"][-1]["role"] == "assistant":
        return "This model does not support assistant message prefill."
    last = None
    for at, prefix, own, predecessor in seals(body) if CHECKS.search(body["model"]) else ():
        if prefix != prefix_digest(body, at) or last not in (None, predecessor):
            return f"messages.{at}.content.0: {MISMATCH}."
        last = own
    return None


def tools_on_offer(body):
    known = {tool["name"]: tool for tool in body.get("tools") or []}
    offered = {name for name, tool in known.items() if not tool.get("defer_loading")}
    for block in (block for message in body["messages"] for block in blocks(message["content"])):
        if block["type"] in ("tool_addition", "tool_removal"):
            tool = block["tool"].get("definition") or known[block["tool"]["name"]]
            known[tool["name"]] = tool
            (offered.add if block["type"] == "tool_addition" else offered.discard)(tool["name"])
    if (body.get("tool_choice") or {}).get("type") == "none":
        return {}
    return {name: known[name].get("description") for name in sorted(offered)}


def text_in_force(body):
    """The instructions that apply, and the turn to be answered."""
    messages = body["messages"]
    last = max((at for at, message in enumerate(messages) if message["role"] == "assistant"), default=-1)
    live = [
        message
        for at, message in enumerate(messages)
        if at > last or (message["role"] == "system" and "clear_at" not in message)
    ]
    contents = [body.get("system"), *(message["content"] for message in live)]
    return "\n".join(block.get("text", "") for content in contents for block in blocks(content))


@dataclass
class Api:
    """Where tools are on offer, it calls one before it answers."""

    enforces: bool = True
    fails_at: int | None = None
    compacts_at: int | None = None
    """Which reply begins with a compaction block, if its request allows one."""
    refusals: list = field(default_factory=list)
    exchanges: list = field(default_factory=list)
    output: str = ""

    def answer(self, body, header):
        why = refusal(body, header)
        self.refusals += [why] if why else []
        if why and self.enforces:
            status, response = 400, {"type": "error", "error": {"type": "invalid_request_error", "message": why}}
        elif len(self.exchanges) == self.fails_at:
            status, response = 529, {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        else:
            status, response = 200, self.reply(body)
        self.exchanges.append({"request": body, "headers": {"anthropic-beta": header}, "response": response})
        return status, response

    def reply(self, body):
        number, prefix = len(self.exchanges), prefix_digest(body, len(body["messages"]))
        ids = [next((own for _, _, own, _ in reversed(list(seals(body)))), ""), *(f"{number}{c}" for c in "abcd")]
        seal = [f"{prefix}/{own}/{predecessor}" for predecessor, own in zip(ids, ids[1:], strict=False)]
        thinking = [
            {"type": "thinking", "thinking": "consider", "signature": seal[0]},
            {"type": "thinking", "thinking": "", "signature": seal[1]},
            {"type": "redacted_thinking", "data": seal[2]},
            {"type": "thinking", "thinking": "decide", "signature": seal[3]},
        ]
        content = [*(thinking if THINKS.search(body["model"]) else []), {"type": "text", "text": f"answer {number}"}]
        if number == self.compacts_at and "compact_20260112" in json.dumps(body.get("context_management")):
            content.insert(0, {"type": "compaction", "content": "A summary."})
        turn = next(
            message
            for message in reversed(body["messages"])
            if message["role"] == "assistant" or message is body["messages"][0]
        )
        has_called = any(block["type"] == "tool_use" for block in blocks(turn["content"]))
        if (tools := list(tools_on_offer(body))) and not has_called:
            content.append({"type": "tool_use", "id": f"toolu_{number}", "name": tools[-1], "input": {}})
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "tool_use" if content[-1]["type"] == "tool_use" else "end_turn",
            "usage": {"input_tokens": 10, "output_tokens": 10},
        }


def events(message):
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        growing = [key for key in ("text", "thinking", "signature") if key in block]
        yield {"type": "content_block_start", "index": index, "content_block": block | dict.fromkeys(growing, "")}
        for key in growing:
            yield {"type": "content_block_delta", "index": index, "delta": {"type": f"{key}_delta", key: block[key]}}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status, response = self.server.api.answer(body, self.headers.get("anthropic-beta", ""))
        streams = body.get("stream") and status == 200
        pieces = (
            f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in (events(response) if streams else ())
        )
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if streams else "application/json")
        self.send_header("x-should-retry", "false")
        self.end_headers()
        self.wfile.write(("".join(pieces) or json.dumps(response)).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(api, handler=Handler):
    """Every SDK client made inside gets the loopback address and a dummy key."""
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        server.api = api
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        settings = {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}", "ANTHROPIC_API_KEY": "dummy"}
        try:
            with mock.patch.dict(os.environ, {**settings, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}):
                yield
        finally:
            server.shutdown()


def run(folder, **behaviour):
    """Run a corpus program's `main.py` through the real SDK."""
    import anthropic

    api, output = Api(**behaviour), io.StringIO()
    own = [path.stem for path in folder.iterdir() if path.suffix != ".toml"]
    with serving(api), mock.patch.multiple(sys, stdin=io.StringIO(QUESTIONS), stdout=output, dont_write_bytecode=True):
        sys.path.insert(0, str(folder))
        try:
            runpy.run_path(str(folder / "main.py"), run_name="__main__")
        except anthropic.APIStatusError as error:
            print(f"stopped by a {error.status_code}")
        finally:
            sys.path.remove(str(folder))
            sys.path_importer_cache.pop(str(folder), None)
            for name in [name for name in sys.modules if name.partition(".")[0] in own]:
                del sys.modules[name]
    api.output = output.getvalue()
    return api
