"""An HTTP server on the loopback interface, for as long as a run lasts."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from weakref import WeakSet

GRACE_S = 2
"""How long shutdown waits for replies to be recorded. A slower request is abandoned, since its client has exited."""


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    handlers: WeakSet[threading.Thread]

    def finish_request(self, request: Any, client_address: Any) -> None:
        self.handlers.add(threading.current_thread())
        super().finish_request(request, client_address)


@contextmanager
def listening(handler: Callable[..., BaseHTTPRequestHandler]) -> Iterator[int]:
    """Serves on a free loopback port in a background thread, and yields the port."""
    with Server(("127.0.0.1", 0), handler) as server:
        server.handlers = WeakSet()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
            deadline = time.monotonic() + GRACE_S
            for thread in list(server.handlers):
                thread.join(deadline - time.monotonic())


def headers_of(request: BaseHTTPRequestHandler) -> dict[str, str]:
    """The request's headers by lower-case name, with the values of a repeated header joined by commas."""
    return {name.lower(): ",".join(request.headers.get_all(name, ())) for name in request.headers}


def body_of(request: BaseHTTPRequestHandler) -> bytes:
    if "transfer-encoding" not in request.headers:
        return request.rfile.read(int(request.headers.get("content-length", 0)))
    chunks = []
    while size := int(request.rfile.readline().partition(b";")[0], 16):
        chunks.append(request.rfile.read(size))
        request.rfile.readline()
    request.rfile.readline()
    return b"".join(chunks)
