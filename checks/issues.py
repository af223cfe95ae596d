"""Runs the rules, and merges their problems into one issue for each edit."""

from collections.abc import Iterable

from prefixlint.analyzer.analysis import Traced
from prefixlint.analyzer.syntax.node import Node
from prefixlint.checks import RULES, history_unfollowed
from prefixlint.checks.rule import SEVERITIES, Issue, Problem

COVERED_BY = {"system-reassigned": "system-volatile", "history-truncated": "history-compacted"}
"""One statement that breaks both rules, such as `text = f"Step {n}" if n else ""`, is one edit."""


def find_issues(traced: Traced, rules: list[str]) -> list[Issue]:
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
    if (name := history_unfollowed.RULE.name) in rules:
        for node in traced.bounded:
            found.setdefault((name, node), Issue(name, history_unfollowed.bounded(node)))
    return _without_neighbours(found.values())


def _rank(problem: Problem) -> tuple[int, int]:
    return SEVERITIES.index(problem.severity), -problem.node.start


def _without_neighbours(issues: Iterable[Issue]) -> list[Issue]:
    """Two `pop(0)` or two `insert` calls in a row are one edit."""
    kept: list[Issue] = []
    last: dict[str, Issue] = {}
    for issue in sorted(issues, key=lambda one: one.node.order):
        previous = last.get(issue.rule)
        if previous and _is_twin(previous.cases[-1][1].node if previous.cases else previous.node, issue.node):
            previous.cases += issue.cases
        else:
            kept.append(issue)
            last[issue.rule] = issue
    return kept


def _is_twin(first: Node, second: Node) -> bool:
    block = first.statement.parent
    if first.kind != "call" or second.kind != "call" or not block or block is not second.statement.parent:
        return False
    is_next = block.kids.index(second.statement) - block.kids.index(first.statement) == 1
    return is_next and first.callee.code == second.callee.code and first.callee.text in ("pop", "popleft", "insert")
