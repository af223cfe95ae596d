"""Searches the bytes of one file, without parsing it."""

import codecs
import re
from typing import Any

IN_WORD = re.compile(rb"[\w\x80-\xff]")
SPACED = bytes(byte if IN_WORD.match(bytes([byte])) else 32 for byte in range(256))
"""A table that leaves only the words."""
PROSE = rb"""(?s)#[^\r\n]*|"{3}.*?(?:"{3}|\Z)|'{3}.*?(?:'{3}|\Z)|("(?:[^"\\\n]+|\\.)*"?|'(?:[^'\\\n]+|\\.)*'?)"""


def is_found_anew(found: dict[str, Any], number: int, path: str, data: bytes) -> bool:
    """Whether any search of a run would end otherwise, were these the bytes of the file with this number."""
    words = words_of(data, path) | {b""}
    for pattern, word, matches in found["searches"]:
        if (number in matches) != bool(word.encode("latin-1") in words and re.search(pattern.encode("latin-1"), data)):
            return True
    probes = ((pattern, answers[str(number)]) for pattern, answers in found["probes"].items() if str(number) in answers)
    return any(code_has(data, pattern.encode("latin-1")) != answer for pattern, answer in probes)


def code_has(data: bytes, pattern: bytes) -> bool:
    if not (first := re.search(pattern, data)):
        return False
    if data.lstrip()[:1] == b"{":  # A notebook has neither comments nor docstrings.
        return True
    head = data[: first.end() + 200]  # The first match mostly settles it, and taking out prose is slow.
    return any(re.search(pattern, b"".join(filter(None, re.split(PROSE, part)))) for part in (head, data))


def words_of(data: bytes, path: str) -> set[bytes]:
    if path.endswith(".ipynb"):
        data = re.sub(rb"\\[nt]", b" ", data)
    return set(data.removeprefix(codecs.BOM_UTF8).translate(SPACED).split())
