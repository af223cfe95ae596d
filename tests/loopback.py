"""A Messages API on the loopback interface that enforces the contract, and a way to run programs against it."""

import contextlib
import hashlib
import io
import json
import os
import runpy
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

from prefixlint.analyzer.contract import wire
from prefixlint.analyzer.contract.models import MISMATCH, THINKING, model

QUESTIONS = "one\ntwo\nthree login\nfour\nfive readonly\nsix\nseven login\neight\n"


def prefix_digest(body, count):
    said = [
        (one["role"], one.get("clear_at"), [b for b in wire.blocks(one["content"]) if b["type"] not in THINKING])
        for one in body["messages"][:count]
    ]
    tools = sorted((one for one in wire.bound_tools(body) if not one.get("defer_loading")), key=lambda one: one["name"])
    return hashlib.sha256(wire.canonical([wire.blocks(body.get("system")), tools, said]).encode()).hexdigest()[:12]


def seals(body):
    """Each replayed thinking block's message, with the prefix, own id and predecessor in its signature."""
    for at, message in enumerate(body["messages"]):
        for block in wire.blocks(message["content"]):
            if block["type"] in THINKING:
                yield at, *(block.get("signature") or block["data"]).split("/")


def refusal(body, betas):
    judged = model(body["model"])
    for at, why in wire.misplaced(body, judged):
        return f"messages.{at}: {why}"
    for beta in wire.missing_betas(body, betas):
        return f"{beta}: Extra inputs are not permitted"
    if body["messages"][-1]["role"] == "assistant":
        return "This model does not support assistant message prefill."
    last = None
    for at, prefix, own, predecessor in seals(body) if judged.checks else ():
        if prefix != prefix_digest(body, at) or last not in (None, predecessor):
            return f"messages.{at}.content.0: Invalid `signature` in `thinking` block. {MISMATCH}."
        last = own
    return None


def tools_on_offer(body):
    known = {tool["name"]: tool for tool in body.get("tools") or []}
    offered = {name for name, tool in known.items() if not tool.get("defer_loading")}
    for block in (block for message in body["messages"] for block in wire.blocks(message["content"])):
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
    last = max((at for at, one in enumerate(messages) if one["role"] == "assistant"), default=-1)
    live = [one for at, one in enumerate(messages) if at > last or (one["role"] == "system" and "clear_at" not in one)]
    contents = [body.get("system"), *(one["content"] for one in live)]
    return "\n".join(block.get("text", "") for content in contents for block in wire.blocks(content))


@dataclass
class Api:
    """Where tools are on offer, it calls one before it answers."""

    enforces: bool = True
    fails_at: int | None = None
    refusals: list = field(default_factory=list)
    exchanges: list = field(default_factory=list)
    output: str = ""

    def answer(self, body, header):
        why = refusal(body, {name.strip() for name in header.split(",")})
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
        content = [*(thinking if model(body["model"]).thinks else []), {"type": "text", "text": f"answer {number}"}]
        turn = next(
            one for one in reversed(body["messages"]) if one["role"] == "assistant" or one is body["messages"][0]
        )
        has_called = any(block["type"] == "tool_use" for block in wire.blocks(turn["content"]))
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
        pieces = (f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in (events(response) if streams else ()))
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if streams else "application/json")
        self.send_header("x-should-retry", "false")
        self.end_headers()
        self.wfile.write(("".join(pieces) or json.dumps(response)).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(api):
    """Every SDK client made inside gets the loopback address and a dummy key."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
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
