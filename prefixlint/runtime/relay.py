"""Forwards a program's requests to the API unchanged and records them, whatever the program's language."""

import http.client
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from http.server import BaseHTTPRequestHandler
from typing import Any, cast
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

from prefixlint.audit import bodies
from prefixlint.audit.capture import BadLine
from prefixlint.check.settings import UsageError
from prefixlint.runtime.loopback import body_of, headers_of, listening
from prefixlint.runtime.probe import log, routes

API = "https://api.anthropic.com"
PER_HOP = ("host", "connection", "keep-alive", "transfer-encoding")
PATIENCE_S = 600
FAILURES = (OSError, http.client.HTTPException)


class Handler(BaseHTTPRequestHandler):
    timeout, protocol_version = PATIENCE_S, "HTTP/1.1"

    def __init__(self, upstream: SplitResult, folder: str, say: Callable[[str], None], *args: Any) -> None:
        self.upstream, self.folder, self.say = upstream, folder, say
        super().__init__(*args)

    def do_POST(self) -> None:
        data, self.close_connection = body_of(self), True
        request = routes.outgoing(self.command, self.path, headers_of(self), data)
        entry = log.recorded(self.folder, request, stack=[], relayed=True) if routes.is_claude(request) else None
        kind = http.client.HTTPSConnection if self.upstream.scheme == "https" else http.client.HTTPConnection
        # On failure the client finds its connection closed, much as if it had made the call itself.
        with suppress(*FAILURES), closing(kind(self.upstream.netloc, timeout=PATIENCE_S)) as connection:
            self._pass_back(self._pass_on(connection, data, entry), entry)

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_POST

    def _pass_on(
        self, connection: http.client.HTTPConnection, data: bytes, entry: log.Entry | None
    ) -> http.client.HTTPResponse:
        headers = self.headers  # Unlike a dict, it keeps a header that comes in several lines.
        for name in PER_HOP:
            del headers[name]
        try:
            path = upstream_path(self.upstream, self.path)
            connection.request(self.command, path, data or None, cast("Mapping[str, str]", headers))
            return connection.getresponse()
        except FAILURES as error:
            why = f"the relay could not reach {self.upstream.netloc}: {error}"
            self.say(f"prefixlint: {why}")
            if entry:
                entry.read(json.dumps({"error": {"message": why}}))
            raise

    def _pass_back(self, response: http.client.HTTPResponse, entry: log.Entry | None) -> None:
        self.send_response_only(response.status, response.reason)
        for name, value in (header for header in response.getheaders() if header[0].lower() not in PER_HOP):
            self.send_header(name, value)
        self.send_header("connection", "close")
        if response.chunked:  # So that a stream which breaks off does not seem to have ended.
            self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        pieces = []
        try:
            while piece := response.read1(2**16):
                pieces.append(piece)
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece) if response.chunked else piece)
            self.wfile.write(b"0\r\n\r\n" if response.chunked else b"")
        finally:
            if entry:
                _record(entry, b"".join(pieces), response.getheader("content-encoding", ""))

    def log_message(self, *_: Any, **__: Any) -> None:
        """Logs nothing, since standard error belongs to the user's command."""


def upstream_path(upstream: SplitResult, path: str) -> str:
    """Restores a missing `/v1`, which some clients keep in their default base URL and so omit with any other."""
    is_api = upstream.netloc == urlsplit(API).netloc
    return "/v1" * (is_api and path.startswith(("/messages", "/models", "/files", "/skills"))) + path


def _record(entry: log.Entry, data: bytes, encoding: str) -> None:
    """Logs a response body. It is decompressed first, so that a key quoted in it can be masked."""
    try:
        entry.read(bodies.decoded(data, encoding))
    except BadLine:
        entry.lose()


@contextmanager
def relaying(url: str, folder: str, say: Callable[[str], None]) -> Iterator[dict[str, str]]:
    """Runs the relay, and yields the environment variables that route a program's requests through it."""
    upstream = urlsplit(url)
    if upstream.scheme not in ("http", "https") or not upstream.hostname or upstream.username:
        raise UsageError("--relay needs ANTHROPIC_BASE_URL to be unset, or an http or https URL with no password")
    if getproxies().keys() & {upstream.scheme, "all"} and not proxy_bypass(upstream.hostname):
        raise UsageError(
            f"--relay cannot reach {upstream.hostname} through a proxy; name it in NO_PROXY if it needs none"
        )
    # Requests reach the relay as plain HTTP with the key in them, so they must bypass any proxy.
    own = getproxies().get("no")
    direct = own if own == "*" else ",".join(filter(None, [own, "127.0.0.1"]))  # Within a list, `*` is not all hosts.
    with listening(partial(Handler, upstream, folder, cache(say))) as port:
        yield {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}{upstream.path}", "no_proxy": direct, "NO_PROXY": direct}
