"""Blanking old tool results becomes the server's context editing."""

import re

from prefixlint.fixes import arguments, pruning, syntax
from prefixlint.fixes.job import Job
from prefixlint.fixes.plan import Plan
from prefixlint.fixes.syntax import need

CLEAR = '{"type": "clear_tool_uses_20250919", "trigger": {"type": "input_tokens", "value": 30_000}}'
REDACTS = re.compile(
    r"redact(?!ed_thinking)|secret|scrub|sanitiz|\bpii\b|password|credential|api.?key|\bre\.sub|\.replace\(", re.I
)
CHANGES = (
    "Relies on a beta. Old results are now sent until the request reaches 30,000 input tokens; then the server clears "
    "all but the last three. The client keeps them all in memory."
)


def fix(job: Job) -> Plan:
    function = pruning.pruner_of(job.node)
    around = function or job.node.inside("for") or job.node
    name = syntax.function_of(job.node).text
    need(
        not REDACTS.search(name + around.code),
        "this looks like a redaction, which must stay; delete all later thinking when it changes something",
    )
    is_result = all(edit.change and edit.message and edit.message.has("tool_result") for edit in job.edits)
    need(
        is_result and job.edit.kind == "changed",
        "the server can clear tool results only; make this change before the first send",
    )
    if not function or not pruning.remove_calls(job, function):
        pruning.remove_loop(job, job.node)
    arguments.add_context_edit(job.editor, job.requests, "clear_tool_uses_20250919", CLEAR)
    return job.finish("Let the server clear old tool results", CHANGES, needs_new_model=True)
