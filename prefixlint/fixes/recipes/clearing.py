"""Replaces code that blanks old tool results with the server's context editing."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import arguments, syntax
from prefixlint.fixes.edit.plan import Plan
from prefixlint.fixes.edit.syntax import need
from prefixlint.fixes.job import Job
from prefixlint.fixes.recipes import pruning
from prefixlint.fixes.safety import purpose

CLEAR = '{"type": "clear_tool_uses_20250919", "trigger": {"type": "input_tokens", "value": 30_000}}'
KEEPING = """{{
    "type": "clear_tool_uses_20250919",
    "trigger": {{"type": "input_tokens", "value": 30_000}},
    "keep": {{"type": "tool_uses", "value": {}}},
}}"""
DEFAULT_KEEP = 3
CHANGES = (
    "Relies on a beta. Old results are now sent until the request reaches 30,000 input tokens; then the server clears "
    "all but the last {}. The client keeps them all in memory."
)


def fix(job: Job) -> Plan:
    function = pruning.pruner_of(job.node, may_rewrite=True)
    loops = [outer for outer in job.node.ancestors() if isinstance(outer, ir.For) and not job.holds_request(outer)]
    around = function or (loops[-1] if loops else job.node)
    reads_text = any(node.text in ("sub", "replace") for node in job.node.walk() if isinstance(node, ir.Attribute))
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
    keep = _kept(around)
    template = CLEAR if keep == DEFAULT_KEEP else KEEPING.format(keep)
    arguments.add_context_edit(job.editor, job.requests, "clear_tool_uses_20250919", template)
    return job.finish(
        "Let the server clear old tool results", CHANGES.format(keep), needs_new_model=True, needs_acceptance=True
    )


def _kept(code: Node) -> int:
    """How many results to keep: the `n` of `[:-n]`. If `n` counts messages, the server keeps more, never fewer."""
    bounds = [
        node.upper.value for node in code.walk() if isinstance(node, ir.Slice) and isinstance(node.upper, ir.UnaryOp)
    ]
    value = bounds[0] if len(bounds) == 1 and isinstance(bounds[0], (ir.Name, ir.Number)) else code
    if declared := syntax.parameter(value):
        value = declared.default
    value = syntax.definition(value) or value
    return int(value.code) if value.code.isdigit() else DEFAULT_KEEP
