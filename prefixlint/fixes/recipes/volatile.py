"""Moves a changing value out of `system`, into a system message or the user's turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.origins import CHANGING, Origin, of_kind
from prefixlint.fixes.edit import arguments, syntax, templates
from prefixlint.fixes.edit.plan import Plan
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job
from prefixlint.fixes.recipes import builders, carrying
from prefixlint.fixes.recipes.carrying import Site
from prefixlint.fixes.recipes.causes import added_text, depends, splicing

OPERATOR_MADE = frozenset({"clock", "random", "counter", "length"})
WITH_CONTEXT = '''def $name(turn, text):
    """A copy of the user's turn with `text` as one more block."""
    content = turn["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {**turn, "content": [*blocks, {"type": "text", "text": text}]} if text.strip() else turn'''
Message = Callable[[Site, bool], tuple[str, dict[str, str]]]
"""Returns the template of the statement that makes a message of `$text`, and the template's other parts.

Its second argument says whether the text may be empty.
"""


def as_system_message(job: Job) -> Plan:
    causes = _causes(job)
    is_trusted = all(cause.kind in OPERATOR_MADE for cause in causes) and not _holds_outside_text(job)
    is_possible = job.heeds_system_messages and (job.setting.target_model or not job.is_model_open)
    if not is_trusted or not is_possible:
        return as_block(job)
    sites, expires = carrying.sites(job, "system"), _can_be_withdrawn(job, causes)

    def message(site: Site, is_optional: bool) -> tuple[str, dict[str, str]]:
        fields = '{"role": "system", ' + '"clear_at": "next_user_message", ' * expires + '"content": $text}'
        name = job.editor.declared(job.editor.name("update", site.call), site.history, is_plain=not is_optional)
        return "$name = " + (f"[{fields}] if $text else []" if is_optional else fields), {"name": name}

    for site in sites:
        many = _move(job, site, sites, message, causes, expires)
        carrying.carry(job, site, job.editor.name("update", site.call), many=many)
    if expires:
        arguments.add_beta(job.editor, job.requests, "clear_at")
        changes = "Relies on a beta; each copy stays in the history, and the server stops showing it after its turn."
        return job.finish("Send the changing part as a system message with `clear_at`", changes, needs_new_model=True)
    is_clock = all(cause.kind == "clock" for cause in causes)
    changes = "" if is_clock else "Earlier values stay in the history, where the model can still read them."
    return job.finish(
        "Keep `system` constant and send the changing part as a system message", changes, needs_new_model=True
    )


def as_block(job: Job) -> Plan:
    """Moves the text into the user's turn, if it must not gain system authority or no system message can be sent."""
    causes, sites = _causes(job), carrying.sites(job, "system")
    in_rounds = any(
        history[-1].has("tool_result") for request in job.requests for history in request.histories if history
    )
    need(
        not in_rounds or all(cause.kind in OPERATOR_MADE for cause in causes),
        "each tool round would store another copy of the text; add it to the question once, or give it by a tool",
    )

    def message(site: Site, _: bool) -> tuple[str, dict[str, str]]:
        helper = job.editor.define("_with_context", WITH_CONTEXT, site.call)
        parts = {"name": job.editor.name("turn", site.call), "helper": helper, "history": site.messages.code}
        return "$name = $helper($history[-1], $text)", parts

    for site in sites:
        _move(job, site, sites, message, causes, expires=False, is_late=True)
        carrying.replace_last(job, site, job.editor.name("turn", site.call))
    changes = "The changing text moves from `system` into the user's turn, and each copy stays in the history."
    return job.finish("Send the changing text with the user's turn", changes)


def _causes(job: Job) -> list[Origin]:
    """The origins of the changing text. Conditional text is located where it enters the prompt, not at its test."""
    edits = [edit for conversation in job.conversations for edit in conversation.edits_of("system-volatile")]
    return [
        cause if cause in edit.request.system.origins else replace(cause, entry=edit.node)
        for edit in edits
        if not edit.unproven or edit in job.edits
        for cause in edit.causes
    ]


def _can_be_withdrawn(job: Job, causes: Sequence[Origin]) -> bool:
    """Whether only some requests have the text, so that it must stop applying in the others."""
    choices = (origin for request in job.requests for origin in of_kind(request.system.origins, ["choice"]))
    branches = {choice.node.statement for choice in choices if choice.node and choice.differs and choice.differs()}
    return any(branch.contains(cause.entry) for branch in branches for cause in causes if cause.entry)


def _holds_outside_text(job: Job) -> bool:
    """Whether text from a user or a tool is interpolated beside the value, and so could be moved along with it."""
    line = job.edit.causes[0].entry
    outside = (
        origin
        for request in job.requests
        for origin in of_kind(request.system.origins, CHANGING - OPERATOR_MADE - {"file"})
    )
    return any(origin.entry and line and origin.entry.parent is line.parent for origin in outside)


def _move(
    job: Job,
    site: Site,
    sites: list[Site],
    message: Message,
    causes: Sequence[Origin],
    expires: bool,
    is_late: bool = False,
) -> bool:
    """Moves the changing text from `system` into a new message. Returns whether that text may be empty.

    `is_late` means that the message needs the turn that is sent, so it must be built just before the request.
    """
    editor, value = job.editor, site.value
    step = splicing(causes, syntax.function_of(value))
    if step and step.parent is site.statement.parent and step.start < site.statement.start and _is_part(step, value):
        _put(job, site, step, message, added_text(editor, step, causes), is_late, replaces=True)
        return False
    steps = syntax.assignments(syntax.function_of(value), value.text) if isinstance(value, ir.Name) else []
    need(not isinstance(value, ir.Name) or steps, f"{where(value)} is built in another function")
    uses = [use for use in syntax.mentions(syntax.function_of(value), value.text) if steps and isinstance(use, ir.Name)]
    need(len(uses) <= len(steps) + len(sites), f"{where(value)} is used for more than the request")
    additions = [statement for statement in steps[1:] if isinstance(statement, ir.AugAssign)]
    need(len(additions) == len(steps[1:]), f"{where(value)} is assigned in several places")
    if moving := [addition for addition in additions if depends(addition.value, causes)]:
        _move_additions(job, site, steps[0], moving, message)
        return True
    need(not expires, f"{where(value)} has the changing text only sometimes, and a system message would stay in force")
    expression = steps[0].value if steps else value
    builder = builders.called(expression, causes)
    if builder:
        text = builders.split(job, expression, builder, causes, len(sites))
    else:
        text, _ = templates.split(editor, expression, lambda node: depends(node, causes))
    _put(job, site, steps[0] if steps else None, message, text, is_late)
    return False


def _put(
    job: Job, site: Site, step: Node | None, message: Message, text: str, is_late: bool, replaces: bool = False
) -> None:
    """Builds the message, computing its text where it was before: in place of `step`, after it, or at the request."""
    editor, (template, parts) = job.editor, message(site, False)
    at_step = editor.replace if replaces else editor.after
    if step and is_late and syntax.sibling(step, 1) is not site.statement:
        name = editor.name("context", site.call)
        at_step(step, "$name = $text", name=name, text=text)
        editor.before(site.statement, template, text=name, **parts)
    elif step:
        at_step(step, template, text=text, **parts)
    else:
        editor.before(site.statement, template, text=text, **parts)


def _is_part(step: Node, value: Node) -> bool:
    """Whether the statement appends to a list that is built for this request and used only for `system`."""
    call = syntax.method_call(step, "append")
    parts = call and syntax.definition(syntax.receiver(call))
    if not call or not isinstance(parts, ir.List) or not parts.kids or parts.statement.parent is not step.parent:
        return False
    uses = syntax.mentions(syntax.function_of(step), syntax.receiver(call).text)
    reads = [
        use for use in uses if use.statement is not parts.statement and not syntax.method_call(use.statement, "append")
    ]
    return all((syntax.definition(value) or value).contains(use) or use is value for use in reads)


def _move_additions(job: Job, site: Site, first: Node, moving: list[ir.AugAssign], message: Message) -> None:
    editor, context = job.editor, job.editor.name("context", first)
    editor.after(first, '$context = ""', context=context)
    for addition in moving:
        editor.replace(addition.target, "$context", context=context)
    template, parts = message(site, True)
    editor.before(site.statement, template, text=f"{context}.strip()", **parts)
