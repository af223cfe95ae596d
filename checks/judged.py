"""Edits that were found in one part by itself, and how they stand beside those that a trace found."""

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
"""A trace can run such code and take it for something else. The other rules turn on order, which it always sees."""
ON_A_MESSAGE = ("ephemeral-message", "history-rewritten", "history-inserted", "system-misplaced")
BY_ABSENCE = ("dropped", "flattened", "inserted", "first")


def merge(analysis: Analysis, traced: list[Issue], rules: Container[str]) -> list[Issue]:
    """A complete trace of a statement that finds no edit overrules the judgement of it. Nothing else does."""
    judgements = [one for located in analysis.located for one in located.judgements]
    appends = {place for one in analysis.located for place in one.appends}
    kept = [issue for issue in traced if _kind(issue) != "dropped" or _line(issue.node) not in appends]
    kept = [one for one in kept if not _is_side_effect(one, kept)]
    kept = causes.without_repeats(_without_converters(kept, analysis), judgements)
    for judgement, issue, is_sure in _judged(analysis, traced, rules):
        twins = [one for one in kept if causes.is_same_edit(judgement, one)]
        is_worse = is_sure and _severity(issue) > 0 and (judgement.thinking is not None or not _saw_replies(twins))
        if all(_is_doubtful(one, analysis) or (is_worse and _is_unsure_note(one, analysis)) for one in twins):
            kept = [*(one for one in kept if one not in twins), issue]
    doubted = [issue for issue in kept if _is_doubtful(issue, analysis) or _is_unconfirmed(issue, analysis, judgements)]
    return [_as_note(issue) if issue in doubted else issue for issue in kept]


def _saw_replies(traced: list[Issue]) -> bool:
    return any(issue.problem.request and issue.problem.request.replays for issue in traced)


def _is_unconfirmed(issue: Issue, analysis: Analysis, judgements: list[Judgement]) -> bool:
    """A trace that lost the trail blames a pass in which a judge, which read all of it, finds no edit."""
    path, line = _line(issue.node)
    passes = (span for located in analysis.located for span in located.passes)
    is_read = any(path == home and first <= line <= last for home, first, last in passes)
    message = issue.problem.edit.message if issue.problem.edit else None
    is_read |= message is not None and message.filtered_by is issue.node
    is_in_doubt = issue.rule in BY_STATEMENT[:3] and bool(issue.cases) and is_read and not _is_complete(issue, analysis)
    return is_in_doubt and not any(causes.is_same_edit(judgement, issue) for judgement in judgements)


def _judged(analysis: Analysis, traced: list[Issue], rules: Container[str]) -> list[tuple[Judgement, Issue, bool]]:
    """Each that stands, at its worst, and whether its history was seen to be kept."""
    ran = {function for one in analysis.complete for function in one.executed}
    seen = {node.statement for one in analysis.complete for node in _seen(one)}
    found: dict[tuple[str, Node], list[tuple[Judgement, Issue, bool]]] = {}
    for located in analysis.located:
        for one in (one for one in located.judgements if one.rule in rules):
            is_by_statement = one.rule in BY_STATEMENT or isinstance(one.node.statement, ir.AugAssign)
            is_overruled = one.node.statement in seen if is_by_statement else one.node.scope in ran
            is_confirmed = any(causes.is_same_edit(one, other) for other in traced)
            if (is_confirmed or not is_overruled or not one.is_traceable) and (issue := _issue(one, located)):
                found.setdefault((causes.family(one.rule), one.node.statement), []).append(
                    (one, issue, located.is_kept)
                )
    return [_worst(group) for group in found.values()]


def _worst(group: list[tuple[Judgement, Issue, bool]]) -> tuple[Judgement, Issue, bool]:
    """With the requests of every adapter that may refuse the edit."""
    judgement, worst, is_kept = max(group, key=lambda case: (_severity(case[1]), case[2]))
    sites = (site for _, issue, _ in group if _severity(issue) == _severity(worst) for site in issue.sites)
    return judgement, replace(worst, sites=tuple(dict.fromkeys(sites))), is_kept


def _is_unsure_note(issue: Issue, analysis: Analysis) -> bool:
    """A trace that lost the trail may not have seen the thinking that makes an edit matter."""
    is_unproven = issue.problem.edit is not None and issue.problem.edit.unproven
    return _severity(issue) == 0 and (is_unproven or not _is_complete(issue, analysis))


def _is_complete(issue: Issue, analysis: Analysis) -> bool:
    return not analysis.complete.isdisjoint(conversation for conversation, _ in issue.cases)


def _is_doubtful(issue: Issue, analysis: Analysis) -> bool:
    """A trace that lost the trail knows what it saw being done. What it finds missing may be in the part it lost."""
    return _kind(issue) in BY_ABSENCE and _is_cut_short(issue, analysis)


def _kind(issue: Issue) -> str:
    return issue.problem.edit.kind if issue.problem.edit else ""


def _is_side_effect(issue: Issue, issues: list[Issue]) -> bool:
    """A message that is seen being changed is also found to lack what it had."""
    changed = {message for one in issues if _kind(one) == "changed" for message in _messages(one)}
    return _kind(issue) in BY_ABSENCE and not changed.isdisjoint(_messages(issue))


def _messages(issue: Issue) -> set[object]:
    return {one.edit.message.identity for _, one in issue.cases if one.edit and one.edit.message}


def _as_note(issue: Issue) -> Issue:
    what = issue.problem.message.rpartition("; ")[0]
    issue.problem = replace(
        issue.problem, severity="note", message=f"{what}; that is, unless code that was not traced sees to it"
    )
    return issue


def _without_converters(issues: list[Issue], analysis: Analysis) -> list[Issue]:
    """A converter is never the line to change. It stands for an edit only where a complete trace has no better."""
    converters = {place for one in analysis.located for place in one.converters}
    blamed = [one for one in issues if one.cases and _line(one.node) in converters and one.rule in ON_A_MESSAGE]
    others = [issue for issue in issues if issue not in blamed]
    better = {issue.rule for issue in others}
    better |= (
        {"ephemeral-message"} if not better.isdisjoint(causes.CUTS) else set()
    )  # A cut message is not kept either.
    unsure = [one for one in blamed if _is_cut_short(one, analysis) and _kind(one) != "flattened"]
    return [one for one in issues if one not in unsure and not (one in blamed and one.rule in better)]


def _severity(issue: Issue) -> int:
    return SEVERITIES.index(issue.problem.severity)


def _is_cut_short(issue: Issue, analysis: Analysis) -> bool:
    return analysis.well_traced.isdisjoint(conversation for conversation, _ in issue.cases)


def _seen(conversation: Conversation) -> Iterator[Node]:
    """The code that the trace knew to cut or change a message, or to be read into the system prompt."""
    for request in conversation.requests:
        yield from (one.node for message in request.messages for one in message.cuts)
        yield from (one.node for message in request.messages for one in message.changes)
        yield from (one.node for one in (*of_kind(request.system.origins, CHANGING), *request.steady) if one.node)


def _line(node: Node) -> tuple[str, int]:
    return node.source.path, node.source.position(node.statement.start)[0]


def _issue(judgement: Judgement, located: Located) -> Issue | None:
    if judgement.rule == DROPPED and not any(one.thinks for one in located.models):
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
