"""The steps from a problem's cause to its request, and the assumptions that it rests on."""

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.compare.matching import is_setting
from prefixlint.analyzer.model import Located
from prefixlint.checks.rule import SENT_HERE, Issue, Problem

Step = tuple[Node, str]
EDITED, READ = "the prefix is edited", "the value is read"


def flow(issue: Issue) -> list[Step]:
    steps, calls = _traced(issue.problem) if issue.problem.request else _untraced(issue.problem)
    steps += [(call, f"`{call.callee.brief()}` passes it on") for call in calls[:-1] if isinstance(call, ir.Call)]
    lines = {(node.source.path, node.source.position(node.start)[0]): (node, text) for node, text in reversed(steps)}
    return [
        *(step for step in steps if step in lines.values()),
        *((call, "the request is sent") for call in calls[-1:]),
    ]


def _traced(problem: Problem) -> tuple[list[Step], list[Node]]:
    """The steps up to the prefix, and the calls from there to the request."""
    assert problem.request
    causes = problem.edit.causes[:1] if problem.edit else ()
    steps = [(cause.node, READ) for cause in causes if cause.node and cause.node is not problem.node]
    steps.append((problem.node, EDITED if problem.edit and problem.edit.before else "the finding"))
    steps += [(cause.entry, "it goes into the prompt") for cause in causes if cause.entry]
    calls = [node for node in problem.request.stack if isinstance(node, ir.Call)]
    inner = max((at for at, call in enumerate(calls) if ir.top_level(call) is ir.top_level(steps[-1][0])), default=0)
    return steps, [*calls[inner:], problem.request.node]


def _untraced(problem: Problem) -> tuple[list[Step], list[Node]]:
    steps = [(node, READ) for node, text in problem.related if text in ("it is read here", "it is decided here")]
    steps.append((problem.node, EDITED if problem.calls else "the finding"))
    return steps, list(problem.calls) or [node for node, text in problem.related if text == SENT_HERE][:1]


def assumed_without_trace(located: Located) -> list[str]:
    names = [assumptions.EVERY_BRANCH] + [assumptions.CONFIGURED_FOR_CLAUDE] * located.is_routed
    return names + [assumptions.CHECKING_MODEL] * (not all(model.id for model in located.models))


def assumes(issue: Issue) -> list[str]:
    """The assumptions that an issue rests on, taken from the case that needs the fewest."""
    options = []
    for conversation, problem in issue.cases:
        if problem.request and problem.severity == issue.problem.severity:
            names = set(problem.request.assumes)
            if not all(model.id for model in conversation.models[problem.request]):
                names.add(assumptions.CHECKING_MODEL)
            if problem.edit and any(is_setting(cause, problem.request) for cause in problem.edit.causes):
                names.add(assumptions.FIELDS_VARY)
            options.append(sorted(names))
    return min(options, key=len, default=sorted(issue.problem.assumes))
