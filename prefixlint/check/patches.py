"""Unified diffs that `git apply` takes."""

import difflib
import io
import operator
import os
import re
from collections.abc import Mapping
from pathlib import Path

from prefixlint.check.workspace import relative

CONTEXT = 3
NEEDS_QUOTES = re.compile(rb'[\x00-\x1f"\\\x7f-\xff]')


def patch(before: Mapping[str, bytes], after: Mapping[str, bytes], top: Path) -> bytes:
    """New files come last, so that the changes to the user's own code are read first."""
    changed = sorted((path not in before, path) for path in after if after[path] != before.get(path))
    return b"".join(_file(relative(path, top), before.get(path), after[path]) for _, path in changed)


def _file(path: str, old: bytes | None, new: bytes) -> bytes:
    a, b = _name(f"a/{path}"), _name(f"b/{path}")
    header = b"diff --git %s %s\n" % (a, b) + b"new file mode 100644\n" * (old is None)
    end = b"\t" if " " in path else b""
    skipped, was, now = _middle(io.BytesIO(old or b"").readlines(), io.BytesIO(new).readlines())
    names = b"/dev/null" if old is None else a + end, b + end
    lines = (_shifted(line, skipped) for line in difflib.diff_bytes(difflib.unified_diff, was, now, *names))
    body = (line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
    return header + b"".join(body)


def _middle(old: list[bytes], new: list[bytes]) -> tuple[int, list[bytes], list[bytes]]:
    """Trims the common head and tail, as difflib is slow on long files. Returns the lines skipped and both middles."""
    head = _shared(old, new)
    tail = max(_shared(old[head:][::-1], new[head:][::-1]) - CONTEXT, 0)
    head = max(head - CONTEXT, 0)
    return head, old[head : len(old) - tail], new[head : len(new) - tail]


def _shared(old: list[bytes], new: list[bytes]) -> int:
    return [*map(operator.eq, old, new), False].index(False)


def _shifted(line: bytes, by: int) -> bytes:
    return re.sub(rb"(?<=[-+])\d+", lambda start: b"%d" % (int(start[0]) + by), line) if line[:2] == b"@@" else line


def _name(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = NEEDS_QUOTES.sub(lambda match: b"\\%03o" % match[0][0], name)
    return name if escaped == name else b'"%s"' % escaped
