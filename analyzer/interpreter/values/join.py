"""Joins the outcomes of branches into one state."""

from collections.abc import Callable, Sequence
from functools import cached_property

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.values.atoms import (
    Atom,
    Cell,
    Const,
    HeapObject,
    Item,
    Items,
    ListObject,
    Value,
    latest,
    union,
)
from prefixlint.analyzer.interpreter.values.heap import Outcome, PathCondition, Write
from prefixlint.analyzer.interpreter.values.inspect import content_origins, has_sent_message, is_message, is_old
from prefixlint.analyzer.interpreter.values.resets import took_turn
from prefixlint.analyzer.model import Cut
from prefixlint.analyzer.origins import CHANGING, NO_ORIGINS, POSITIONAL, STORES, Origin, Origins, of_kind

MANY_PATHS = 8


def join_all(outcomes: list[Outcome], kept: list[Outcome], tick: Callable[[], int]) -> Outcome:
    """Join the `kept` outcomes, last first, so that each pair is joined at the test that split it."""
    joined = kept[-1]
    settled: dict[Cell, Write] = {}
    for outcome in reversed(kept[:-1]):
        if len(kept) > MANY_PATHS:
            joined = Outcome(
                {cell: settled.pop(cell) for cell in outcome.writes if cell in settled} | joined.writes, joined.guards
            )
        joined = Fork(outcome, joined, tick).join()
        if len(kept) > MANY_PATHS:
            # Cells that this path did not write are now joined with their old values, which is needed only once.
            settled.update(
                {cell: joined.writes.pop(cell) for cell in list(joined.writes) if cell not in outcome.writes}
            )
    joined = Outcome(settled | joined.writes, joined.guards) if settled else joined
    if len(kept) < len(outcomes):
        shared = min(_shared(joined.guards, outcome.guards) for outcome in outcomes)
        return Outcome(joined.writes, joined.guards[:shared])
    return joined


def _is_blank(cell: Cell) -> bool:
    if isinstance(cell.value, Items):
        return not cell.value.items
    return all(map(_is_empty, cell.value.atoms))


def _is_empty(atom: Atom) -> bool:
    return (isinstance(atom, Const) and not atom.value) or (isinstance(atom, ListObject) and not atom.items)


class Fork:
    def __init__(self, left: Outcome, right: Outcome, tick: Callable[[], int]) -> None:
        self.left, self.right, self.tick = left, right, tick
        shared = _shared(left.guards, right.guards)
        self.shared = left.guards[:shared]
        rests = left.guards[shared:], right.guards[shared:]
        self.guards: tuple[PathCondition, ...] = (
            (rests[0][0], rests[1][0]) if rests[0] and rests[1] else rests[0] + rests[1]
        )
        self.causes = self.iterations = NO_ORIGINS
        self.parted: int | None = None
        for guard in self.guards:
            self.causes = _both(self.causes, guard.causes)
            self.iterations = _both(self.iterations, guard.iterations)
            self.parted = guard.tick if self.parted is None else min(self.parted, guard.tick)
        self.follows_history = False

    def join(self) -> Outcome:
        writes = {**self.left.writes, **self.right.writes}
        for cell in writes:
            left, right = self.left.writes.get(cell), self.right.writes.get(cell)
            if not (left and right) and self.parted is not None and cell.born > self.parted:
                continue  # It exists on one side only.
            if (
                not (left and right)
                and _is_blank(cell)
                and self._only_side_with_a_turn is (self.left if left else self.right)
            ):
                continue  # It is initialized lazily, and on the side with no turn the conversation has not begun.
            site = (left and left[1]) or (right and right[1]) or None
            ours, theirs = left[0] if left else cell.value, right[0] if right else cell.value
            if ours is not theirs and ours != theirs:
                join = self._items if isinstance(ours, Items) else self._values
                writes[cell] = join(cell, ours, theirs, site), site
        return Outcome(writes, self.shared)

    @cached_property
    def _only_side_with_a_turn(self) -> Outcome | None:
        """The side that took a turn of a conversation, if the other took none."""
        sides = [side for side in (self.left, self.right) if self.parted and took_turn(side, self.parted)]
        return sides[0] if len(sides) == 1 else None

    def _choice(self, site: Node | None, left: Sequence[Value], right: Sequence[Value]) -> Origins:
        if site is None or not self.causes:
            return self.iterations
        return self.iterations | {
            Origin("choice", self.tick(), "", site, causes=self.causes, differs=lambda: _differ(left, right))
        }

    def _values(self, cell: Cell, left: Value, right: Value, site: Node | None) -> Value:
        joined = union([left, right])
        if cell.frame and not (left.atoms and right.atoms):
            return joined
        if left.atoms == right.atoms:
            return joined if left.taint == right.taint else joined.tainted(self._chosen_again(left.taint ^ right.taint))
        return joined.tainted(self._choice(site, [left], [right]))

    def _chosen_again(self, marks: Origins) -> Origins:
        """Add this test as a choice when both sides have the same atoms, but one side has chosen among them again."""
        inner = [choice for choice in of_kind(marks, ["choice"]) if self.parted and choice.tick > self.parted]
        if not inner or not self.causes:
            return NO_ORIGINS
        return frozenset(
            {Origin("choice", self.tick(), "", inner[0].node, causes=self.causes, differs=inner[0].differs)}
        )

    def _items(self, cell: Cell, left: Items, right: Items, site: Node | None) -> Items:
        ours, theirs = left.items, right.items
        head = _common(ours, theirs)
        tail = _common(ours[head:][::-1], theirs[head:][::-1])
        self.follows_history = has_sent_message(ours[:head])
        middles = ours[head : len(ours) - tail], theirs[head : len(theirs) - tail]
        items = [
            *map(_merge, ours[:head], theirs[:head]),
            *self._middle(*middles),
            *map(_merge, ours[len(ours) - tail :], theirs[len(theirs) - tail :]),
        ]
        taint = _both(left.taint, right.taint)
        if any(middles):
            taint |= self._choice(site, *([item.value for item in side] for side in (ours, theirs)))
        return Items(tuple(items), taint)

    def _middle(self, ours: Sequence[Item], theirs: Sequence[Item]) -> list[Item]:
        """Merge two runs of items: versions of one message or block share a slot, and the rest are aligned."""
        if not ours or not theirs:
            return self._aligned(ours, theirs)
        theirs_roots = [_roots(item) for item in theirs]
        for at, item in enumerate(ours):
            roots = _roots(item)
            twin = next((n for n, other in enumerate(theirs_roots) if not roots.isdisjoint(other)), None)
            if twin is not None:
                rest = self._middle(ours[at + 1 :], theirs[twin + 1 :])
                return [*self._aligned(ours[:at], theirs[:twin]), _merge(item, theirs[twin]), *rest]
        return self._aligned(ours, theirs)

    def _aligned(self, ours: Sequence[Item], theirs: Sequence[Item]) -> list[Item]:
        """Align two runs of items at their ends, so that `messages[-1]` is the last item that either branch added."""
        longer, shorter = (ours, theirs) if len(ours) >= len(theirs) else (theirs, ours)
        spare = len(longer) - len(shorter)
        cuts = self._filter(longer[:spare]) if spare and any(guard.subject for guard in self.guards) else ()
        optional = [item.but(maybe=True, cuts=item.cuts + cuts) for item in longer[:spare]]
        return [*optional, *map(_merge, longer[spare:], shorter)]

    def _filter(self, optional: Sequence[Item]) -> tuple[Cut, ...]:
        """Return a cut if a loop keeps or skips these messages by their position or age."""
        roots = {
            thing.root
            for item in optional
            for thing in item.value.each(HeapObject)
            if is_message(thing) and is_old(thing)
        }
        roots = {root for root in roots if root.sent or not self.follows_history}
        for guard in self.guards if roots else ():
            if (
                guard.subject
                and guard.subject.root in roots
                and any(cause.kind in POSITIONAL for cause in guard.causes)
            ):
                return (Cut("filter", guard.node, guard.tick),)
        return ()


def _roots(item: Item) -> set[HeapObject]:
    return {thing.root for thing in item.value.each(HeapObject)}


def _merge(left: Item, right: Item) -> Item:
    if left is right:
        return left
    cuts = latest(left.cuts, right.cuts)
    return left.but(value=union([left.value, right.value]), maybe=left.maybe or right.maybe, cuts=cuts)


def _common(left: Sequence[Item], right: Sequence[Item]) -> int:
    count = 0
    for ours, theirs in zip(left, right, strict=False):
        if ours is not theirs and ours.value.atoms != theirs.value.atoms:
            break
        count += 1
    return count


def _shared(left: tuple[PathCondition, ...], right: tuple[PathCondition, ...]) -> int:
    """The length of the common prefix of two path conditions. Most split at their last test, so search from there."""
    count = min(len(left), len(right))
    while left[:count] != right[:count]:
        count -= 1
    return count


def _both(left: Origins, right: Origins) -> Origins:
    return left | right if left and right and left is not right else left or right


def _differ(left: Sequence[Value], right: Sequence[Value]) -> bool:
    """Whether two sides differ in content. Lists filtered from one source share origins, so compare filters too."""
    pickers = [
        {
            cause
            for value in side
            for listing in value.each(ListObject)
            for test in listing.one_sided_filters
            for cause in test.causes
        }
        for side in (left, right)
    ]
    return content_origins(*left) != content_origins(*right) or bool(
        of_kind(pickers[0] ^ pickers[1], CHANGING - STORES)
    )
