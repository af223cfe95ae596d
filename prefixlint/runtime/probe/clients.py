"""Patches each HTTP client to log requests to Claude and, offline, to redirect them to the stand-in."""

from __future__ import annotations

import contextvars
import io
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from .imports import wrap
from .log import LOG, Entry

STOPPED = "prefixlint --offline stopped a request that may be for Claude, from a client that it cannot answer"
IN_PROCESS = ("ASGITransport", "WSGITransport", "_TestClientTransport")
"""The transports through which a test calls the program's own application, without a network."""
UNREADABLE = object()
UNREAD: Any = weakref.WeakKeyDictionary()
"""The log entry of each response whose body the program has yet to read."""
IS_LOGGED = contextvars.ContextVar("is_logged", default=False)
"""Set while one client sends through another, so that the inner one does not handle the request again."""


def _decided(send: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    token = IS_LOGGED.set(True)
    try:
        return send(*args, **kwargs)
    finally:
        IS_LOGGED.reset(token)


def _ask_stand_in(entry: Entry) -> Any:
    import http.client

    connection = http.client.HTTPConnection("127.0.0.1", LOG.port)
    connection.request("POST", entry.path, entry.body, {**entry.headers, "Connection": "close"})
    return connection.getresponse()


def _follow(response: Any, entry: Entry) -> Any:
    if isinstance(content := vars(response).get("_content"), bytes):
        entry.read(content)
    else:
        UNREAD[response] = entry
    return response


def _pieces(original: Callable[..., Any], response: Any, *args: Any, **kwargs: Any) -> Any:
    entry, pieces = UNREAD.pop(response, None), original(response, *args, **kwargs)
    if not entry:
        return pieces
    return _copied_async(pieces, entry) if hasattr(pieces, "__aiter__") else _copied(pieces, entry)


def _copied(pieces: Any, entry: Entry) -> Iterator[Any]:
    for piece in pieces:
        entry.read(piece)
        yield piece


async def _copied_async(pieces: Any, entry: Entry) -> AsyncIterator[Any]:
    try:
        async for piece in pieces:
            entry.read(piece)
            yield piece
    finally:
        await pieces.aclose()


class Transport:
    """Wraps whichever transport an httpx client picked, including a mock."""

    def __init__(self, httpx: Any, inner: Any) -> None:
        self.httpx, self.inner = httpx, inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def _begin(self, request: Any) -> Entry | None:
        body, may_leave = getattr(request, "_content", UNREADABLE), type(self.inner).__name__ not in IN_PROCESS
        return LOG.begin(request.method, str(request.url), request.headers, body, may_leave)

    def _offline(self, entry: Entry) -> Any:
        with _ask_stand_in(entry) as answer:
            stream = self.httpx.ByteStream(answer.read())
            return self.httpx.Response(answer.status, headers=answer.getheaders(), stream=stream)

    def handle_request(self, request: Any) -> Any:
        if not (entry := self._begin(request)):
            return self.inner.handle_request(request)
        return _follow(self._offline(entry) if LOG.port else self.inner.handle_request(request), entry)

    async def handle_async_request(self, request: Any) -> Any:
        if not (entry := self._begin(request)):
            return await self.inner.handle_async_request(request)
        token = IS_LOGGED.set(True)
        try:
            return _follow(self._offline(entry) if LOG.port else await self.inner.handle_async_request(request), entry)
        finally:
            IS_LOGGED.reset(token)


def _patch_httpx(httpx: Any) -> None:
    def pick(original: Callable[..., Any], client: Any, url: Any) -> Any:
        return Transport(httpx, original(client, url)) if LOG.is_active else original(client, url)

    for client in (httpx.Client, httpx.AsyncClient):
        wrap(client, "_transport_for_url", pick)
    for name in ("iter_bytes", "aiter_bytes"):
        wrap(httpx.Response, name, _pieces)


def _patch_requests(requests: Any) -> None:
    def send(original: Callable[..., Any], adapter: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        entry = LOG.begin(request.method, request.url, request.headers, request.body)
        if not entry or not LOG.port:
            response = _decided(original, adapter, request, *args, **kwargs)
            return _follow(response, entry) if entry else response
        response = requests.Response()
        with _ask_stand_in(entry) as answer:
            response.status_code, response.reason, response.raw = (
                answer.status,
                answer.reason,
                io.BytesIO(answer.read()),
            )
            response.headers.update(answer.getheaders())
        response.request, response.url, response.encoding = request, request.url, "utf-8"
        return _follow(response, entry)

    wrap(requests.adapters.HTTPAdapter, "send", send)
    wrap(requests.Response, "iter_content", _pieces)


def _patch_aiohttp(aiohttp: Any) -> None:
    streams: dict[int, Entry] = {}

    async def send(original: Callable[..., Any], session: Any, method: str, url: Any, **kwargs: Any) -> Any:
        entry = _aiohttp_entry(session, method, url, kwargs) if LOG.is_active and not IS_LOGGED.get() else None
        if not entry:
            return await original(session, method, url, **kwargs)
        check = session._raise_for_status if kwargs.get("raise_for_status") is None else kwargs["raise_for_status"]

        async def arrived(response: Any) -> None:
            entry.read(b"".join(response.content._buffer))
            streams[id(response.content)] = entry
            weakref.finalize(response, streams.pop, id(response.content), None)
            if LOG.port:
                await response.content.wait_eof()
            if callable(check):
                await check(response)
            elif check:
                response.raise_for_status()

        if not LOG.port:
            return await original(session, method, url, **{**kwargs, "raise_for_status": arrived})
        # A fresh session has none of the program's proxies or keys.
        async with aiohttp.ClientSession(read_bufsize=2**24, raise_for_status=arrived) as plain:
            url = f"http://127.0.0.1:{LOG.port}{entry.path}"
            return await original(plain, "POST", url, data=entry.body, headers=entry.headers)

    def feed(original: Callable[..., Any], stream: Any, data: bytes, *size: Any) -> Any:
        if entry := streams.get(id(stream)):
            entry.read(data)
        return original(stream, data, *size)

    wrap(aiohttp.ClientSession, "_request", send)
    wrap(aiohttp.StreamReader, "feed_data", feed)


def _aiohttp_entry(session: Any, method: str, url: Any, options: dict[str, Any]) -> Entry | None:
    body = options.get("data") if options.get("json") is None else session._json_serialize(options["json"])
    headers = {**session.headers, **dict(options.get("headers") or ())}
    return LOG.begin(method, str(session._build_url(url)), headers, body)


def _patch_urllib(urllib: Any) -> None:
    def send(original: Callable[..., Any], handler: Any, kind: Any, request: Any, **kwargs: Any) -> Any:
        entry = LOG.begin(request.get_method(), request.full_url, dict(request.header_items()), request.data)
        if not entry:
            return _decided(original, handler, kind, request, **kwargs)
        response = _ask_stand_in(entry) if LOG.port else original(handler, kind, request, **kwargs)
        response.url, response.msg = request.full_url, response.reason
        _copy_reads(response, entry)
        return response

    wrap(urllib.AbstractHTTPHandler, "do_open", send)


def _copy_reads(response: Any, entry: Entry) -> None:
    """Logs what is read from the response. The read methods call each other, so only the outermost call is logged."""
    depth = 0

    def read(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        nonlocal depth
        depth += 1
        try:
            result = original(*args, **kwargs)
        finally:
            depth -= 1
        if not depth:
            entry.read(args[0][:result] if isinstance(result, int) else result)
        return result

    for name in ("read", "read1", "readline", "readinto"):
        wrap(response, name, read)


def _guard(connection: Any, method: str, path: str, headers: Any, body: Any) -> None:
    """Offline, a client that cannot be redirected, such as botocore's, is stopped before it sends anything."""
    host = getattr(connection, "_tunnel_host", None) or connection.host
    if not LOG.port or IS_LOGGED.get() or (host, connection.port) == ("127.0.0.1", LOG.port):
        return
    url = path if "://" in path else f"http://{'[' + host + ']' if ':' in host else host}{path}"
    if LOG.stop(method, url, headers or {}, body):
        raise RuntimeError(STOPPED)


def _request(original: Callable[..., Any], connection: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
    given = {**dict(zip(("body", "headers"), args)), **kwargs}
    _guard(connection, method, url, given.get("headers"), given.get("body"))
    return _decided(original, connection, method, url, *args, **kwargs)


def _patch_http(http: Any) -> None:
    def end(original: Callable[..., Any], connection: Any, message_body: Any = None, **kwargs: Any) -> Any:
        """Checks a request that is built one header at a time, and whose body may be yet to come."""
        if LOG.port and connection._buffer:
            first, *rest = (line.decode("latin-1") for line in connection._buffer)
            method, path = first.split()[:2]
            _guard(connection, method, path, dict(header.split(": ", 1) for header in rest), message_body or UNREADABLE)
        return original(connection, message_body, **kwargs)

    wrap(http.HTTPConnection, "request", _request)
    wrap(http.HTTPConnection, "endheaders", end)


def _resolve(original: Callable[..., Any], host: Any, *args: Any, **kwargs: Any) -> Any:
    """Offline, stops DNS lookups of Anthropic's hosts: the last barrier, for clients that no other patch covers."""
    name = host.decode("latin-1") if isinstance(host, bytes) else str(host)
    if ":" not in name and LOG.stop("CONNECT", f"//{name}", {}, None):
        raise RuntimeError(STOPPED)
    return original(host, *args, **kwargs)


PATCHES: dict[str, Callable[[Any], None]] = {
    "httpx": _patch_httpx,
    "httpx2": _patch_httpx,
    "requests": _patch_requests,
    "aiohttp": _patch_aiohttp,
    "urllib.request": _patch_urllib,
    "http.client": _patch_http,
    "urllib3.connection": lambda module: wrap(module.HTTPConnection, "request", _request),
    "socket": lambda module: wrap(module, "getaddrinfo", _resolve),
}
