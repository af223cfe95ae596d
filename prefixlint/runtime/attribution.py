"""Tells whether the value that a finding is about is what changed between two system prompts.

A prompt's template has fixed words on each side of a value, and these find the value again in what was sent.
"""

import linecache
import re
from collections.abc import Iterator
from pathlib import Path

from prefixlint.findings import Finding

REACH = 60
"""How many characters of the template, on each side of a value, are used to locate it."""
ESCAPE = re.compile(r"\\[nrt\n]")
TARGET = re.compile(r"(\w+)\s*(?::[^=]+)?=(?!=)")


def has_changed(finding: Finding, old: str, new: str, base: Path) -> bool | None:
    """Whether the finding's value differs between the two prompts, or None if it cannot be located in them."""
    texts = [" ".join(text.split()) for text in (old, new)]
    answers = {_compared(before, after, texts) for before, after in _surroundings(finding, base)} if old != new else ()
    return True if True in answers else False if answers == {False} else None


def _compared(before: str, after: str, texts: list[str]) -> bool | None:
    """Whether the text between `before` and `after` differs in the two prompts, or None if that is unclear.

    A value may itself contain `after`, so it lies between the shortest match and the longest.
    """

    def matches(between: str) -> list[list[str]]:
        return [re.findall(f"{re.escape(before)}({between}){re.escape(after) or '$'}", text) for text in texts]

    shortest, longest = matches(".*?"), matches(".*")
    if before and after and shortest[0] != shortest[1]:
        return True
    return False if longest[0] and longest[0] == longest[1] else None


def _surroundings(finding: Finding, base: Path) -> Iterator[tuple[str, str]]:
    """The text on each side of every `{...}` placeholder for the value, in the files on its way to the request."""
    names = "|".join(map(re.escape, _spellings(finding, base)))
    slot = re.compile(rf"\{{[^{{}}\n]*(?<!\w)(?:{names})(?!\w)[^{{}}\n]*\}}")
    for path in {finding.path, *(place.path for place in (*finding.related, *finding.flow))}:
        source = "".join(linecache.getlines(str(base / path)))
        for found in slot.finditer(source):
            ahead = re.split(r"""[{}"']""", source[max(found.start() - REACH, 0) : found.start()])[-1]
            behind = re.split(r"""[{}"']""", source[found.end() : found.end() + REACH])[0]
            before, after = (" ".join(ESCAPE.sub(" ", words).split()) for words in (ahead, behind))
            yield from [(before, after)] if before or after else ()


def _spellings(finding: Finding, base: Path) -> Iterator[str]:
    """The ways a template can refer to the value: its code, the name it is assigned to, the function returning it."""
    line = finding.code.partition("\n")[0]
    yield line[finding.column - 1 : finding.end_column - 1 if finding.line == finding.end_line else None].strip("{}")
    yield from TARGET.findall(line[: finding.end_column].partition("{")[0])[-1:]
    if line.lstrip().startswith("return ") and "{" not in line:
        above = "".join(linecache.getlines(str(base / finding.path))[: finding.line])
        yield from re.findall(r"\bdef (\w+)", above)[-1:]
