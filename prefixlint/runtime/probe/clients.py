"""Each HTTP client, patched to log requests to Claude and, offline, to give them to the stand-in."""

from __future__ import annotations

import contextvars
import io
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from .imports import wrap
from .log import LOG, Entry

BETA = "anthropic-beta"
UNREAD: Any = weakref.WeakKeyDictionary()
"""The entry of each response whose body the program has yet to read."""
IS_LOGGED = contextvars.ContextVar("is_logged", default=False)
"""Set while one client sends through another, which then has nothing left to decide."""


def _decided(send: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    token = IS_LOGGED.set(True)
    try:
        return send(*args, **kwargs)
    finally:
        IS_LOGGED.reset(token)


def _ask_stand_in(entry: Entry) -> Any:
    """Only the body and the betas go there: no key, and no proxy."""
    import http.client

    connection = http.client.HTTPConnection("127.0.0.1", LOG.port)
    connection.request("POST", entry.path, entry.body, {BETA: entry.betas, "Connection": "close"})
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
    """Stands in front of whichever transport an httpx client picked, a mock included."""

    def __init__(self, httpx: Any, inner: Any) -> None:
        self.httpx, self.inner = httpx, inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def _begin(self, request: Any) -> Entry | None:
        return LOG.begin(request.method, str(request.url), lambda: request.content, request.headers.get(BETA))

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
        return Transport(httpx, original(client, url)) if LOG.watches(str(url)) else original(client, url)

    for client in (httpx.Client, httpx.AsyncClient):
        wrap(client, "_transport_for_url", pick)
    for name in ("iter_bytes", "aiter_bytes"):
        wrap(httpx.Response, name, _pieces)


def _patch_requests(requests: Any) -> None:
    def send(original: Callable[..., Any], adapter: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        entry = LOG.begin(request.method, request.url, request.body, request.headers.get(BETA))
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
    async def send(original: Callable[..., Any], session: Any, method: str, url: Any, **kwargs: Any) -> Any:
        def body() -> Any:
            return kwargs.get("data") or session.json_serialize(kwargs["json"])

        if IS_LOGGED.get() or not LOG.watches(str(url)):
            return await original(session, method, url, **kwargs)
        headers = {
            key.lower(): one for key, one in [*session.headers.items(), *dict(kwargs.get("headers") or ()).items()]
        }
        if not (entry := LOG.begin(method, str(url), body, headers.get(BETA))):
            return await original(session, method, url, **kwargs)
        if LOG.port:
            # A session of its own has none of the program's proxies or keys.
            async with aiohttp.ClientSession(read_bufsize=2**24) as plain:
                url = f"http://127.0.0.1:{LOG.port}{entry.path}"
                response = await original(plain, method, url, data=entry.body, headers={BETA: entry.betas})
                await response.content.wait_eof()
        else:
            response = await original(session, method, url, **kwargs)
        UNREAD[response] = entry
        return response

    async def read(original: Callable[..., Any], response: Any) -> Any:
        data = await original(response)
        if entry := UNREAD.pop(response, None):
            entry.read(data)
        return data

    wrap(aiohttp.ClientSession, "_request", send)
    wrap(aiohttp.ClientResponse, "read", read)


def _patch_urllib(urllib: Any) -> None:
    def send(original: Callable[..., Any], handler: Any, kind: Any, request: Any, **kwargs: Any) -> Any:
        entry = LOG.begin(request.get_method(), request.full_url, request.data, request.get_header(BETA.capitalize()))
        if not entry:
            return _decided(original, handler, kind, request, **kwargs)
        response = _ask_stand_in(entry) if LOG.port else original(handler, kind, request, **kwargs)
        response.url, response.msg = request.full_url, response.reason

        def read(original: Callable[..., Any], *size: Any) -> Any:
            entry.read(data := original(*size))
            return data

        for name in ("read", "readline"):
            wrap(response, name, read)
        return response

    wrap(urllib.AbstractHTTPHandler, "do_open", send)


def _patch_http(http: Any) -> None:
    """Offline, a client that cannot be redirected, such as botocore's, is stopped before it sends anything."""

    def put(original: Callable[..., Any], connection: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        if not IS_LOGGED.get() and LOG.is_escape(method, url, connection.host, connection.port):
            raise RuntimeError("prefixlint --offline stopped a request to Claude from a client that it cannot answer")
        return original(connection, method, url, *args, **kwargs)

    wrap(http.HTTPConnection, "putrequest", put)


PATCHES: dict[str, Callable[[Any], None]] = {
    "httpx": _patch_httpx,
    "httpx2": _patch_httpx,
    "requests": _patch_requests,
    "aiohttp": _patch_aiohttp,
    "urllib.request": _patch_urllib,
    "http.client": _patch_http,
}
