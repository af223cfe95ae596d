"""What a rule is, and what it reports."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Conversation, Edit, Place, Refused, Request

SENT_HERE = "sent here"
"""The message of a related place that is a request."""
SEVERITIES = ("note", "warning", "error")


@dataclass(frozen=True)
class Problem:
    node: Node
    severity: str
    message: str
    request: Request | None = None
    edit: Edit | None = None
    related: tuple[tuple[Node, str], ...] = ()
    may_be_refused: bool = False
    """Whether it is or may be the mismatch 400, which the guard prevents."""
    is_appendable: bool = False
    """Whether the guard can tell the model of the change, and so keep all thinking."""
    is_guarded: bool = False
    uncaught: str = ""
    """The severity without the recovery handler or the guard, if one of those lowers it."""
    texts: tuple[Place, ...] = ()
    """The strings that stored conversations are bound to."""
    advice: str = ""
    """Advice that replaces the rule's own, if set."""
    refusals: tuple[Refused, ...] = ()
    calls: tuple[Node, ...] = ()
    """For a problem with no traced request: the calls that lead to a request, ending with the request itself."""
    assumes: tuple[str, ...] = ()
    """For a problem with no traced request: the assumptions that it rests on."""

    @property
    def bare_severity(self) -> str:
        """The severity before a release, a recovery or the guard changes it. A safety net does not fix an edit."""
        return self.uncaught or ("note" if self.texts else self.severity)


@dataclass(eq=False)
class Issue:
    """One edit, however many requests it reaches."""

    rule: str
    problem: Problem
    """The worst of the cases."""
    cases: list[tuple[Conversation, Problem]] = field(default_factory=list)
    senders: frozenset[str] = frozenset()
    """For an edit that no trace reached, the files that send its history."""
    sites: tuple[Node, ...] = ()
    """For an edit that no trace reached, its request sites."""

    @property
    def node(self) -> Node:
        return self.problem.node

    @property
    def paths(self) -> set[str]:
        """The files of the edit, of its requests, of the calls that lead to them and of their model's name."""
        requests = [case.request for case in (self.problem, *(problem for _, problem in self.cases)) if case.request]
        nodes = [
            self.node,
            *(node for request in requests for node in (request.node, *request.stack, *request.settings)),
        ]
        return {*self.senders, *(node.source.path for node in nodes)}


@dataclass(frozen=True)
class Rule:
    name: str
    advice: str
    """What to do, in a sentence. The full explanation is `manual/<name>.md`."""
    check: Callable[[Conversation], Iterable[Problem]]
    default: bool = True
