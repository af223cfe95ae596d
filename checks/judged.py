"""Merges the edits that the judges found without a trace with those that a trace found."""

from collections.abc import Container, Iterator
from dataclasses import replace

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.locator.recovery import is_recovered
from prefixlint.analyzer.model import Analysis, Conversation, Judgement, Located
from prefixlint.analyzer.origins import CHANGING, of_kind
from prefixlint.checks import causes, flows
from prefixlint.checks.grading import CAUGHT, Evidence, graded
from prefixlint.checks.rule import SENT_HERE, SEVERITIES, Issue, Problem

DROPPED = "thinking-dropped"
LOSES_REASONING = "the model loses its reasoning between the rounds of a tool loop"
BY_STATEMENT = ("history-truncated", "history-compacted", "history-rewritten", "history-inserted", "system-volatile")
"""The rules for which a trace must recognize the statement itself in order to overrule a judge.

A trace can run such code and take it for something else. The other rules depend on order, which it always sees.
"""
ON_A_MESSAGE = ("ephemeral-message", "history-rewritten", "history-inserted", "system-misplaced")
BY_ABSENCE = ("dropped", "flattened", "inserted", "first")


def merge(analysis: Analysis, traced: list[Issue], rules: Container[str]) -> list[Issue]:
    """Combines traced and judged issues. Only a complete trace that finds no edit at a statement overrules a judge."""
    judgements = [judgement for located in analysis.located for judgement in located.judgements]
    appends = {place for located in analysis.located for place in located.appends}
    kept = [issue for issue in traced if _kind(issue) != "dropped" or _line(issue.node) not in appends]
    kept = [issue for issue in kept if not _is_side_effect(issue, kept)]
    kept = causes.without_repeats(_without_converters(kept, analysis), judgements)
    for judgement, issue, is_sure in _judged(analysis, traced, rules):
        twins = [other for other in kept if causes.is_same_edit(judgement, other)]
        is_worse = is_sure and _severity(issue) > 0 and (judgement.thinking is not None or not _saw_replies(twins))
        if all(_is_doubtful(twin, analysis) or (is_worse and _is_unsure_note(twin, analysis)) for twin in twins):
            kept = [*(other for other in kept if other not in twins), issue]
    doubted = [issue for issue in kept if _is_doubtful(issue, analysis) or _is_unconfirmed(issue, analysis, judgements)]
    return [_as_note(issue) if issue in doubted else issue for issue in kept]


def _saw_replies(traced: list[Issue]) -> bool:
    return any(issue.problem.request and issue.problem.request.replays for issue in traced)


def _is_unconfirmed(issue: Issue, analysis: Analysis, judgements: list[Judgement]) -> bool:
    """Whether an incomplete trace blames a pass in which a judge, having read all of it, finds no edit."""
    path, line = _line(issue.node)
    passes = (span for located in analysis.located for span in located.passes)
    is_read = any(path == home and first <= line <= last for home, first, last in passes)
    message = issue.problem.edit.message if issue.problem.edit else None
    is_read |= message is not None and message.filtered_by is issue.node
    is_in_doubt = issue.rule in BY_STATEMENT[:3] and bool(issue.cases) and is_read and not _is_complete(issue, analysis)
    return is_in_doubt and not any(causes.is_same_edit(judgement, issue) for judgement in judgements)


def _judged(analysis: Analysis, traced: list[Issue], rules: Container[str]) -> list[tuple[Judgement, Issue, bool]]:
    """The judgements that are not overruled, each with its worst issue and whether its history was seen to be kept."""
    ran = {function for conversation in analysis.complete for function in conversation.executed}
    seen = {node.statement for conversation in analysis.complete for node in _seen(conversation)}
    found: dict[tuple[str, Node], list[tuple[Judgement, Issue, bool]]] = {}
    for located in analysis.located:
        for judgement in (judgement for judgement in located.judgements if judgement.rule in rules):
            is_by_statement = judgement.rule in BY_STATEMENT or isinstance(judgement.node.statement, ir.AugAssign)
            is_overruled = judgement.node.statement in seen if is_by_statement else judgement.node.scope in ran
            is_confirmed = any(causes.is_same_edit(judgement, other) for other in traced)
            if (is_confirmed or not is_overruled or not judgement.is_traceable) and (
                issue := _issue(judgement, located)
            ):
                found.setdefault((causes.family(judgement.rule), judgement.node.statement), []).append(
                    (judgement, issue, located.is_kept)
                )
    return [_worst(group) for group in found.values()]


def _worst(group: list[tuple[Judgement, Issue, bool]]) -> tuple[Judgement, Issue, bool]:
    """The most severe case in the group, with the request sites of all cases that are as severe."""
    judgement, worst, is_kept = max(group, key=lambda case: (_severity(case[1]), case[2]))
    sites = (site for _, issue, _ in group if _severity(issue) == _severity(worst) for site in issue.sites)
    return judgement, replace(worst, sites=tuple(dict.fromkeys(sites))), is_kept


def _is_unsure_note(issue: Issue, analysis: Analysis) -> bool:
    """Whether the issue is a note that is unproven, or whose incomplete trace may have missed the thinking."""
    is_unproven = issue.problem.edit is not None and issue.problem.edit.unproven
    return _severity(issue) == 0 and (is_unproven or not _is_complete(issue, analysis))


def _is_complete(issue: Issue, analysis: Analysis) -> bool:
    return not analysis.complete.isdisjoint(conversation for conversation, _ in issue.cases)


def _is_doubtful(issue: Issue, analysis: Analysis) -> bool:
    """Whether a trace that lost the trail reports something missing, which the untraced code may supply."""
    return _kind(issue) in BY_ABSENCE and _is_cut_short(issue, analysis)


def _kind(issue: Issue) -> str:
    return issue.problem.edit.kind if issue.problem.edit else ""


def _is_side_effect(issue: Issue, issues: list[Issue]) -> bool:
    """Whether the issue only reports content missing from a message that another issue reports as changed."""
    changed = {message for other in issues if _kind(other) == "changed" for message in _messages(other)}
    return _kind(issue) in BY_ABSENCE and not changed.isdisjoint(_messages(issue))


def _messages(issue: Issue) -> set[object]:
    return {problem.edit.message.identity for _, problem in issue.cases if problem.edit and problem.edit.message}


def _as_note(issue: Issue) -> Issue:
    what = issue.problem.message.rpartition("; ")[0]
    issue.problem = replace(
        issue.problem, severity="note", message=f"{what}; that is, unless code that was not traced sees to it"
    )
    return issue


def _without_converters(issues: list[Issue], analysis: Analysis) -> list[Issue]:
    """Removes issues that blame a format converter, which is never the line to change.

    One stays only if no better issue has its rule, and its trace was not cut short or saw a message flattened.
    """
    converters = {place for located in analysis.located for place in located.converters}
    blamed = [
        issue for issue in issues if issue.cases and _line(issue.node) in converters and issue.rule in ON_A_MESSAGE
    ]
    others = [issue for issue in issues if issue not in blamed]
    better = {issue.rule for issue in others}
    better |= (
        {"ephemeral-message"} if not better.isdisjoint(causes.CUTS) else set()
    )  # A cut message is not kept either.
    unsure = [issue for issue in blamed if _is_cut_short(issue, analysis) and _kind(issue) != "flattened"]
    return [issue for issue in issues if issue not in unsure and not (issue in blamed and issue.rule in better)]


def _severity(issue: Issue) -> int:
    return SEVERITIES.index(issue.problem.severity)


def _is_cut_short(issue: Issue, analysis: Analysis) -> bool:
    return analysis.well_traced.isdisjoint(conversation for conversation, _ in issue.cases)


def _seen(conversation: Conversation) -> Iterator[Node]:
    """The code that the trace knew to cut or change a message, or to be read into the system prompt."""
    for request in conversation.requests:
        yield from (cut.node for message in request.messages for cut in message.cuts)
        yield from (change.node for message in request.messages for change in message.changes)
        yield from (
            origin.node for origin in (*of_kind(request.system.origins, CHANGING), *request.steady) if origin.node
        )


def _line(node: Node) -> tuple[str, int]:
    return node.source.path, node.source.position(node.statement.start)[0]


def _issue(judgement: Judgement, located: Located) -> Issue | None:
    if judgement.rule == DROPPED and not any(model.thinks for model in located.models):
        return None
    if judgement.rule == DROPPED and not judgement.doubt:
        problem = Problem(judgement.node, "warning", f"{judgement.what}; {LOSES_REASONING}")
    else:
        problem = graded(judgement.node, judgement.what, _evidence(judgement, located))
    requests = [site.node for site in located.sites]
    request = next((node for node in requests if node in judgement.calls), requests[0])
    stored = [(judgement.thinking, "thinking is stored here")] if judgement.thinking else []
    problem = replace(
        problem,
        related=((request, SENT_HERE), *stored, *judgement.related),
        is_appendable=judgement.is_clock or judgement.rule == "tools-changed",
        calls=tuple(dict.fromkeys((*judgement.calls, request))),
        assumes=(*judgement.assumes, *flows.assumed_without_trace(located)),
    )
    return Issue(judgement.rule, problem, senders=located.senders, sites=tuple(requests))


def _evidence(judgement: Judgement, located: Located) -> Evidence:
    has_thinking = judgement.thinking is not None
    leniency = CAUGHT if has_thinking and all(is_recovered(site.node) for site in located.sites) else ""
    return Evidence(located.models, located.caching, has_thinking, judgement.is_text_only, judgement.doubt, leniency)
