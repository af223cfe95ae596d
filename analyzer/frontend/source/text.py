"""A file's text, and positions in it."""

import bisect
import io
import keyword
import re
import tokenize
from functools import cached_property

LINE_END = re.compile(r"\r\n|\r|\n")
IN_WORD = re.compile(r"\w")
KEYWORDS = frozenset([*keyword.kwlist, "match", "case", "type", "lazy"])


class Unreadable(Exception):
    """A file cannot be analyzed; the message names the cause."""


class UnreadablePart(BaseException):
    """libcst rejected a lazily parsed function. The analysis has to start again without that file.

    It derives from `BaseException`, so that the handlers of internal errors do not catch it.
    """

    def __init__(self, path: str, cause: str) -> None:
        self.path, self.cause = path, cause


class Source:
    """Text with its line ends as saved, so that an edit can be spliced into the original bytes."""

    def __init__(self, path: str, text: str, encoding: str = "utf-8") -> None:
        self.path = path
        self.text = text
        self.encoding = encoding
        self._places: dict[str, list[int]] = {}

    @classmethod
    def decode(cls, path: str, data: bytes) -> "Source":
        try:
            encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
            return cls(path, data.decode(encoding), encoding)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise Unreadable(f"not UTF-8, and no coding line names a usable encoding ({error})") from error

    @property
    def code(self) -> str:
        """What the parser sees. Always as long as `text`."""
        return self.text

    def encode(self, text: str) -> bytes:
        """The bytes of this file if its text were `text`."""
        return text.encode(self.encoding)

    def places(self, word: str) -> list[int]:
        """The offsets at which a word may occur as code."""
        if word not in self._places:
            starts = (match.start() for match in re.finditer(re.escape(word), self.text)) if word else ()
            self._places[word] = [at for at in starts if self._may_be_code(word, at)]
        return self._places[word]

    def _may_be_code(self, word: str, at: int) -> bool:
        """Rules out part of a longer word, and prose: in code, one of two adjacent words is always a keyword."""
        text, end = self.text, at + len(word)
        if IN_WORD.search(text[max(at - 1, 0) : at] + text[end : end + 1]):
            return False
        before = text[max(at - 16, 0) : at - 1].rpartition(" ")[2] if text[at - 1 : at] == " " else ""
        after = text[end + 1 : end + 16].partition(" ")[0] if text[end : end + 1] == " " else ""
        is_prose = (before.isalpha() and before not in KEYWORDS) or (after.isalpha() and after not in KEYWORDS)
        return not is_prose or word in KEYWORDS

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *map(re.Match.end, LINE_END.finditer(self.text))]

    def line_start(self, offset: int) -> int:
        return self.line_starts[bisect.bisect_right(self.line_starts, offset) - 1]

    def line_end(self, offset: int) -> int:
        """Where the line's text stops, before its line end."""
        match = LINE_END.search(self.text, offset)
        return match.start() if match else len(self.text)

    def next_line(self, offset: int) -> int:
        match = LINE_END.search(self.text, offset)
        return match.end() if match else len(self.text)

    def offset(self, line: int, column: int) -> int:
        """Converts an `ast` position, whose column counts bytes, to an offset in the text."""
        first = self.line_starts[line - 1]
        return first + len(self.code[first : first + column].encode()[:column].decode())

    def position(self, offset: int) -> tuple[int, int]:
        """Line and column in code points, both from 1."""
        line = bisect.bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def cell(self, offset: int) -> int | None:
        """The notebook cell that holds `offset`, from 1."""
        return None
