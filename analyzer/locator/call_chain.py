"""The part of the call graph that leads to a group of requests. It is all that a trace knows of where to go."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node


@dataclass(eq=False)
class CallChain:
    """Its members are top-level functions, methods and modules."""

    sites: dict[Node, None] = field(default_factory=dict)
    """The references at which a request may be made, in order."""
    callers: dict[Node, set[Node]] = field(default_factory=dict)
    """Each member with those that use it. The nearest to a request come first."""
    targets: dict[Node, list[Node]] = field(default_factory=dict)
    """For a name or an attribute, the members that it may mean."""
    steps: dict[Node, list[Node]] = field(default_factory=dict)
    """For each member, its sites and its uses of other members."""
    entry_points: set[Node] = field(default_factory=set)
    turns: set[Node] = field(default_factory=set)
    """The members in which the locator saw a history being sent and added to."""
    called: set[Node] = field(default_factory=set)
    """The members that the project itself calls, unlike handlers."""
    questions: set[Node] = field(default_factory=set)
    """The uses that hand over a single question."""
    implementers: dict[Node, list[ir.ClassDef]] = field(default_factory=dict)
    """For a base class, the subclasses that override one of its methods with a member."""

    def rank(self, member: Node) -> int:
        """Lower for one that is nearer to a request."""
        return list(self.callers).index(member)

    def outermost(self, among: Iterable[Node]) -> list[Node]:
        """Those that none of the others use; in a cycle, all of them. Those that only ask a question come last."""
        remaining = set(among)
        found = [member for member in remaining if self.callers[member].isdisjoint(remaining)] or remaining
        return sorted(found, key=lambda member: (member.source.path, self._only_asks(member), member.start))

    def _only_asks(self, member: Node) -> bool:
        return self.questions.issuperset(self.steps[member])
