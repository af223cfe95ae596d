"""Finds each token's offset by moving through the text in step with the tree.

libcst's position provider regenerates the module and costs three times the parse.
"""

import re

STEP = re.compile(r"\s+|#[^\r\n]*|\w+|.", re.S)
WORD = re.compile(r"\w\w")


class Cursor:
    def __init__(self, text: str, at: int) -> None:
        self.text, self.at = text, at

    def take(self, token: str) -> int:
        """Move past the next `token`, skipping punctuation, keywords and comments. Returns its start."""
        text, at, size = self.text, self.at, len(token)
        is_name = token.isidentifier()
        while not text.startswith(token, at) or (is_name and WORD.match(text, at + size - 1)):
            step = STEP.match(text, at)
            if step is None:
                raise ValueError(f"lost track of {token!r}")
            at = step.end()
        self.at = at + size
        return at
