"""Moves messages that were inserted into a history, and misplaced system messages."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.model import Message, per_site
from prefixlint.fixes.edit import arguments, syntax
from prefixlint.fixes.edit.plan import Plan
from prefixlint.fixes.edit.syntax import expect, need, where
from prefixlint.fixes.job import Job
from prefixlint.fixes.recipes import carrying
from prefixlint.fixes.safety import readers


def append_instead(job: Job) -> Plan:
    inserted = {
        expect(edit.node, ir.Call, f"{where(edit.node)} is not a plain `insert`"): edit.message
        for edit in job.edits
        if edit.message
    }
    need(inserted, "the messages change their order")
    for node, message in inserted.items():
        need(
            syntax.method_call(node.statement, "insert") is node and len(node.kids) == 3,
            f"{where(node)} is not a plain `insert`",
        )
        need(
            message.role in ("user", "assistant"),
            "its place at the start is the point; put it in `system` before the first request",
        )
        job.editor.splice(node, node.callee.end - len("insert"), node.arguments[1].start, "append(")
    beside = (
        syntax.method_call(sibling, "insert") for node in inserted for sibling in (node.statement.parent or node).kids
    )
    need(all(call in inserted for call in beside if call), "another `insert` beside it depends on its place")
    positions = [node.arguments[0].code for node in sorted(inserted, key=lambda call: call.order)]
    need(positions == [str(at) for at in range(len(positions))], "appending them would change their order")
    for edit in job.edits:
        assert edit.message
        later = [
            sent for sent in edit.request.messages if sent.born > edit.message.born and sent.placed not in inserted
        ]
        need(not later or not later[0].has("tool_result"), "it would come between a tool call and its result")
        need(
            edit.message.role == "user" or (later and later[-1].role == "user"),
            "the request would end in an assistant turn",
        )
    return job.finish(
        "Append instead of inserting", "The model reads this text after the earlier turns, not before them."
    )


def move_system_message(job: Job) -> Plan:
    message = job.edit.message
    assert message
    need(
        job.edit.kind in ("first", "before-user"),
        "put the text in the next user turn, or in `system` before the first request",
    )
    is_initial = job.edit.kind == "first" and isinstance(message.placed.parent, ir.List)
    return _to_parameter(job, message) if is_initial else _after_user_turn(job, message)


def _to_parameter(job: Job, message: Message) -> Plan:
    content = syntax.entry(message.node, "content")
    need(
        content and all(origin.kind in ("literal", "config") for origin in message.content), "its text is not constant"
    )
    assert content
    readers.require_undisturbed(job, ["counts", "indexes", "slices", "iterates", "exports", "passes"])
    readers.require_no_indexing(job)
    sites = per_site(job.requests)
    for request in sites:
        need(arguments.given(request, "system") is None, f"{where(request.node)} already has a `system`")
        is_in_reach = request.node.root is content.root and all(
            syntax.is_global(name, request.node) for name in syntax.names(content)
        )
        need(is_in_reach, f"{where(content)} is not in reach of the request")
        job.editor.add(request.node, "system=$text", text=content.code)
    job.editor.drop(message.placed)
    return job.finish("Pass it as the `system` parameter")


def _after_user_turn(job: Job, message: Message) -> Plan:
    append = expect(message.placed, ir.Call, f"{where(message.placed)} cannot simply be moved")
    need(
        job.has_system_role and syntax.method_call(append.statement, "append"),
        f"{where(append)} cannot simply be moved",
    )
    for site in carrying.sites(job, "messages"):
        is_before = append.statement.parent is site.statement.parent and append.start < site.statement.start
        need(is_before, f"{where(append)} does not run once for each request")
        name = job.editor.name("instruction", append)
        job.editor.replace(append, "$name = $message", name=name, message=append.arguments[0].code)
        carrying.carry(job, site, name)
    return job.finish("Send it after the user's turn, and store it with the reply")
