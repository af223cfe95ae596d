"""Decodes recorded HTTP bodies that are compressed or framed as a binary event stream."""

import base64
import gzip
import io
import json
import zlib
from importlib import import_module
from typing import Any

from prefixlint.audit import streams
from prefixlint.audit.capture import BadLine

MAX_BYTES = 200_000_000
GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


def decoded(data: bytes, encoding: str) -> bytes:
    """Decompresses a body. JSON or event text passes through: some recorders decode a body but keep its header."""
    if not data or data.lstrip().startswith((b'{"', b"{\n", b"event:", b"data:")):
        return data
    try:
        whole = _decompressed(data, encoding.lower())
    except BadLine:
        raise
    except Exception as error:  # Each library has errors of its own.
        raise BadLine(f"a body could not be decoded ({error})") from error
    if len(whole) > MAX_BYTES:
        raise BadLine(f"a body is past the limit of {MAX_BYTES // 1_000_000} MB once decoded")
    return whole


def _decompressed(data: bytes, encoding: str) -> bytes:
    if data.startswith(GZIP):
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
    if data.startswith(ZSTD):
        reader = _library("zstandard").ZstdDecompressor().stream_reader(data, read_across_frames=True)
        return bytes(reader.read(MAX_BYTES + 1))
    if encoding == "br":
        return bytes(_library("brotli").Decompressor().process(data, output_buffer_limit=MAX_BYTES + 1))
    return zlib.decompressobj().decompress(data, MAX_BYTES + 1) if encoding == "deflate" else data


def unframed(data: bytes) -> str:
    """Converts Bedrock's binary event stream to server-sent events."""
    frames = _library("botocore.eventstream").EventStreamBuffer()
    frames.add_data(data)
    try:
        payloads = [json.loads(frame.payload) for frame in frames]
    except Exception as error:
        raise BadLine(f"an event stream could not be decoded ({error})") from error
    if not payloads:
        raise BadLine("an event stream holds no whole event")
    return streams.write(
        json.loads(base64.b64decode(payload["bytes"])) if "bytes" in payload else {"type": "error", "error": payload}
        for payload in payloads
    )


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise BadLine(f"a body needs `{name}` to be read: pip install 'prefixlint[archives]'") from error
