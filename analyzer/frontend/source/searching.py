"""Searches the bytes of one file, without parsing it."""

import codecs
import re
import sys
from collections.abc import Callable
from functools import lru_cache

IN_WORD = re.compile(rb"[\w\x80-\xff]")
SPACED = bytes(byte if IN_WORD.match(bytes([byte])) else 32 for byte in range(256))
"""A `bytes.translate` table that turns every byte that cannot be part of a word into a space."""
IMPORT = re.compile(  # At the start of a line of a file, which may open with a BOM, or of a notebook's JSON.
    rb'[ \t"\xef\xbb\xbf]*(?:from[ \t]+([\w.\x80-\xff]+)[ \t]+)?import[ \t]+(\([^)]*\)|[^\r\n#;]*)'
)
PROSE = re.compile(
    rb"""(?s)#[^\r\n]*|"{3}.*?(?:"{3}|\Z)|'{3}.*?(?:'{3}|\Z)|("(?:[^"\\\n]+|\\.)*"?|'(?:[^'\\\n]+|\\.)*'?)"""
)


@lru_cache(maxsize=5_000)
def searcher(pattern: bytes) -> Callable[[bytes], re.Match[bytes] | None]:
    """A search function for a pattern. It first checks for literal text that a match needs, which is far faster."""
    search, needed = re.compile(pattern).search, _needed_texts(pattern)
    return lambda data: search(data) if any(text in data for text in needed) else None


def _needed_texts(pattern: bytes) -> list[bytes]:
    """For each alternative, its longest run of plain characters outside groups, which may be empty."""
    flat, count = (
        re.sub(rb"\\.|\[(?:\\.|[^]])+\]|\{[\d,]*\}", lambda found: b"?" if found[0][:1] == b"{" else b".", pattern),
        1,
    )
    while count:
        flat, count = re.subn(rb"\([^()]*\)", b".", flat)
    return [max(re.findall(rb"[\w /=:-]+(?![?*])|", option), key=len) for option in flat.split(b"|")]


def imported_names(data: bytes) -> list[str]:
    """The dotted names that a file imports, with each member that may be a module too."""
    names: set[str] = set()
    at = data.find(b"import ")
    while at >= 0:
        start = data.rfind(b"\n", 0, at) + 1
        if match := IMPORT.match(data, max(start, data.rfind(b"\r", start, at) + 1)):
            package = (match[1] or b"").decode(errors="replace")
            prefix = package + "." * bool(package.strip("."))
            names.update(
                [package], (prefix + name for name in re.findall(r"[\w.]+", match[2].decode(errors="replace")))
            )
        at = data.find(b"import ", at + 7)
    return sorted(name for name in names if name and name.partition(".")[0] not in sys.stdlib_module_names)


def code_has(data: bytes, pattern: bytes) -> bool:
    if not (first := searcher(pattern)(data)):
        return False
    if data.lstrip()[:1] == b"{":  # A notebook has neither comments nor docstrings.
        return True
    # Stripping comments and docstrings is slow, and the text up to the first match usually decides.
    ends = (first.end() + 200, len(data))
    return any(searcher(pattern)(b"".join(filter(None, PROSE.split(data[:end])))) for end in ends)


def words_of(data: bytes, path: str) -> set[bytes]:
    if path.endswith(".ipynb"):
        data = re.sub(rb"\\[nt]", b" ", data)
    return set(data.removeprefix(codecs.BOM_UTF8).translate(SPACED).split())
