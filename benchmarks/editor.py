"""An editor, as far as it takes to time the language server."""

import asyncio
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import psutil
from lsprotocol import types
from pygls.lsp.client import LanguageClient


class Sample(NamedTuple):
    seconds: float
    """From an unsaved edit until its diagnostics arrive."""
    megabytes: int
    """The server's resident memory at that moment."""


async def samples(path: Path, edit: Callable[[str], str], count: int) -> list[Sample]:
    """Opens a file in a new server, and edits it `count` times."""
    client, uri, text = LanguageClient("benchmark", "1"), path.as_uri(), path.read_text(encoding="utf-8")
    versions: asyncio.Queue[int | None] = asyncio.Queue()

    @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    def published(params: types.PublishDiagnosticsParams) -> None:
        if params.uri == uri:
            versions.put_nowait(params.version)

    await client.start_io(sys.executable, "-m", "prefixlint", "server")
    (server,) = psutil.Process().children()
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "python", 0, text)))
    await versions.get()
    found = []
    for version in range(1, count + 1):
        document = types.VersionedTextDocumentIdentifier(version, uri)
        change, start = types.TextDocumentContentChangeWholeDocument(edit(text)), time.perf_counter()
        client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        await versions.get()
        found.append(Sample(time.perf_counter() - start, server.memory_info().rss // 1024**2))
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return found
