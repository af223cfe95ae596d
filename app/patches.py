"""Unified diffs that `git apply` takes."""

import difflib
import os
import re
from collections.abc import Mapping
from pathlib import Path

LINE = re.compile(rb"[^\n]*\n|[^\n]+")
NEEDS_QUOTES = re.compile(rb'[\x00-\x1f"\\\x7f-\xff]')


def patch(before: Mapping[str, bytes], after: Mapping[str, bytes], top: Path) -> bytes:
    changed = sorted(path for path in after if after[path] != before[path])
    return b"".join(
        _file(os.path.relpath(path, top).replace(os.sep, "/"), before[path], after[path]) for path in changed
    )


def _file(path: str, old: bytes, new: bytes) -> bytes:
    a, b = _name(f"a/{path}"), _name(f"b/{path}")
    end = b"\t" if " " in path else b""
    lines = difflib.diff_bytes(difflib.unified_diff, LINE.findall(old), LINE.findall(new), a + end, b + end)
    body = (line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
    return b"diff --git %s %s\n%s" % (a, b, b"".join(body))


def _name(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = NEEDS_QUOTES.sub(lambda match: b"\\%03o" % match[0][0], name)
    return name if escaped == name else b'"%s"' % escaped
