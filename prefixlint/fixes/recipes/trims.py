"""Replaces a client-side cut with server compaction."""

from prefixlint.analyzer.contract.models import compacts_on, first_sdk
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import arguments, syntax
from prefixlint.fixes.edit.plan import Declined, Plan
from prefixlint.fixes.edit.syntax import expect, need, where
from prefixlint.fixes.job import Job
from prefixlint.fixes.recipes import limits, pruning, stripping
from prefixlint.fixes.safety import purpose, readers

COMPACT = '{"type": "compact_20260112", "trigger": {"type": "input_tokens", "value": 50_000}}'
WITH_TOOLS = """{
    "type": "compact_20260112",
    "trigger": {"type": "input_tokens", "value": 50_000},
    "instructions": "Summarize all that is needed to go on. Call no tool.",
}"""
"""Without such instructions the model may call a tool in place of writing the summary, which then is null."""
CHANGES = (
    "Relies on a beta. Requests now grow to 50,000 input tokens before the server summarizes them, which is billed, "
    "and the client's list is no longer bounded."
)


def compact(job: Job) -> Plan:
    _require_compaction(job)
    purpose.require_size(job, job.node)
    replies = [message for request in job.requests for message in request.messages if message.replies]
    is_whole = replies and all(
        reply.has_thinking and not any(_picks(block.loop) for block in reply.blocks) for reply in replies
    )
    need(is_whole, "replies are not stored whole, so a compaction block would be lost; store `response.content` first")
    if any(reply.reloaded for reply in replies):
        is_on_load = limits.is_limit(job.node) or job.node.inside(ir.Return) or limits.cuts_rows(job.node)
        need(is_on_load, "the stored history would grow without bound")
        job.notes.append("Each request now reads the whole stored history.")
    continued = {before.node for conversation in job.conversations for before, _ in conversation.steps}
    need(
        all(edit.request.node in continued for edit in job.edits),
        "the cut feeds a side call; send that call the turns as text, or without their thinking",
    )
    is_recovery = job.node.inside(ir.Handler) or all(edit.request.caught for edit in job.edits)
    need(not is_recovery, "the cut recovers from a failed request, which would be sent again unchanged")
    _remove_cut(job, job.node)
    _require_no_archiving(job)
    _require_no_other_limit(job)
    _require_no_display(job)
    readers.require_undisturbed(job, ["exports", "passes"])
    has_tools = any(request.tools.given or not request.tools.known for request in job.requests)
    arguments.add_context_edit(job.editor, job.requests, "compact_20260112", WITH_TOOLS if has_tools else COMPACT)
    return job.finish(
        "Send the whole history and let the server compact it", CHANGES, needs_new_model=True, needs_acceptance=True
    )


def _require_compaction(job: Job) -> None:
    """Declines unless compaction is available to every conversation that uses these calls, not only the cut one."""
    sites = {request.node for request in job.requests}
    groups = (
        pair for conversation in job.all_conversations for pair in conversation.models.items() if pair[0].node in sites
    )
    is_known = all(compacts_on(at, model) for request, group in groups for model in group for at in request.platforms)
    need(is_known and job.supports("compact_20260112"), "a model or a platform here may not have server compaction")
    needed = first_sdk("compact_20260112")
    for site in sites:
        ceiling = job.setting.sdk_ceiling(site.source.path)
        need(not ceiling or ceiling >= needed, f"server compaction needs anthropic {needed[0]}.{needed[1]} or later")


def _require_no_archiving(job: Job) -> None:
    """Declines if code summarizes or archives what the cut drops, since it would go on doing so for kept turns."""
    function = syntax.function_of(job.node)
    for use in job.uses("slices"):
        is_head = (
            not isinstance(expect(use.node.last, ir.Slice).upper, (ir.Empty, ir.Number))
            and syntax.function_of(use.node) is function
        )
        is_gone = any(statement.contains(use.node) for statement in job.editor.removed)
        need(not is_head or is_gone or use.node is job.node, f"{where(use.node)} takes the turns that the cut drops")


def _require_no_other_limit(job: Job) -> None:
    """Declines if other code tests or shows the history's length, which the cut kept small."""
    for use in job.uses("counts"):
        test = use.node.parent
        is_limit = isinstance(test, ir.Compare) and "Than" in test.text and test.right.code not in ("0", "1", "2")
        is_own = use.node.statement.contains(job.node) or job.editor.is_gone(use.node)
        is_guard = use.node.scope is job.node.scope and use.node.start < job.node.start
        need(not is_limit or is_own or is_guard, f"{where(use.node)} tests the length that the cut keeps down")
        is_tested = bool(use.node.inside(ir.Compare))
        is_stored = not any(request.node.contains(job.node) for request in job.requests)
        need(is_tested or is_own or not is_stored, f"{where(use.node)} shows the length that the cut keeps down")


def _require_no_display(job: Job) -> None:
    """Declines if a loop that builds no part of the request would now also visit the turns that were cut."""
    if any(request.node.contains(job.node) for request in job.requests):
        return
    built = {node for request in job.requests for message in request.messages for node in (message.node, request.node)}
    for use in job.uses("iterates"):
        is_own = job.editor.is_gone(use.node) or any(map(use.node.statement.contains, built))
        need(is_own or readers.is_helper(use), f"{where(use.node)} goes through the turns that the cut keeps down")


def _picks(iterable: Node | None) -> bool:
    """Whether a loop over a reply's blocks names their types, and so may leave out a new one."""
    loop = iterable and iterable.parent
    return bool(loop and any(isinstance(node, ir.Str) and node.text in ("text", "tool_use") for node in loop.walk()))


def _remove_cut(job: Job, node: Node) -> None:
    statement = node.statement
    if limits.is_limit(node):
        limits.lift(job, node)
        return
    if (function := pruning.pruner_of(node)) and pruning.remove_calls(job, function):
        return
    if isinstance(node, ir.Call) and node.callee.text == "deque":
        need(not job.editor.project.files.matching(rb"\.maxlen\b"), "other code reads the deque's `maxlen`")
        job.editor.drop(next((kid for kid in node.kids if kid.text == "maxlen"), node.last))
    elif isinstance(node, ir.Delete) or syntax.method_call(statement, "pop", "popleft") or _is_self_trim(statement):
        pruning.remove_loop(job, node)
    elif isinstance(node, ir.Subscript) and not (
        isinstance(node.parent, ir.BinOp) and node.parent.code.count(node.owner.code) > 1
    ):
        need(syntax.is_pure(node.key), f"the bounds of {where(node)} do more than set a size")
        joined = node.parent.parent if isinstance(node.parent, ir.Star) else node.parent
        is_marked = isinstance(joined, (ir.List, ir.BinOp)) and joined.first.end <= node.start
        need(not is_marked or not stripping.is_conditional(node), f"{where(node)} comes with a note of what was cut")
        is_read_once = isinstance(node.parent, (ir.Keyword, ir.Star, ir.Clause, ir.For, ir.BinOp))
        copy = "list($history)" if readers.cuts_plain_list(job) else "$history[:]"
        job.editor.replace(node, "$history" if is_read_once else copy, history=node.owner.code)
    else:
        raise Declined(f"{where(node)} does more than cut the history")


def _is_self_trim(statement: Node) -> bool:
    """Whether a list is assigned slices of itself, as in `h = h[-n:]` or `h = h[:1] + h[-n:]`."""
    if not isinstance(statement, ir.Assign) or len(statement.kids) != 2:
        return False
    target, value = statement.target.code.removesuffix("[:]"), statement.value
    parts = value.kids if isinstance(value, ir.BinOp) else [value]
    parts = [part.first if isinstance(part, ir.List) and len(part.kids) == 1 else part for part in parts]
    return all(isinstance(part, ir.Subscript) and part.owner.code == target for part in parts)
