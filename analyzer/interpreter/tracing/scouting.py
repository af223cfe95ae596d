"""Grows the chain outward from each request. A trial call of a function shows whether to go on to its callers."""

from collections.abc import Generator
from dataclasses import dataclass, field, replace

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.state import Lessons
from prefixlint.analyzer.interpreter.tracing.tasks import Result, Task
from prefixlint.analyzer.model import Request, Trace
from prefixlint.analyzer.origins import of_kind
from prefixlint.analyzer.slicing import one_shots
from prefixlint.analyzer.slicing.callers import Callers

BATCH = 6
"""So many trials run side by side. It is fixed, so that results do not depend on the number of processes."""
MAX_CALL_STEPS = 30_000
"""The callers of a function that costs more than this for one call are not traced."""
MAX_CLOSED_STEPS = 6_000
"""The same for a function with a whole conversation inside it, whose callers can only say which model it goes to."""
MAX_ONE_SHOT_STEPS = 1_500
"""The same for one that seems to ask a single question."""
MAX_MISS_STEPS = 12_000
"""The same for one that makes no request as it stands."""
MAX_TOTAL = 80_000
"""For all the trials of a program."""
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
    """The unit with the request that the search came from."""
    lessons: Lessons = field(default_factory=Lessons)
    steps: int = 0
    """What the function below it cost."""
    misses: int = 0
    """How many functions in a row have made no request."""
    was_reached: bool = False
    climbs: bool = True


class Scout:
    def __init__(self, callers: Callers) -> None:
        self.callers = callers
        self.starts = {unit: Lead(unit, unit) for unit in callers.users}
        self.replaying: set[Node] = set()
        """The starts that replay a reply within one call."""
        self.finished: dict[Node, Result] = {}
        """Those that only ask a question, so that the trial call is all there is to see."""
        self.spent = 0

    def search(self) -> Generator[list[Task], list[Result], None]:
        queue = [self.starts[unit] for unit in self.callers.first_level()]
        misses = {lead.unit: 0 for lead in queue}
        while queue:
            batch, queue = list(filter(self._has_steps, queue[:BATCH])), queue[BATCH:]
            uses = {lead.unit: self.callers.uses(lead.unit) if lead.climbs else [] for lead in batch}
            results = yield from self._trials([lead for lead in batch if uses[lead.unit] and lead.unit.kind == "def"])
            for lead in batch:
                above = self._settle(lead, results.get(lead.unit), len(uses[lead.unit]))
                users = self.callers.climb(lead.unit, uses[lead.unit]) if above.climbs else {}
                # A function is tried again if it turns out to be on a surer way to the request.
                new = {user: more for user, more in users.items() if above.misses < misses.get(user, MAX_MISSES + 1)}
                queue = [one for one in queue if one.unit not in new]
                queue += [replace(above, unit=user, climbs=more) for user, more in new.items()]
                misses.update(dict.fromkeys(new, above.misses))

    def _has_steps(self, lead: Lead) -> bool:
        return lead.unit is lead.sender or self.spent <= MAX_TOTAL

    def _trials(self, leads: list[Lead]) -> Generator[list[Task], list[Result], dict[Node, Result]]:
        if not leads:
            return {}
        chain = self.callers.chain()
        results = yield [
            Task((lead.unit,), chain, lead.lessons, MAX_MISS_STEPS if lead.misses else MAX_CALL_STEPS) for lead in leads
        ]
        return {lead.unit: result for lead, result in zip(leads, results, strict=True)}

    def _settle(self, lead: Lead, result: Result | None, fan_out: int) -> Lead:
        """Notes whether a job may start at the function, and gives the lead for its callers."""
        above = self._judge(lead, result, fan_out) if result else lead
        self.spent += above.steps
        is_cut_short = bool(result and result.steps >= MAX_CALL_STEPS)
        is_reached = lead.unit is lead.sender or not above.misses or not result or is_cut_short
        if is_reached and (lead.climbs or lead.steps < SEAM_STEPS):
            self.starts[lead.unit] = replace(lead, lessons=above.lessons)
        return above

    def _judge(self, lead: Lead, result: Result, fan_out: int) -> Lead:
        trace, steps, lessons = result.trace, result.steps, lead.lessons | result.learned
        if not trace or not trace.requests:
            has_tries = lead.misses < (1 if lead.was_reached else MAX_MISSES)
            goes_on = has_tries and steps < MAX_MISS_STEPS and fan_out < 8
            return replace(lead, lessons=lessons, steps=steps, misses=lead.misses + 1, climbs=goes_on)
        replays = any(request.replays for request in trace.requests)
        self.replaying.update([lead.unit] if replays else [])
        if not replays and self._is_seam(lead, result, trace) and (name := _history_parameter(trace, lead.unit)):
            self.callers.seams[lead.unit] = name
            steps = SEAM_STEPS
        is_open = lead.unit in self.callers.seams or result.is_open
        limit = MAX_CALL_STEPS if is_open else MAX_CLOSED_STEPS if replays else _one_shot_limit(trace.requests)
        if not is_open and not replays and steps >= limit and not trace.bounded:
            self.finished[lead.unit] = result
        return Lead(lead.unit, lead.sender, lessons, steps, was_reached=True, climbs=steps < limit)

    def _is_seam(self, lead: Lead, result: Result, trace: Trace) -> bool:
        """A costly function in the file with the request, or in a base class of the class with it."""
        graph, owner, maker = self.callers.graph, lead.unit.inside("class"), lead.sender.inside("class")
        is_derived = owner is not None and len(graph.ancestors(owner)) > 1
        is_costly = result.steps_to_request > (INTERFACE_STEPS if is_derived else SEAM_STEPS)
        is_adapter = lead.unit.root is lead.sender.root or bool(owner and maker and owner in graph.ancestors(maker))
        return is_adapter and (is_costly or all(one.api == "seam" for one in trace.requests))


def _one_shot_limit(requests: tuple[Request, ...]) -> int:
    is_spelled_out = all(one_shots.is_spelled_out(one.placed) for request in requests for one in request.messages)
    return 0 if is_spelled_out else MAX_ONE_SHOT_STEPS


def _history_parameter(trace: Trace, unit: Node) -> str | None:
    messages = [one for request in trace.requests for one in request.messages if one.foreign or one.maybe]
    lists = {origin.node for one in messages for origin in of_kind(one.content, ["input", "config"])}
    lists &= {one for one in unit.params.kids if one.annotation.text != "str"}
    lists = lists & {one.foreign for one in messages} or lists
    return next((one.text for one in unit.params.kids if one in lists and one.kind == "param"), None)
