"""Gives a call's last result again if it changed nothing, and nothing that it read has changed."""

from collections.abc import Callable

from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.semantics.state import Recall
from prefixlint.analyzer.interpreter.values.atoms import Cell, Function, Items, Listing, Record, Value, text, union
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import (
    field,
    foreign_element,
    has_sent_message,
    holds_talk,
    origins_of,
    things,
    was_sent,
)

MIN_STEPS = 40
"""A shorter call costs less than remembering it."""
COSTLY_QUESTION = 1_500
MAX_READS = 60


def recalled(m: Machine, function: Function, arguments: Arguments, run: Callable[[], Value]) -> Value:
    given = [(value.atoms, _state(value)) for value in arguments.values]
    key = function, len(arguments.positional), *arguments.named, *(atoms for atoms, _ in given)
    last = m.world.recalls.get(key)
    if (
        last
        and last.given == given
        and all(cell.value is value and _state(value) == state for cell, value, state in last.reads)
    ):
        m.seen.cells += [cell for cell, _, _ in last.reads]
        return last.result
    began, steps, start, first = m.now, m.budget.steps, len(m.heap.trail), len(m.seen.cells)
    requests, touches = len(m.requests), m.seen.touches
    result = run()
    if m.budget.steps - steps > MIN_STEPS and (requests, touches) == (len(m.requests), m.seen.touches):
        reads = m.seen.cells[first:] = [cell for cell in dict.fromkeys(m.seen.cells[first:]) if cell.born <= began]
        has_written = any(_outlives(cell, began) for cell, _, _ in m.heap.trail[start:])
        if len(reads) < MAX_READS and not has_written and _is_repeatable(result, began):
            m.world.recalls[key] = Recall(given, [(cell, cell.value, _state(cell.value)) for cell in reads], result)
    return result


def asked_once(m: Machine, function: Function, arguments: Arguments, run: Callable[[], Value]) -> Value:
    """A costly call that asks one question, keeps nothing and gives text, such as a summary, is run only once."""
    key, given = ("answer", arguments.node, function.node), union(arguments.values)
    is_question = not any(was_sent(one) or foreign_element(one) for one in things(given, 3))
    if is_question and key in m.world.memo:
        return text(m.fresh("reply", arguments.node))
    began, steps, start, before = m.now, m.budget.steps, len(m.heap.trail), len(m.requests)
    result = run()
    made = m.requests[before:]
    is_text = not any(isinstance(one, (Listing, Record)) for one in result.atoms)
    if is_question and is_text and made and m.budget.steps - steps > COSTLY_QUESTION:
        histories = [history for request in made for history in request.histories]
        is_short = all(len(one) <= 2 and not any(it.foreign or it.replies for it in one) for one in histories)
        if is_short and not any(_keeps_talk(m, cell, began) for cell, _, _ in m.heap.trail[start:]):
            m.world.memo[key] = result
    return result


def _keeps_talk(m: Machine, cell: Cell, began: int) -> bool:
    if isinstance(cell.value, Items):
        roles = {role for item in cell.value.items for role in field(item.value, "role").strings}
        return "assistant" in roles or (_outlives(cell, began) and has_sent_message(cell.value.items))
    return cell in m.world.saved.values() or (_outlives(cell, began) and holds_talk(cell.value))


def _state(value: Value) -> object:
    """The contents of a list or dict can change while it stays the same object. An object's fields are read singly."""
    is_deep = any(isinstance(one, Listing) or (isinstance(one, Record) and not one.cls) for one in value.atoms)
    return origins_of(value, depth=3 if is_deep else 0)


def _outlives(cell: Cell, began: int) -> bool:
    return cell.born <= began and not (cell.frame and cell.frame.finished)


def _is_repeatable(result: Value, began: int) -> bool:
    """A new list would be shared between callers, and a clock would stop."""
    is_new = any(isinstance(atom, (Listing, Record)) and atom.born > began for atom in result.atoms)
    read = (cause for origin in origins_of(result, depth=2) for cause in (origin, *origin.causes))
    return not is_new and not any(one.tick > began and one.kind not in ("choice", "position") for one in read)
