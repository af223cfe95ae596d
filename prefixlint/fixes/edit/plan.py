"""A fix as splices into the original text, so that every other byte stays as it is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import accumulate

from prefixlint.analyzer.frontend.source.text import Source
from prefixlint.analyzer.model import Request


class Declined(Exception):
    """No fix can be trusted here; the message says why."""


@dataclass(frozen=True)
class Splice:
    source: Source
    start: int
    end: int
    text: str

    def overlaps(self, other: "Splice") -> bool:
        return self.source is other.source and self.start < other.end and other.start < self.end


@dataclass(frozen=True)
class Plan:
    title: str
    splices: tuple[Splice, ...]
    changes: str = ""
    """How the fix affects cost, memory or betas. A fix with no such effect is safe."""
    defines: frozenset[str] = frozenset()
    """The names that the fix adds at module level."""
    recipe: str = ""
    needs_acceptance: bool = False
    """Whether the fix has a cost that is only worth paying if the API then accepts the conversation."""
    creates: frozenset[str] = frozenset()
    """The paths of new files, each of which is one splice into an empty source."""
    to_guard: tuple[Request, ...] = ()
    """The requests that need the guard before this fix can be deployed."""

    def with_guard(self, guard: "Plan") -> "Plan | Declined":
        if any(ours.overlaps(theirs) for ours in self.splices for theirs in guard.splices):
            return Declined("the fix and the guard would change the same code")
        return replace(self, splices=self.splices + guard.splices, creates=guard.creates, to_guard=())

    def collides(self, other: "Plan") -> bool:
        pairs = ((ours, theirs) for ours in self.splices for theirs in other.splices if ours.source is theirs.source)
        is_shared = not self.defines.isdisjoint(other.defines)
        return any(is_shared or (ours.start <= theirs.end and theirs.start <= ours.end) for ours, theirs in pairs)

    def texts(self) -> dict[Source, str]:
        texts: dict[Source, str] = {}
        # Apply from the end, so that offsets stay valid. Insertions at one offset keep their order.
        for splice in reversed(sorted(self.splices, key=lambda splice: (splice.start, splice.end))):  # noqa: C413
            text = texts.get(splice.source, splice.source.text)
            texts[splice.source] = text[: splice.start] + splice.text + text[splice.end :]
        return texts

    def apply(self) -> dict[str, bytes]:
        return {source.path: source.encode(text) for source, text in self.texts().items()}


def between(source: Source, text: str) -> Iterator[Splice]:
    """The splices, of whole lines, that turn a source into this text."""
    old, new = source.text.splitlines(keepends=True), text.splitlines(keepends=True)
    offsets = [0, *accumulate(map(len, old))]
    for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield Splice(source, offsets[start], offsets[end], "".join(new[first:last]))
