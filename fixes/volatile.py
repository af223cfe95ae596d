"""A changing value in `system` moves to a message of its own."""

from collections.abc import Sequence

from prefixlint.analyzer.origins import CHANGING, Origin, of_kind
from prefixlint.analyzer.read.node import Node
from prefixlint.fixes import carrying, syntax, templates
from prefixlint.fixes.carrying import Site
from prefixlint.fixes.job import Job
from prefixlint.fixes.plan import Declined, Plan
from prefixlint.fixes.style import indent_of
from prefixlint.fixes.syntax import need, where

OPERATOR_MADE = frozenset({"clock", "random", "counter", "length"})
MESSAGE = '$name = {"role": "$role", "content": $text}'


def fix(job: Job) -> Plan:
    edits = [edit for conversation in job.conversations for edit in conversation.edits_of("system-volatile")]
    causes = [cause for edit in edits if not edit.unproven or edit in job.edits for cause in edit.causes]
    is_trusted = all(cause.kind in OPERATOR_MADE for cause in causes) and not _holds_outside_text(job)
    role = "system" if is_trusted and job.has_system_role else "user"
    sites = carrying.sites(job, "system")
    for site in sites:
        name = job.editor.name("update", site.call)
        many = _move(job, site, sites, name, role, causes)
        carrying.carry(job, site, name, role, many)
    if role == "user":
        changes = "The changing text moves from `system` into the user's turn, and each copy stays in the history."
        return job.finish("Send the changing text with the user's turn", changes)
    is_clock = all(cause.kind == "clock" for cause in causes)
    changes = "" if is_clock else "Earlier values stay in the history, where the model can still read them."
    return job.finish("Keep `system` constant and send the changing part as a system message", changes, True)


def _holds_outside_text(job: Job) -> bool:
    """Text from a user or a tool that is spliced in beside the value could be moved along with it."""
    line = job.edit.causes[0].entry
    outside = (
        one for request in job.requests for one in of_kind(request.system.origins, CHANGING - OPERATOR_MADE - {"file"})
    )
    return any(one.entry and line and one.entry.parent is line.parent for one in outside)


def _depends(node: Node, causes: Sequence[Origin], depth: int = 0) -> bool:
    if any(place and node.contains(place) for cause in causes for place in (cause.node, cause.entry)):
        return True
    if any(cause.entry and cause.entry.kind == "hole" and cause.entry.kids[0] is node for cause in causes):
        return True
    if any(cause.node and "param" in cause.node.kind and cause.node.text in syntax.names(node) for cause in causes):
        return True
    if any(cause.node and cause.node.kind == "augment" and cause.node.kids[0].code == node.code for cause in causes):
        return True
    scope = node.inside("def") or node.inside("for", "while") or node
    values = (one.kids[-1] for name in syntax.names(node) for one in syntax.assignments(scope, name))
    return depth < 3 and any(_depends(value, causes, depth + 1) for value in values if not value.contains(node))


def _move(job: Job, site: Site, sites: list[Site], name: str, role: str, causes: Sequence[Origin]) -> bool:
    """Defines `name` as the message. Returns whether it is a list, because it may be empty."""
    editor, value = job.editor, site.value
    steps = syntax.assignments(syntax.function_of(value), value.text) if value.kind == "name" else []
    need(value.kind != "name" or steps, f"{where(value)} is built in another function")
    uses = [one for one in syntax.mentions(syntax.function_of(value), value.text) if steps and one.kind == "name"]
    need(len(uses) <= len(steps) + len(sites), f"{where(value)} is used for more than the request")
    additions = [one for one in steps[1:] if one.kind == "augment"]
    need(len(additions) == len(steps[1:]), f"{where(value)} is assigned in several places")
    if moving := [one for one in additions if _depends(one.kids[1], causes)]:
        _move_additions(job, site, steps[0], moving, name, role)
        return True
    expression = steps[0].kids[-1] if steps else value
    builder = _builder(job, expression, causes)
    if builder:
        text = _split_builder(job, expression, builder, causes, len(sites))
    else:
        text, _ = templates.split(editor, expression, lambda node: _depends(node, causes))
    (editor.after if steps else editor.before)(
        steps[0] if steps else site.statement, MESSAGE, name=name, role=role, text=text
    )
    return False


def _move_additions(job: Job, site: Site, first: Node, moving: list[Node], name: str, role: str) -> None:
    editor, context = job.editor, job.editor.name("context", first)
    editor.after(first, '$context = ""', context=context)
    for addition in moving:
        editor.replace(addition.kids[0], "$context", context=context)
    template = '$name = [{"role": "$role", "content": $context.strip()}] if $context.strip() else []'
    editor.before(site.statement, template, name=name, role=role, context=context)


def _builder(job: Job, expression: Node, causes: Sequence[Origin]) -> Node | None:
    """The project function that the expression calls, if that is where the value is spliced in."""
    if expression.kind != "call":
        return None
    scopes = (cause.entry.inside("def") for cause in causes if cause.entry)
    return next((one for one in scopes if one and one.text == expression.kids[0].text), None)


def _split_builder(job: Job, call: Node, builder: Node, causes: Sequence[Origin], calls: int) -> str:
    """The builder keeps what stays; a new function beside it returns what changes."""
    editor, project = job.editor, job.editor.project
    *setup, result = builder.kids[2].kids
    setup = [one for one in setup if one.kind != "expr" or one.kids[0].kind != "str"]
    is_plain = all(one.kind in ("assign", "declare") and one.kids[0].kind == "name" for one in setup)
    need(
        is_plain and result.kind == "return" and not builder.kids[0].kids,
        f"`{builder.text}` does more than put text together",
    )
    files = (path for path, data in project.files.items() if builder.text.encode() in data)
    uses = [one for tree in project.read_all(files) for one in syntax.mentions(tree, builder.text)]
    need(len(uses) <= calls, f"`{builder.text}` has other callers, which would lose the changing part")
    need(all(syntax.is_pure(kid) for kid in call.kids[1:]), f"the arguments of {where(call)} cannot be computed twice")
    need(not builder.code.startswith("async"), f"`{builder.text}` is a coroutine")
    text, values = templates.split(editor, result.kids[0], lambda node: _depends(node, causes))
    needed = _needed(setup, set().union(*map(syntax.names, values)))
    moved = [one for one in needed if _depends(one.kids[-1], causes)]
    for statement in moved:
        editor.remove(statement)
    name = editor.name(builder.text + "_update", builder)
    header = builder.source.text[builder.start : builder.kids[2].start].partition("(")[2]
    need(header.rstrip().endswith(":"), f"a comment opens `{builder.text}`")
    signature = header[: header.rindex(")")] + (") -> str:" if "->" in header else "):")
    inner = editor.style(builder).newline + indent_of(builder.kids[2])
    body = inner.join([*(one.code for one in needed), f"return {text}"])
    gap = "\n" if builder.inside("class") else "\n\n"
    _append_function(job, builder, gap, f"def {name}({signature}{inner}{body}")
    _import_beside(job, call, builder, name)
    function = call.kids[0]
    return (
        call.source.text[function.start : function.end - len(builder.text)]
        + name
        + call.source.text[function.end : call.end]
    )


def _append_function(job: Job, builder: Node, gap: str, code: str) -> None:
    newline, end = job.editor.style(builder).newline, builder.source.line_end(builder.end)
    job.editor.splice(builder, end, end, newline * (len(gap) + 1) + indent_of(builder) + code)


def _needed(setup: list[Node], wanted: set[str]) -> list[Node]:
    needed: list[Node] = []
    for statement in reversed(setup):
        if statement.kids[0].text in wanted:
            needed.insert(0, statement)
            wanted |= syntax.names(statement.kids[-1])
    return needed


def _import_beside(job: Job, call: Node, builder: Node, name: str) -> None:
    if call.source is builder.source or call.kids[0].kind != "name":
        return
    alias = next((node for node in call.root.walk() if node.kind == "alias" and node.text == builder.text), None)
    project = job.editor.project
    module = alias and alias.parent and project.resolve(alias.parent.text, call.source.path)
    if not alias or not module or project.file_of(module) != builder.source.path or name in syntax.names(call.root):
        raise Declined(f"`{builder.text}` is not imported straight from its module")
    job.editor.splice(alias, alias.end, alias.end, f", {name}")
