"""Picks the fix for an issue."""

from collections.abc import Callable, Sequence

from prefixlint.analyzer.model import Conversation
from prefixlint.analyzer.select.project import Project
from prefixlint.checks.rule import Issue
from prefixlint.fixes import (
    betas,
    clearing,
    ordering,
    placement,
    reassigned,
    reminders,
    stripping,
    thinking,
    tools,
    trims,
    volatile,
)
from prefixlint.fixes.editor import Editor
from prefixlint.fixes.job import Job
from prefixlint.fixes.plan import Declined, Plan

FIXES: dict[str, Callable[[Job], Plan]] = {
    "history-truncated": trims.fix,
    "history-rewritten": clearing.fix,
    "history-compacted": stripping.fix,
    "history-inserted": placement.append_instead,
    "ephemeral-message": reminders.fix,
    "thinking-dropped": thinking.fix,
    "system-volatile": volatile.fix,
    "system-reassigned": reassigned.fix,
    "tools-changed": tools.fix,
    "unstable-order": ordering.fix,
    "system-misplaced": placement.move_system_message,
    "beta-missing": betas.merge_beta,
    "binding-unmonitored": betas.set_binding,
}


def plan(
    issue: Issue, project: Project, everything: Sequence[Conversation], trim_strategy: str
) -> Plan | Declined | None:
    edit = issue.problem.edit
    if issue.rule not in FIXES or edit is None:
        return None
    conversations = list({id(conversation): conversation for conversation, _ in issue.cases}.values())
    if any(request.api != "sdk" for conversation in conversations for request in conversation.requests):
        return Declined("fixes are made only for calls through the `anthropic` package")
    edits = [problem.edit for _, problem in issue.cases if problem.edit]
    try:
        return FIXES[issue.rule](
            Job(Editor(project), issue.node, edit, edits, conversations, everything, trim_strategy)
        )
    except Declined as declined:
        return declined
