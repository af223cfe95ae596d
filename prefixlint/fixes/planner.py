"""Chooses the recipe that fixes an issue at its cause."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.locator.recovery import is_recovered
from prefixlint.analyzer.model import Conversation, Refused, per_site
from prefixlint.checks.rule import Issue
from prefixlint.fixes.edit.editor import Editor
from prefixlint.fixes.edit.plan import Declined, Plan
from prefixlint.fixes.job import Job, Setting
from prefixlint.fixes.recipes import (
    adaptive,
    betas,
    clearing,
    ordering,
    placement,
    reading,
    reassigned,
    reminders,
    stripping,
    thinking,
    tools,
    trims,
    volatile,
)

Recipe = Callable[[Job], Plan]
RECIPES: dict[str, tuple[Recipe, ...]] = {
    "history-truncated": (trims.compact, stripping.strip),
    "history-rewritten": (clearing.fix, stripping.strip_after_change),
    "history-compacted": (stripping.strip,),
    "history-inserted": (placement.append_instead,),
    "ephemeral-message": (reminders.fix,),
    "thinking-dropped": (thinking.fix,),
    "system-volatile": (volatile.as_system_message, volatile.as_block),
    "system-reassigned": (reassigned.fix,),
    "tools-changed": (tools.fix,),
    "unstable-order": (ordering.fix,),
    "system-misplaced": (placement.move_system_message,),
    "reply-indexed": (reading.fix,),
    "beta-missing": (betas.merge_beta,),
    "binding-unmonitored": (betas.set_binding,),
}
"""The recipes for each rule, best first."""
BEYOND_THE_SDK = {"tools-omitted": {"openai", "litellm"}, "indexed": {"sdk", "http", "any-llm", "wrapper"}}
"""The kinds of edit that can also be fixed outside the `anthropic` package, each with the APIs it supports."""
CHANGE_THE_PROMPT = ("system-volatile", "system-reassigned", "system-misplaced", "tools-changed", "unstable-order")
STORED = (
    "Stored conversations lose their thinking once, through the guard; ship that first if you may roll back "
    "(`--select stored-prefix`)."
)


def plan(
    issue: Issue,
    project: Project,
    everything: Sequence[Conversation],
    setting: Setting,
    refused: Mapping[str, Declined],
) -> Plan | Declined | None:
    """The plan of the first recipe that applies and is not in `refused`, or else why each one declined.

    Returns None if the issue has no recipe.
    """
    edit, refusals = issue.problem.edit, issue.problem.refusals
    if refusals and refusals[0].kind in adaptive.KINDS:
        return refused.get(adaptive.__name__) or _adaptive(project, refusals)
    if issue.rule not in RECIPES or edit is None:
        return None
    conversations = list({id(conversation): conversation for conversation, _ in issue.cases}.values())
    apis = {request.api for conversation in conversations for request in conversation.requests}
    if apis != {"sdk"} and not apis <= BEYOND_THE_SDK.get(edit.kind, set()):
        return Declined("this is fixed only for calls through the `anthropic` package")
    edits = [problem.edit for _, problem in issue.cases if problem.edit]
    reasons = []
    for recipe in RECIPES[issue.rule]:
        name = f"{recipe.__module__}.{recipe.__name__}"
        if name in refused:
            reasons.append(refused[name])
        elif recipe is not trims.compact or setting.trim_strategy == "server-compaction":
            job = Job(Editor(project), issue.node, edit, edits, conversations, everything, setting)
            try:
                return replace(_deployable(recipe, job, issue.rule), recipe=name)
            except Declined as declined:
                reasons.append(declined)
    return Declined("; and ".join(dict.fromkeys(map(str, reasons))))


def _adaptive(project: Project, refusals: Sequence[Refused]) -> Plan | Declined:
    """Runs the adaptive thinking fix, which needs no traced conversation and so is not a `Recipe`."""
    try:
        return replace(adaptive.fix(Editor(project), refusals), recipe=adaptive.__name__)
    except Declined as declined:
        return declined


def _deployable(recipe: Recipe, job: Job, rule: str) -> Plan:
    """Runs the recipe, and records the requests that need the guard before the fix is deployed.

    A fix that changes `system` or `tools` is itself a prefix edit for histories that an earlier release stored.
    """
    stored = [
        conversation
        for conversation in job.conversations
        if conversation.outlives_process and rule in CHANGE_THE_PROMPT
    ]
    requests = [
        request
        for conversation in stored
        if any(edit.thinking for edit in conversation.edits)
        for request in conversation.sites
    ]
    exposed = tuple(request for request in per_site(requests) if not is_recovered(*request.stack, request.node))
    found = recipe(job)
    return replace(found, changes=f"{found.changes} {STORED}".strip(), to_guard=exposed) if requests else found
