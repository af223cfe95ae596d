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
"""One statement that breaks both rules, such as `text = f"Step {n}" if n else ""`, is one edit."""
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
        for node in (one for one in traced.bounded if all(site.source is not one for site in lost)):
            found.setdefault((name, node), Issue(name, history_unfollowed.bounded(node)))
    edits = _without_neighbours(_one_for_each_cause(_one_for_each_reply(list(found.values()))))
    refused = request_refused.issues(traced.refused) if request_refused.RULE.name in rules else ()
    return [*judged.merge(traced, edits, rules), *refused]


def _rank(problem: Problem) -> tuple[int, int]:
    return SEVERITIES.index(problem.severity), -problem.node.start


def _one_for_each_reply(issues: list[Issue]) -> list[Issue]:
    """A reply that loses thinking in a loop also lacks it where it is stored. The loop is the line to change."""
    dropped = [(one, one.problem.edit.message) for one in issues if one.rule == "thinking-dropped" and one.problem.edit]
    replies = [(one, message) for one, message in dropped if message]
    explained = {message.node for one, message in replies if one.node is not message.content_node}
    echoes = [one for one, message in replies if one.node is message.content_node and message.node in explained]
    return [one for one in issues if one not in echoes]


def _one_for_each_cause(issues: list[Issue]) -> list[Issue]:
    """A value that is put into a prompt may also be tested on its way there, and each test is seen as a choice."""
    kept: list[Issue] = []
    outermost = [
        issue for issue in issues if not any(_runs_within(issue, other) for other in issues if _is_choice(issue))
    ]
    for issue in sorted(outermost, key=_precedence):
        first = next((one for one in kept if _is_choice(issue) and _has_same_cause(issue, one)), None)
        if first and _rank(first.problem)[0] >= _rank(issue.problem)[0]:
            first.cases += issue.cases if first.rule == issue.rule else []
        else:
            kept.append(issue)
    return kept


def _has_same_cause(choice: Issue, other: Issue) -> bool:
    """They read the same thing, or the choice is the other arm of the test under which the value is put in."""
    test = choice.node.inside(ir.If)
    is_beside = (
        test and test.contains(other.node) and other.rule == "system-volatile" and choice.rule.startswith("system")
    )
    return bool(is_beside or _causes(choice) & _causes(other))


def _runs_within(inner: Issue, outer: Issue) -> bool:
    """A field is set again, at times, to what the function with the inner choice gives."""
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
    """For each part of each request, where what changes is read. What the user says may set off several edits."""
    edit = issue.problem.edit
    causes = (one.node for one in edit.causes if one.node and one.kind not in SPOKEN) if edit else ()
    return {(edit.kind.partition("-")[0], edit.request.node, node) for node in causes if edit}


def _without_neighbours(issues: Iterable[Issue]) -> list[Issue]:
    """Two `pop(0)` or two `insert` calls in a row are one edit."""
    kept: list[Issue] = []
    last: dict[str, Issue] = {}
    for issue in sorted(issues, key=lambda one: one.node.order):
        previous = last.get(issue.rule)
        if previous and _is_one_pass(previous, issue):
            options = previous.problem, issue.problem
            previous.problem = max(
                options, key=lambda one: (_rank(one)[0], isinstance(one.node, ir.Assign), _rank(one)[1])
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
    """A helper that trims a history, or a loop that rewrites its messages, often does so in several steps."""
    loops: list[Node] = [one for one in first.node.ancestors() if isinstance(one, ir.For)]
    helper: list[Node] = list(filter(None, [first.node.inside(ir.FunctionDef)]))
    around = {"history-truncated": helper, "history-rewritten": loops}.get(first.rule, [])
    request = second.problem.request
    calls = (request.node, *request.stack[1:]) if request else ()
    return any(one and calls and one.contains(second.node) and not any(map(one.contains, calls)) for one in around)


def _is_variant(first: Issue, second: Issue) -> bool:
    """One call makes the same change in each of the strategies that it may run."""
    changes = [one.problem.edit.change for one in (first, second) if one.problem.edit]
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
