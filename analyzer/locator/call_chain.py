"""The part of the call graph that leads to a group of requests. It is a trace's only guide to where to go."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node


@dataclass(eq=False)
class CallChain:
    """A call graph whose members are top-level functions, methods and modules."""

    sites: dict[Node, None] = field(default_factory=dict)
    """The references at which a request may be made, in order."""
    callers: dict[Node, set[Node]] = field(default_factory=dict)
    """The members that use each member. The keys nearest to a request come first."""
    targets: dict[Node, list[Node]] = field(default_factory=dict)
    """The members that each name or attribute may refer to."""
    steps: dict[Node, list[Node]] = field(default_factory=dict)
    """Each member's request sites and its uses of other members."""
    entry_points: set[Node] = field(default_factory=set)
    turns: set[Node] = field(default_factory=set)
    """The members in which the locator saw a history being sent and added to."""
    called: set[Node] = field(default_factory=set)
    """The members that the project itself calls, unlike handlers."""
    questions: set[Node] = field(default_factory=set)
    """The uses that pass a single user message and no history."""
    implementers: dict[Node, list[ir.ClassDef]] = field(default_factory=dict)
    """For each base class, the subclasses that override one of its methods with a member."""

    def rank(self, member: Node) -> int:
        """The member's position in the chain. Lower is nearer to a request."""
        return list(self.callers).index(member)

    def outermost(self, among: Iterable[Node]) -> list[Node]:
        """The members that no other uses, or all of them in a cycle. Within a file, one-shot callers come last."""
        remaining = set(among)
        found = [member for member in remaining if self.callers[member].isdisjoint(remaining)] or remaining
        return sorted(found, key=lambda member: (member.source.path, self._only_asks(member), member.start))

    def _only_asks(self, member: Node) -> bool:
        return self.questions.issuperset(self.steps[member])
