"""Grows the chain outward from each request. A trial call of a function shows whether to go on to its callers."""

import os
from collections import Counter, deque
from dataclasses import dataclass, field, replace

from prefixlint.analyzer import faults
from prefixlint.analyzer.interpret.machine import Machine
from prefixlint.analyzer.interpret.state import Program
from prefixlint.analyzer.origins import of_kind
from prefixlint.analyzer.slicing import one_shots
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.tracing import runs
from prefixlint.analyzer.values.atoms import just
from prefixlint.analyzer.values.inspect import holds_history, origins_of

MAX_CALL_STEPS = 80_000
"""The callers of a function that costs more than this for one call are not traced."""
MAX_CLOSED_STEPS = 6_000
"""The same for a function with a whole conversation inside it, whose callers can only say which model it goes to."""
MAX_ONE_SHOT_STEPS = 1_500
"""The same for one that seems to ask a single question."""
MAX_SPENT = 400_000
"""For all the functions that lead to one request."""
MAX_MISSES = 3
"""A client may be handed down through this many functions that make no request without it."""
SEAM_STEPS = 1_500
"""An adapter that needs more than this for a history of one unknown message is a seam."""
INTERFACE_STEPS = 400
"""The same for one behind the project's own interface."""


@dataclass(frozen=True)
class Lead:
    unit: Node
    sender: Node
    steps: int = 0
    """What the function below it cost."""
    misses: int = 0
    """How many functions in a row have made no request."""
    was_reached: bool = False
    climbs: bool = True


@dataclass
class Starts:
    units: set[Node]
    senders: dict[Node, Node] = field(default_factory=dict)
    """For each, the unit with the request that the search came from."""
    replaying: set[Node] = field(default_factory=set)
    """Those that replay a reply within one call."""
    finished: dict[Node, Machine] = field(default_factory=dict)
    """Those that only ask a question, so that the trial call is all there is to see."""


def starts(program: Program) -> Starts:
    callers, spent = program.callers, Counter[Node]()
    found = Starts(set(callers.users))
    queue = deque(Lead(unit, unit) for unit in callers.first_level())
    queued = {lead.unit for lead in queue}
    while queue:
        lead = queue.popleft()
        if spent[lead.sender] > MAX_SPENT:
            continue
        uses = callers.uses(lead.unit) if lead.climbs else []
        try:
            tried = _try(program, lead, len(uses), found) if uses and lead.unit.kind == "def" else lead
        except Exception as error:
            program.project.errors[lead.unit.source.path] = faults.internal(error)
            continue
        spent[lead.sender] += tried.steps
        if (lead.unit is lead.sender or not tried.misses or tried is lead) and (lead.climbs or lead.steps < SEAM_STEPS):
            found.units.add(lead.unit)
            found.senders[lead.unit] = lead.sender
        if tried.climbs:
            users = callers.climb(lead.unit, uses)
            queue.extend(replace(tried, unit=user, climbs=more) for user, more in users.items() if user not in queued)
            queued.update(users)
    return found


def _try(program: Program, lead: Lead, fan_out: int, found: Starts) -> Lead:
    """The lead for the function's callers."""
    m, result = runs.scout(program, lead.unit)
    program.wanted.update(m.seen.needed)
    steps, replays = m.budget.steps, any(request.replays for request in m.requests)
    if os.environ.get("DBG"):
        print(
            "scout",
            lead.unit,
            lead.unit.text,
            m.budget.steps,
            steps,
            len(m.requests),
            replays,
            _history_parameter(m, lead.unit),
            flush=True,
        )
    if not m.requests:
        goes_on = lead.misses < (1 if lead.was_reached else MAX_MISSES) and steps < MAX_CLOSED_STEPS * 2 and fan_out < 8
        return replace(lead, steps=steps, misses=lead.misses + 1, climbs=goes_on)
    found.replaying.update([lead.unit] if replays else [])
    is_costly = m.seen.steps_to_request > (INTERFACE_STEPS if _overrides(program, lead.unit) else SEAM_STEPS) or all(
        one.api == "seam" for one in m.requests
    )
    if is_costly and not replays and _is_adapter(program, lead) and (name := _history_parameter(m, lead.unit)):
        program.seams[lead.unit] = name
        steps = SEAM_STEPS
    is_open = lead.unit in program.seams or holds_history(result) or _is_open(m)
    limit = MAX_CALL_STEPS if is_open else MAX_CLOSED_STEPS if replays else MAX_ONE_SHOT_STEPS
    messages = [message for request in m.requests for message in request.messages]
    if not is_open and not replays and all(one_shots.is_spelled_out(one.placed) for one in messages):
        limit = 0
    if not is_open and not replays and steps >= limit:
        found.finished[lead.unit] = m
    return Lead(lead.unit, lead.sender, steps, was_reached=True, climbs=steps < limit)


def _overrides(program: Program, unit: Node) -> bool:
    owner = unit.inside("class")
    above = program.callers.graph.ancestors(owner) - {owner} if owner else ()
    return any(method.text == unit.text for cls in above for method in cls.body.kids)


def _is_adapter(program: Program, lead: Lead) -> bool:
    """Whether it is in the file with the request, or in a base class of the class with it."""
    owner, maker = lead.unit.inside("class"), lead.sender.inside("class")
    return lead.unit.root is lead.sender.root or bool(
        owner and maker and owner in program.callers.graph.ancestors(maker)
    )


def _history_parameter(m: Machine, unit: Node) -> str | None:
    messages = [one for request in m.requests for one in request.messages if one.foreign or one.maybe]
    lists = {origin.node for one in messages for origin in of_kind(one.content, ["input", "config"])}
    lists &= {one for one in unit.params.kids if one.annotation.text != "str"}
    lists = lists & {one.foreign for one in messages} or lists
    return next((one.text for one in unit.params.kids if one in lists and one.kind == "param"), None)


def _is_open(m: Machine) -> bool:
    """Whether the history comes from outside the call, or outlives it."""
    if any(not request.messages or any(one.foreign for one in request.messages) for request in m.requests):
        return True
    saved = [cell.value for cell in m.world.saved.values()]
    kept = [*saved, *map(just, m.world.instances.values()), *m.world.externals.values()]
    kept += [cell.value for frame in m.world.modules.values() for cell in frame.cells.values()]
    return any(holds_history(value, 4) for value in kept) or bool(of_kind(origins_of(*saved), ["reply"]))
