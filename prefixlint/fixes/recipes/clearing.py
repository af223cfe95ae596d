"""Blanking old tool results becomes the server's context editing."""

from prefixlint.fixes.edit import arguments
from prefixlint.fixes.edit.plan import Plan
from prefixlint.fixes.edit.syntax import need
from prefixlint.fixes.job import Job
from prefixlint.fixes.recipes import pruning
from prefixlint.fixes.safety import purpose

CLEAR = '{"type": "clear_tool_uses_20250919", "trigger": {"type": "input_tokens", "value": 30_000}}'
CHANGES = (
    "Relies on a beta. Old results are now sent until the request reaches 30,000 input tokens; then the server clears "
    "all but the last three. The client keeps them all in memory."
)


def fix(job: Job) -> Plan:
    function = pruning.pruner_of(job.node, may_rewrite=True)
    loops = [one for one in job.node.ancestors() if one.kind == "for" and not job.holds_request(one)]
    around = function or (loops[-1] if loops else job.node)
    reads_text = any(one.text in ("sub", "replace") for one in job.node.walk() if one.kind == "attr")
    need(
        purpose.keeps_newest(around) and not reads_text,
        "nothing shows that this only saves space, and a redaction must stay; delete all later thinking when it runs",
    )
    purpose.require_size(job, job.node)
    is_result = all(edit.change and edit.message and edit.message.has("tool_result") for edit in job.edits)
    need(
        is_result and job.edit.kind == "changed",
        "the server can clear tool results only; make this change before the first send",
    )
    if not function or not pruning.remove_calls(job, function):
        pruning.remove_loop(job, job.node)
    arguments.add_context_edit(job.editor, job.requests, "clear_tool_uses_20250919", CLEAR)
    return job.finish("Let the server clear old tool results", CHANGES, needs_new_model=True, must_cure=True)
