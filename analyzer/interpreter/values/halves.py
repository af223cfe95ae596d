"""Recognizes slices of a list that are concatenated again, and so lose nothing."""

import re
from collections.abc import Iterable, Sequence

from prefixlint.analyzer.interpreter.values.atoms import HeapObject, Item
from prefixlint.analyzer.model import Cut


def lossless_starts(items: Sequence[Item], last_request: int) -> set[str]:
    """The start bounds at which a tail slice in this list loses nothing, as the items before it are there too."""
    kinds = "".join(item.cuts[-1].kind[0] if item.cuts else "-" for item in items)
    if picked := re.match("(-+)t", kinds):  # `[a[0]] + a[1:]`
        firsts = (item.value.each(HeapObject) for item in items[: picked.end(1)])
        return {str(sum(any(thing.root.born <= last_request for thing in options) for options in firsts))}
    heads = {cut.bound for item in items for cut in item.cuts if cut.kind == "head"}
    is_spliced = "-t" in kinds  # `a[:i] + [x] + a[i + 1 :]`
    return {f"{bound}{step}" for bound in heads for step in (" + 1", "+1") if is_spliced}


def without_halves(cuts: Iterable[Cut], starts: set[str]) -> tuple[Cut, ...]:
    """Filter the cuts on all copies of one message: drop each tail cut that a head cut or `starts` complements."""
    cuts = list(cuts)
    heads = starts | {cut.bound for cut in cuts if cut.kind == "head" and cut.bound}
    return tuple(cut for cut in cuts if not (cut.kind == "tail" and cut.bound in heads))
