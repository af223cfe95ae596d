"""Serves the stand-in on the loopback interface."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from prefixlint.audit import chat, streams, traffic
from prefixlint.runtime.loopback import body_of, headers_of, listening
from prefixlint.runtime.probe import log, routes
from prefixlint.runtime.scenario import ERRORS
from prefixlint.runtime.stand_in import Refused, StandIn

JSON, EVENTS = "application/json", "text/event-stream"
FIRST_WORD_S = 10
"""How long to wait for a tunnel's first byte. Silence means a protocol in which the server speaks first."""


class Handler(BaseHTTPRequestHandler):
    def __init__(self, stand_in: StandIn, folder: str, *args: Any) -> None:
        self.stand_in, self.folder = stand_in, folder
        self.entry: log.Entry | None = None
        self.tunnel = ""
        """The origin that a client has asked to be connected to."""
        super().__init__(*args)

    def do_POST(self) -> None:
        """Handles a direct request, or one with an absolute URL that a process without the probe sends to its proxy."""
        self.path, data = self.tunnel + self.path, body_of(self)
        request = routes.outgoing(self.command, self.path, headers_of(self), data)
        if not request.host or routes.is_claude(request) or self.path.startswith(self.stand_in.url + "/"):
            is_unseen = log.STACK not in self.headers and routes.is_claude(request)
            self.entry = log.recorded(self.folder, request, stack=[]) if is_unseen else None
            self._reply(request.path, request.body or b"")
        elif routes.may_be_claude(request):
            self._stop(request.host)
        else:
            self._relay(data)

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_POST

    def do_CONNECT(self) -> None:
        """Accepts a tunnel only if it carries plain HTTP, which is then handled like any other request.

        Node.js asks for a tunnel even for plain HTTP. TLS is stopped, since its content cannot be inspected.
        """
        host, _, port = self.path.rpartition(":")
        if port == "443" or routes.HOST.search(host):
            return self._stop(host)
        self.send_response(200)
        self.end_headers()
        self.connection.settimeout(FIRST_WORD_S)
        with suppress(TimeoutError):
            opening = self.connection.recv(1, socket.MSG_PEEK)
            if not opening or opening.isupper():
                self.connection.settimeout(None)
                self.tunnel = f"http://{self.path}"
                return self.handle_one_request()
        return self.stand_in.stopped.append(host)

    def _stop(self, host: str) -> None:
        self.stand_in.stopped.append(host)
        self.send_error(403, "stopped by prefixlint --offline")

    def _relay(self, data: bytes) -> None:
        url = urlsplit(self.path)
        per_hop = ("connection", "transfer-encoding")
        kept = [f"{name}: {value}" for name, value in self.headers.items() if not name.lower().endswith(per_hop)]
        kept += [f"Content-Length: {len(data)}"] * ("transfer-encoding" in self.headers)
        target = urlunsplit(("", "", url.path or "/", url.query, ""))
        head = "\r\n".join([f"{self.command} {target} {self.request_version}", *kept, "Connection: close", "", ""])
        # On failure the client finds its connection closed, much as if it had made the call itself.
        with suppress(OSError), socket.create_connection((url.hostname, url.port or 80)) as upstream:
            upstream.sendall(head.encode("latin-1") + data)
            while piece := upstream.recv(2**16):
                self.wfile.write(piece)

    def _reply(self, path: str, data: bytes) -> None:
        try:
            self._send(200, *self._answer(path, data))
        except (Refused, ValueError, LookupError, TypeError, AttributeError) as error:
            why = str(error) if isinstance(error, Refused) else f"not a Messages API request ({error!r})"
            status = error.status if isinstance(error, Refused) else 400
            self._send(
                status,
                JSON,
                json.dumps(
                    {"type": "error", "error": {"type": ERRORS.get(status, "permission_error"), "message": why}}
                ),
            )

    def _answer(self, path: str, data: bytes) -> tuple[str, str]:
        if path.endswith("/count_tokens") or "count-tokens" in path:
            return JSON, json.dumps({"input_tokens": self.stand_in.count(json.loads(data))})
        body = traffic.request(path, data) if data else None
        if body is None or path.endswith("-response-stream"):
            raise Refused(f"prefixlint's stand-in does not answer {path}")
        betas = [*headers_of(self).get("anthropic-beta", "").split(","), *body.get("anthropic_beta", ())]
        stack = json.loads(self.headers.get(log.STACK, "[]"))
        message = self.stand_in.answer(body, {name.strip() for name in betas}, stack)
        if not body.get("stream"):
            return JSON, json.dumps(chat.completion(message) if traffic.is_chat(path) else message)
        if traffic.is_chat(path):
            return EVENTS, streams.write(chat.split(message)) + "data: [DONE]\n\n"
        return EVENTS, streams.write(streams.split(message))

    def _send(self, status: int, kind: str, text: str) -> None:
        if self.entry:
            self.entry.read(text)
        self.send_response(status)
        self.send_header("x-should-retry", "false")  # A retry by the SDK would hide the error from the program.
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_: Any, **__: Any) -> None:
        """Logs nothing, since standard error belongs to the user's command."""


@contextmanager
def serving(stand_in: StandIn, folder: str = "") -> Iterator[int]:
    """Serves the stand-in, and yields its port. Requests from processes without the probe are recorded in `folder`."""
    with listening(partial(Handler, stand_in, folder)) as port:
        stand_in.url = f"http://127.0.0.1:{port}"
        yield port


def environment(stand_in: StandIn) -> dict[str, str]:
    """The environment variables of an offline run.

    The base URL is for programs that cannot load the probe. The last one stops LiteLLM from fetching its price list at
    import.
    """
    return {
        "ANTHROPIC_BASE_URL": stand_in.url,
        "ANTHROPIC_API_KEY": "prefixlint-offline",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
