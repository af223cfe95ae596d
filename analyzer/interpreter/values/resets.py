"""Finds the paths that discard the history or load another. They start a new conversation, so joins omit them."""

import math
from collections.abc import Iterator, Sequence

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.values.atoms import Cell, HeapObject, Item, Items, ListObject, Value
from prefixlint.analyzer.interpreter.values.heap import Outcome
from prefixlint.analyzer.interpreter.values.inspect import has_sent_message, known_lists, sent_messages, things
from prefixlint.analyzer.origins import NO_ORIGINS, Origins, of_kind


def continuing(outcomes: list[Outcome], shared: int) -> list[Outcome]:
    """The outcomes that continue the conversation. `shared` is the number of guards from before the paths split."""
    if len(outcomes) == 1:
        return outcomes
    cells = dict.fromkeys([cell for outcome in outcomes for cell in outcome.writes if _may_hold_history(cell)])
    if not cells:
        return outcomes
    # An object created after the paths split cannot be a history that they share.
    parted = min([guard.tick for outcome in outcomes for guard in outcome.guards[shared:]], default=math.inf)
    # A list that is still empty here is a history if any of the paths makes it one.
    filled = {
        cell
        for outcome in outcomes
        for cell, (value, _) in outcome.writes.items()
        if isinstance(value, Items) and cell.born <= parted and has_sent_message(value.items)
    }
    tails: dict[Outcome, bool] = {}
    for cell in cells:
        if cell.born <= parted and (cell in filled or _has_history(cell.value, filled)):
            ended = [outcome for outcome in outcomes if not _goes_on(outcome, cell, filled, outcomes)]
            tails.update((outcome, _keeps_tail(outcome)) for outcome in ended if outcome not in tails)
            outcomes = [outcome for outcome in outcomes if outcome not in ended or tails[outcome]] or outcomes
    return outcomes


def _may_hold_history(cell: Cell) -> bool:
    return isinstance(cell.value, Items) or bool(cell.value.each(ListObject if cell.frame else HeapObject))


def unchanged_origins(outcomes: list[Outcome], kept: list[Outcome]) -> Origins:
    """The origins known to be unchanged on the kept paths, such as `persona` in `if persona != last: history = []`."""
    dropped = (outcome for outcome in outcomes if not any(outcome is other for other in kept))
    tests = (guard for outcome in dropped for guard in outcome.guards[-1:] if guard.arm == 0)
    return NO_ORIGINS.union(*(guard.causes for guard in tests if any(map(_is_unequal, guard.node.walk()))))


def _is_unequal(node: Node) -> bool:
    return (
        isinstance(node, ir.Compare)
        and node.text == "NotEqual"
        and all(not isinstance(kid, ir.Str) for kid in node.kids)
    )


def took_turn(outcome: Outcome, since: int) -> bool:
    return any(message.root.sent > since for message in sent_messages(_stored(outcome)))


def _goes_on(outcome: Outcome, cell: Cell, filled: set[Cell], others: list[Outcome]) -> bool:
    if cell not in outcome.writes:
        return True
    value = outcome.writes[cell][0]
    if not _has_history(value, filled):
        return _is_moved(outcome, cell)
    return not (_is_loaded(value) and _is_commanded(outcome, others))


def _is_moved(outcome: Outcome, cell: Cell) -> bool:
    """Whether the cell's messages moved to another list that is sent too, as in `earlier += current; current = []`."""
    turns = {message.root for message in sent_messages(_items(cell.value))}
    others = ((other, value) for other, (value, _) in outcome.writes.items() if other is not cell and not other.frame)
    return any(
        has_sent_message(_items(other.value))
        and not turns.isdisjoint(message.root for message in sent_messages(_items(value)))
        for other, value in others
    )


def _is_commanded(outcome: Outcome, others: list[Outcome]) -> bool:
    """Whether user input or an event chose this path, as with a `/load` command.

    A history that is read back at every turn is still the same conversation.
    """
    own = (guard for guard in outcome.guards if not all(guard in other.guards for other in others))
    return any(of_kind(guard.causes, ["typed", "event", "widget"]) for guard in own)


def _is_loaded(value: Value | Items) -> bool:
    """Whether the value is a whole history read from a store, with no turn taken since."""
    messages = [thing for item in _items(value) for thing in item.value.each(HeapObject)]
    return bool(messages) and all(message.reloaded for message in messages)


def _keeps_tail(outcome: Outcome) -> bool:
    """Whether the path stores the tail of a history. It then continues the conversation, even if it empties a store."""
    since = min((guard.tick for guard in outcome.guards), default=0)
    items = _stored(outcome)
    return has_sent_message(item for item in items if any(cut.kind == "tail" and cut.tick > since for cut in item.cuts))


def _stored(outcome: Outcome) -> Iterator[Item]:
    written = (value for cell, (value, _) in outcome.writes.items() if not cell.frame)
    return (item for value in written for item in _items(value))


def _items(value: Value | Items) -> Sequence[Item]:
    return (
        value.items if isinstance(value, Items) else [item for listing in known_lists(value) for item in listing.items]
    )


def _has_history(value: Value | Items, filled: set[Cell]) -> bool:
    if isinstance(value, Items):
        return has_sent_message(value.items)
    if not any(isinstance(atom, HeapObject) for atom in value.atoms):
        return False
    lists = (thing for thing in things(value, 3) if isinstance(thing, ListObject))
    return any(listing.cell in filled or has_sent_message(listing.items) for listing in lists)
