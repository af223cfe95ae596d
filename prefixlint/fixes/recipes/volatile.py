"""A changing value in `system` moves to a message of its own."""

from collections.abc import Sequence

from prefixlint.analyzer.origins import CHANGING, Origin, of_kind
from prefixlint.analyzer.syntax.node import Node
from prefixlint.fixes.edit import arguments, syntax, templates
from prefixlint.fixes.edit.plan import Plan
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job
from prefixlint.fixes.recipes import builders, carrying
from prefixlint.fixes.recipes.carrying import Site
from prefixlint.fixes.recipes.causes import added_text, depends, splicing

OPERATOR_MADE = frozenset({"clock", "random", "counter", "length"})
MESSAGE = '$name = {"role": "$role", "content": $text}'


def fix(job: Job) -> Plan:
    edits = [edit for conversation in job.conversations for edit in conversation.edits_of("system-volatile")]
    causes = [cause for edit in edits if not edit.unproven or edit in job.edits for cause in edit.causes]
    is_trusted = all(cause.kind in OPERATOR_MADE for cause in causes) and not _holds_outside_text(job)
    role = (
        "system"
        if is_trusted and job.has_system_role and (job.setting.target_model or not job.is_model_open)
        else "user"
    )
    sites = carrying.sites(job, "system")
    expires = role == "system" and _can_be_withdrawn(job, causes)
    for site in sites:
        name = job.editor.name("update", site.call)
        many = _move(job, site, sites, name, role, causes, expires)
        carrying.carry(job, site, name, role, many)
    if role == "user":
        changes = "The changing text moves from `system` into the user's turn, and each copy stays in the history."
        return job.finish("Send the changing text with the user's turn", changes)
    if expires:
        arguments.add_beta(job.editor, job.requests, "clear_at")
        changes = "Relies on a beta; each copy stays in the history, and the server stops showing it after its turn."
        return job.finish("Send the changing part as a system message with `clear_at`", changes, needs_new_model=True)
    is_clock = all(cause.kind == "clock" for cause in causes)
    changes = "" if is_clock else "Earlier values stay in the history, where the model can still read them."
    return job.finish(
        "Keep `system` constant and send the changing part as a system message", changes, needs_new_model=True
    )


def _can_be_withdrawn(job: Job, causes: Sequence[Origin]) -> bool:
    """Text that only some requests have must stop applying in the others."""
    choices = (one for request in job.requests for one in of_kind(request.system.origins, ["choice"]))
    branches = {one.node.statement for one in choices if one.node and one.differs and one.differs()}
    return any(branch.contains(one.entry) for branch in branches for one in causes if one.entry)


def _holds_outside_text(job: Job) -> bool:
    """Text from a user or a tool that is spliced in beside the value could be moved along with it."""
    line = job.edit.causes[0].entry
    outside = (
        one for request in job.requests for one in of_kind(request.system.origins, CHANGING - OPERATOR_MADE - {"file"})
    )
    return any(one.entry and line and one.entry.parent is line.parent for one in outside)


def _move(
    job: Job, site: Site, sites: list[Site], name: str, role: str, causes: Sequence[Origin], expires: bool
) -> bool:
    """Defines `name` as the message. Returns whether it is a list, because it may be empty."""
    editor, value = job.editor, site.value
    step = splicing(causes, syntax.function_of(value))
    if step and step.parent is site.statement.parent and step.start < site.statement.start and _is_part(step, value):
        editor.replace(step, MESSAGE, name=name, role=role, text=added_text(editor, step, causes))
        return False
    steps = syntax.assignments(syntax.function_of(value), value.text) if value.kind == "name" else []
    need(value.kind != "name" or steps, f"{where(value)} is built in another function")
    uses = [one for one in syntax.mentions(syntax.function_of(value), value.text) if steps and one.kind == "name"]
    need(len(uses) <= len(steps) + len(sites), f"{where(value)} is used for more than the request")
    additions = [one for one in steps[1:] if one.kind == "augment"]
    need(len(additions) == len(steps[1:]), f"{where(value)} is assigned in several places")
    if moving := [one for one in additions if depends(one.value, causes)]:
        _move_additions(job, site, steps[0], moving, name, role, expires)
        return True
    need(not expires, f"{where(value)} has the changing text only sometimes, and a system message would stay in force")
    expression = steps[0].value if steps else value
    builder = builders.called(expression, causes)
    if builder:
        text = builders.split(job, expression, builder, causes, len(sites))
    else:
        text, _ = templates.split(editor, expression, lambda node: depends(node, causes))
    (editor.after if steps else editor.before)(
        steps[0] if steps else site.statement, MESSAGE, name=name, role=role, text=text
    )
    return False


def _is_part(step: Node, value: Node) -> bool:
    """Whether the statement appends to a list of this request's own, which only `system` is made of."""
    call = syntax.method_call(step, "append")
    parts = call and syntax.definition(syntax.receiver(call))
    if not call or not parts or parts.kind != "list" or not parts.kids or parts.statement.parent is not step.parent:
        return False
    uses = syntax.mentions(syntax.function_of(step), syntax.receiver(call).text)
    reads = [
        use for use in uses if use.statement is not parts.statement and not syntax.method_call(use.statement, "append")
    ]
    return all((syntax.definition(value) or value).contains(use) or use is value for use in reads)


def _move_additions(job: Job, site: Site, first: Node, moving: list[Node], name: str, role: str, expires: bool) -> None:
    editor, context = job.editor, job.editor.name("context", first)
    editor.after(first, '$context = ""', context=context)
    for addition in moving:
        editor.replace(addition.target, "$context", context=context)
    fields = '"role": "$role", ' + '"clear_at": "next_user_message", ' * expires + '"content": $context.strip()'
    template = "$name = [{" + fields + "}] if $context.strip() else []"
    editor.before(site.statement, template, name=name, role=role, context=context)
