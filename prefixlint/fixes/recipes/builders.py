"""Splits a function that builds a prompt in two: one for the constant text, and one for the changing text."""

from collections.abc import Sequence

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.origins import Origin
from prefixlint.fixes.edit import syntax, templates
from prefixlint.fixes.edit.editor import Editor
from prefixlint.fixes.edit.plan import Declined
from prefixlint.fixes.edit.style import indent_of
from prefixlint.fixes.edit.syntax import expect, need, where
from prefixlint.fixes.job import Job
from prefixlint.fixes.recipes.causes import added_text, depends, splicing

MUTATORS = ("append", "extend", "insert", "update", "add", "sort")


def called(expression: Node, causes: Sequence[Origin]) -> Node | None:
    """The project function that the expression calls, if that is where the value is spliced in."""
    if not isinstance(expression, (ir.Call, ir.Attribute)):
        return None
    name = expression.callee.text if isinstance(expression, ir.Call) else expression.text
    scopes = (cause.entry.inside(ir.FunctionDef) for cause in causes if cause.entry)
    return next((function for function in scopes if function and function.text == name), None)


def split(job: Job, call: Node, builder: Node, causes: Sequence[Origin], calls: int) -> str:
    """Moves the builder's changing text into a new function beside it. Returns code that calls that function."""
    editor, project = job.editor, job.editor.project
    not_plain = f"`{builder.text}` is not a plain function that is called by its name"
    builder, call = expect(builder, ir.FunctionDef, not_plain), expect(call, ir.Call, not_plain)
    need(builder.parent is builder.root and not builder.decorators.kids and isinstance(call.callee, ir.Name), not_plain)
    *setup, result = syntax.statements_of(builder) or builder.body.kids
    exits = [node for node in builder.walk(into_scopes=False) if isinstance(node, (ir.Return, ir.Yield))]
    need(exits == [result], f"`{builder.text}` does more than put text together")
    files = project.files.matching(builder.text.encode())
    uses = [use for tree in project.read_all(files) for use in syntax.mentions(tree, builder.text)]
    need(len(uses) <= calls, f"`{builder.text}` has other callers, which would lose the changing part")
    need(all(syntax.is_pure(kid) for kid in call.kids[1:]), f"the arguments of {where(call)} cannot be computed twice")
    need(not builder.code.startswith("async"), f"`{builder.text}` is a coroutine")
    text, wanted = _take_text(editor, builder, setup, causes)
    needed = _needed(setup, wanted)
    for statement in (step for step in reversed(needed) if depends(step.value, causes)):
        reads = (use for use in syntax.mentions(builder, statement.target.text) if not statement.contains(use))
        if all(map(editor.is_gone, reads)):
            editor.remove(statement)
    for statement in (step for step in needed if not editor.is_gone(step)):
        need(_may_repeat(statement.value, causes), f"{where(statement)} would run twice")
    name = editor.name(builder.text + "_update", builder)
    header = builder.source.text[builder.start : builder.body.start].partition("(")[2]
    need(header.rstrip().endswith(":"), f"a comment opens `{builder.text}`")
    signature = header[: header.rindex(")")] + (") -> str:" if "->" in header else "):")
    inner = editor.style(builder).newline + indent_of(builder.body)
    body = inner.join([*(statement.code for statement in needed), f"return {text}"])
    newline, end = editor.style(builder).newline, builder.source.line_end(builder.end)
    editor.splice(builder, end, end, f"{newline * 3}def {name}({signature}{inner}{body}")
    _import_beside(job, call.callee, builder, name)
    return name + call.source.text[call.callee.end : call.end]


def _may_repeat(value: Node, causes: Sequence[Origin]) -> bool:
    """Whether the value is safe to evaluate twice: it makes only pure calls and clock reads."""
    clocks = {cause.node.start for cause in causes if cause.node and cause.kind == "clock"}
    calls = (node for node in value.walk() if isinstance(node, ir.Call) and node.start not in clocks)
    return all(call.callee.text in syntax.PURE_CALLS for call in calls)


def _is_definition(statement: Node) -> bool:
    return isinstance(statement, (ir.Assign, ir.AnnAssign)) and isinstance(statement.target, ir.Name)


def _take_text(
    editor: Editor, builder: ir.FunctionDef, setup: list[Node], causes: Sequence[Origin]
) -> tuple[str, set[str]]:
    """Takes the changing text out of the builder. Returns code for it, and the names that it uses."""
    step = builder.body.last if all(map(_is_definition, setup)) else splicing(causes, builder)
    if not step or step.parent is not builder.body:
        raise Declined(f"`{builder.text}` adds the changing text only sometimes, or in several places")
    if isinstance(step, ir.AugAssign) or syntax.method_call(step, "append"):
        need(_is_returned_untouched(step, builder), f"`{builder.text}` does more to the text once it is put together")
        editor.remove(step)
        added = step.value if isinstance(step, ir.AugAssign) else step.last.last
        return added_text(editor, step, causes), syntax.names(added)
    is_untouched = isinstance(step, ir.Return) or (_is_definition(step) and _is_returned_untouched(step, builder))
    need(is_untouched, f"`{builder.text}` does more than put text together")
    text, values = templates.split(editor, step.last, lambda node: depends(node, causes))
    return text, set().union(*map(syntax.names, values))


def _extended_by(statement: Node) -> Node | None:
    """The variable of `text += ...` or of `parts.append(...)`."""
    call = syntax.method_call(statement, "append")
    return syntax.receiver(call) if call else statement.target if isinstance(statement, ir.AugAssign) else None


def _is_returned_untouched(step: Node, builder: ir.FunctionDef) -> bool:
    """Whether the variable that a step adds to is only added to, until it is returned as it is or joined."""
    variable, result = _extended_by(step) or step.first, builder.body.last.last
    is_join = isinstance(result, ir.Call) and result.callee.text == "join" and isinstance(result.receiver, ir.Str)
    returned = result.last if is_join else result
    later = (use for use in syntax.mentions(builder, variable.text) if use.start > step.end and use is not returned)
    is_returned = type(variable) is type(returned) is ir.Name and variable.text == returned.text
    return is_returned and all(_extended_by(use.statement) is use for use in later)


def _needed(setup: list[Node], wanted: set[str]) -> list[ir.Assignment]:
    """The assignments that the `wanted` names depend on. Declines if another statement changes one of them."""
    needed: list[ir.Assignment] = []
    for statement in reversed(setup):
        if isinstance(statement, ir.Assignment) and _is_definition(statement) and statement.target.text in wanted:
            needed.insert(0, statement)
            wanted |= syntax.names(statement.value)
    for statement in (step for step in setup if not _is_definition(step)):
        nodes = list(statement.walk())
        targets = [
            node.target
            for node in nodes
            if isinstance(node, (ir.Assign, ir.AnnAssign, ir.AugAssign, ir.For, ir.NamedExpr))
        ]
        targets += [node.target for node in nodes if isinstance(node, ir.WithItem)]
        changed = {
            node.text for target in targets for node in target.walk() if isinstance(node, (ir.Name, ir.Attribute))
        }
        changed |= {syntax.receiver(call).text for node in nodes if (call := syntax.method_call(node, *MUTATORS))}
        need(changed.isdisjoint(wanted), f"{where(statement)} changes what the moved text needs")
    return needed


def _import_beside(job: Job, call: Node, builder: Node, name: str) -> None:
    if call.source is builder.source:
        return
    alias = next((node for node in call.root.walk() if isinstance(node, ir.Alias) and node.text == builder.text), None)
    project = job.editor.project
    module = alias and alias.parent and project.resolve(alias.parent.text, call.source.path)
    if not alias or not module or project.file_of(module) != builder.source.path or name in syntax.names(call.root):
        raise Declined(f"`{builder.text}` is not imported straight from its module")
    job.editor.splice(alias, alias.end, alias.end, f", {name}")
