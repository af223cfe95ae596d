"""Runs the rules, and merges their problems into one issue for each edit."""

from collections.abc import Iterable
from dataclasses import replace

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Analysis
from prefixlint.checks import RULES, history_unfollowed, judged, request_refused, stored_prefix
from prefixlint.checks.rule import SEVERITIES, Issue, Problem

COVERED_BY = {
    "system-reassigned": "system-volatile",
    "history-truncated": "history-compacted",
    "ephemeral-message": "history-rewritten",
    "history-inserted": "history-rewritten",
}
"""Maps a rule to the rule that covers it.

A statement that breaks both, such as `text = f"Step {n}" if n else ""`, is one edit.
"""
SPOKEN = ("typed", "input", "reply")


def find_issues(traced: Analysis, rules: list[str]) -> list[Issue]:
    found: dict[tuple[str, Node], Issue] = {}
    for conversation in traced.conversations:
        for name in rules:
            for problem in RULES[name].check(conversation):
                issue = found.setdefault((name, problem.node.statement), Issue(name, problem))
                issue.cases.append((conversation, problem))
                if _rank(problem) > _rank(issue.problem):
                    issue.problem = problem
    for (name, statement), issue in list(found.items()):
        closer = found.get((COVERED_BY.get(name, ""), statement))
        if closer and _rank(issue.problem)[0] <= _rank(closer.problem)[0]:
            del found[name, statement]
    for located in traced.located if (name := stored_prefix.RULE.name) in rules else ():
        for problem in stored_prefix.untraced(located):
            sites = tuple(site.node for site in located.sites if site.node.contains(problem.node))
            found.setdefault((name, problem.node.statement), Issue(name, problem, [], located.senders, sites))
    if (name := history_unfollowed.RULE.name) in rules:
        lost = [site for site in traced.sites if site.status == "unfollowed"]
        for site in lost:
            found[name, site.node] = Issue(name, history_unfollowed.unfollowed(site))
        for node in (stop for stop in traced.bounded if all(site.source is not stop for site in lost)):
            found.setdefault((name, node), Issue(name, history_unfollowed.bounded(node)))
    edits = _without_neighbours(_one_for_each_cause(_one_for_each_reply(list(found.values()))))
    refused = request_refused.issues(traced.refused) if request_refused.RULE.name in rules else ()
    return [*judged.merge(traced, edits, rules), *refused]


def _rank(problem: Problem) -> tuple[int, int]:
    return SEVERITIES.index(problem.severity), -problem.node.start


def _one_for_each_reply(issues: list[Issue]) -> list[Issue]:
    """Where a loop drops a reply's thinking, keeps the issue at the loop and removes the one where it is stored."""
    dropped = [
        (issue, issue.problem.edit.message)
        for issue in issues
        if issue.rule == "thinking-dropped" and issue.problem.edit
    ]
    replies = [(issue, message) for issue, message in dropped if message]
    explained = {message.node for issue, message in replies if issue.node is not message.content_node}
    echoes = [issue for issue, message in replies if issue.node is message.content_node and message.node in explained]
    return [issue for issue in issues if issue not in echoes]


def _one_for_each_cause(issues: list[Issue]) -> list[Issue]:
    """Merges the choices that share a cause with another issue.

    A value that is put into a prompt may also be tested on its way there, and each test is seen as a choice.
    """
    kept: list[Issue] = []
    outermost = [
        issue for issue in issues if not any(_runs_within(issue, other) for other in issues if _is_choice(issue))
    ]
    for issue in sorted(outermost, key=_precedence):
        first = next((other for other in kept if _is_choice(issue) and _has_same_cause(issue, other)), None)
        if first and _rank(first.problem)[0] >= _rank(issue.problem)[0]:
            first.cases += issue.cases if first.rule == issue.rule else []
        else:
            kept.append(issue)
    return kept


def _has_same_cause(choice: Issue, other: Issue) -> bool:
    """Whether both read the same source, or the choice is the other arm of the `if` that inserts the value."""
    test = choice.node.inside(ir.If)
    is_beside = (
        test and test.contains(other.node) and other.rule == "system-volatile" and choice.rule.startswith("system")
    )
    return bool(is_beside or _causes(choice) & _causes(other))


def _runs_within(inner: Issue, outer: Issue) -> bool:
    """Whether `outer` conditionally reassigns a field to the result of the function that contains `inner`."""
    statement = outer.node.statement
    if not isinstance(statement, ir.Assign) or not isinstance(statement.value, ir.Call):
        return False
    are_alike = inner.rule == outer.rule and _is_choice(outer) and inner is not outer
    return (
        are_alike
        and isinstance(statement.target, ir.Attribute)
        and inner.node.scope.text == statement.value.callee.text
    )


def _is_choice(issue: Issue) -> bool:
    return bool(issue.problem.edit and issue.problem.edit.kind.endswith("-chosen"))


def _precedence(issue: Issue) -> tuple[bool, int]:
    return _is_choice(issue), issue.problem.edit.decided if issue.problem.edit else 0


def _causes(issue: Issue) -> set[tuple[str, Node, Node]]:
    """Where each changing value is read, by part and request.

    User input and replies are left out, since one of those may cause several distinct edits.
    """
    edit = issue.problem.edit
    causes = (cause.node for cause in edit.causes if cause.node and cause.kind not in SPOKEN) if edit else ()
    return {(edit.kind.partition("-")[0], edit.request.node, node) for node in causes if edit}


def _without_neighbours(issues: Iterable[Issue]) -> list[Issue]:
    """Merges neighbouring issues that are one edit, such as two `pop(0)` or two `insert` calls in a row."""
    kept: list[Issue] = []
    last: dict[str, Issue] = {}
    for issue in sorted(issues, key=lambda issue: issue.node.order):
        previous = last.get(issue.rule)
        if previous and _is_one_pass(previous, issue):
            options = previous.problem, issue.problem
            previous.problem = max(
                options, key=lambda problem: (_rank(problem)[0], isinstance(problem.node, ir.Assign), _rank(problem)[1])
            )
            previous.cases += issue.cases
        elif previous and _is_twin(previous.cases[-1][1].node if previous.cases else previous.node, issue.node):
            previous.cases += issue.cases
        elif previous and _is_variant(previous, issue):
            related = (*previous.problem.related, (issue.node, "and here"))
            previous.problem = replace(previous.problem, related=related)
            previous.cases += issue.cases
        else:
            kept.append(issue)
            last[issue.rule] = issue
    return kept


def _is_one_pass(first: Issue, second: Issue) -> bool:
    """Whether both are steps of one helper that trims a history, or of one loop that rewrites its messages."""
    loops: list[Node] = [node for node in first.node.ancestors() if isinstance(node, ir.For)]
    helper: list[Node] = list(filter(None, [first.node.inside(ir.FunctionDef)]))
    around = {"history-truncated": helper, "history-rewritten": loops}.get(first.rule, [])
    request = second.problem.request
    calls = (request.node, *request.stack[1:]) if request else ()
    return any(
        outer and calls and outer.contains(second.node) and not any(map(outer.contains, calls)) for outer in around
    )


def _is_variant(first: Issue, second: Issue) -> bool:
    """Whether both are the same change, in different strategies that a single call may dispatch to."""
    changes = [issue.problem.edit.change for issue in (first, second) if issue.problem.edit]
    calls = {change.stack[-1] if change and change.stack else None for change in changes}
    is_same = first.node.code == second.node.code and first.problem.severity == second.problem.severity
    return is_same and len(calls) == 1 and None not in calls


def _is_twin(first: Node, second: Node) -> bool:
    block = first.statement.parent
    if (
        not isinstance(first, ir.Call)
        or not isinstance(second, ir.Call)
        or not block
        or block is not second.statement.parent
    ):
        return False
    is_next = block.kids.index(second.statement) - block.kids.index(first.statement) == 1
    return is_next and first.callee.code == second.callee.code and first.callee.text in ("pop", "popleft", "insert")
