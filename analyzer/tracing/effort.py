"""Bounds the search for a conversation among the callers of a request."""

from collections import Counter
from collections.abc import Sequence

from prefixlint.analyzer.model import Request
from prefixlint.analyzer.slicing.callers import Callers, unit_of
from prefixlint.analyzer.syntax.node import Node

MAX_STEPS = 500_000
"""For one call of one entry point."""
MAX_SPENT = 700_000
"""For all the costly entry points that may lead to one request."""
CROWD = 50
"""A request that more functions than this lead to gets the tighter bounds below, until it replays a reply."""
HUGE, HUGE_FILES = 150, 1_000
"""So does every request of a project with this many such functions in all, and this many files."""
MAX_BARREN_STEPS = 60_000
COSTLY_CALL = 10_000
MAX_WASTED = 100_000
"""Steps of costly entry points that may lead to one request, none of which replays a reply."""


class Effort:
    """Counts steps rather than seconds, so that results do not depend on the machine."""

    def __init__(self, callers: Callers) -> None:
        self.callers = callers
        self.is_huge = len(callers.users) > HUGE and len(callers.project.files) > HUGE_FILES
        self.wasted: Counter[Node] = Counter()
        self.spent: Counter[Node] = Counter()
        self.fruitful: set[Node] = set()

    def record(self, entry: Node, steps: int, made: Sequence[Request]) -> None:
        self.fruitful.update(unit_of(request.node) for request in made if request.replays)
        if steps < COSTLY_CALL or unit_of(entry) not in self.callers.climbed:
            return
        self.spent.update(dict.fromkeys(self.callers.senders(entry), steps))
        if not any(request.replays for request in made):
            self.wasted.update(dict.fromkeys(self._crowded(entry), steps))

    def allowance(self, entry: Node) -> int:
        return MAX_BARREN_STEPS if self._crowded(entry) else MAX_STEPS

    def _crowded(self, entry: Node) -> list[Node]:
        return [one for one in self.callers.senders(entry) if self.is_huge or len(self.callers.reach[one]) > CROWD]

    def given_up(self, entry: Node) -> set[Node]:
        """The functions whose requests an entry point may lead to, if the search has ended for all of them."""
        senders = self.callers.senders(entry)
        return senders if all(map(self._is_over, senders)) and entry not in senders else set()

    def _is_over(self, sender: Node) -> bool:
        return self.spent[sender] > MAX_SPENT or (self.wasted[sender] > MAX_WASTED and sender not in self.fruitful)
