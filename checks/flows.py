"""The steps from a problem's cause to its request, and the guesses that it rests on."""

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.index.names import unit_of
from prefixlint.analyzer.syntax.node import Node
from prefixlint.checks.rule import Issue


def flow(issue: Issue) -> list[tuple[Node, str]]:
    problem = issue.problem
    request, causes = problem.request, problem.edit.causes if problem.edit else ()
    if not request:
        return []
    steps = [(cause.node, "the value is read") for cause in causes[:1] if cause.node]
    steps.append((problem.node, "the prefix is edited" if problem.edit and problem.edit.before else "the finding"))
    steps += [(cause.entry, "it goes into the prompt") for cause in causes[:1] if cause.entry]
    calls = [node for node in request.stack if node.kind == "call"]
    inner = max((at for at, call in enumerate(calls) if unit_of(call) is unit_of(steps[-1][0])), default=0)
    steps += [(call, f"`{call.callee.brief()}` passes it on") for call in calls[inner:]]
    lines = {(node.source.path, node.source.position(node.start)[0]): (node, text) for node, text in steps}
    return [*lines.values(), (request.node, "the request is sent")]


def assumes(issue: Issue) -> list[str]:
    """Those of the case that needs the fewest."""
    options = []
    for conversation, problem in issue.cases:
        if problem.request and problem.severity == issue.problem.severity:
            names = set(problem.request.assumes)
            if not all(model.id for model in conversation.models[problem.request]):
                names.add(assumptions.CHECKING_MODEL)
            if problem.edit and any(cause.kind == "input" for cause in problem.edit.causes):
                names.add(assumptions.FIELDS_VARY)
            options.append(sorted(names))
    return min(options, key=len, default=[])
