"""A cut stays, and the turns that it keeps lose their thinking."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import arguments, syntax
from prefixlint.fixes.edit.plan import Declined, Plan
from prefixlint.fixes.edit.syntax import expect, need, where
from prefixlint.fixes.job import Job
from prefixlint.fixes.safety import readers

HELPER = '''def $name(turns):
    """Copy turns without their thinking, which was bound to the history just cut."""
    kept = []
    for turn in turns:
        if not isinstance(turn["content"], str):
            blocks = [
                block
                for block in turn["content"]
                if (block["type"] if isinstance(block, dict) else block.type) not in ("thinking", "redacted_thinking")
            ]
            turn = {**turn, "content": blocks}
        if turn["content"]:
            kept.append(turn)
    return kept'''
CHANGES = "At each cut the model loses its reasoning in the kept turns, and the prompt cache starts again."


def strip(job: Job) -> Plan:
    need(
        any(edit.thinking for edit in job.edits),
        "no thinking is replayed here; cut seldom and in large steps to keep the cache",
    )
    _require_turn_start(job)
    node, editor = job.node, job.editor
    rendered = _rendered(node)
    need(rendered or readers.cuts_plain_list(job), f"{where(job.node)} is not a list of message dicts")
    helper = editor.define("_without_thinking", HELPER, node)
    if isinstance(node, ir.Subscript) and isinstance(node.key, ir.Slice):
        _strip_slice(job, node, rendered or node, helper)
    elif job.edit.kind == "compacted" and _replaces_head(node):
        editor.after(node, "$history[:] = $helper($history)", history=node.first.first.code, helper=helper)
    elif isinstance(node, ir.Delete) or syntax.method_call(node.statement, "pop"):
        _strip_in_place(job, node, helper)
    else:
        raise Declined(f"{where(node)} drops messages at a point where their thinking cannot be stripped")
    return job.finish("Strip the thinking from the turns that are kept", CHANGES, must_cure=True)


def strip_after_change(job: Job) -> Plan:
    """What is masked or shortened stays so, and the thinking that was bound to the old text goes."""
    change, request = job.edit.change, job.edit.request
    history = arguments.argument(request.node, "messages")
    if not change or not change.in_place or not history or not syntax.is_path(history):
        raise Declined(f"{where(job.node)} does not change the list that is sent; delete all later thinking there")
    function = syntax.function_of(request.node)
    here = next((one for one in (job.node, *reversed(change.stack)) if syntax.function_of(one) is function), None)
    need(here, f"{where(job.node)} runs out of sight of `{history.code}`; delete all later thinking when it does")
    assert here
    statement = next(one for one in (here, *here.ancestors()) if one.parent and job.holds_request(one.parent))
    need(statement.statement is statement and not job.holds_request(statement), f"{where(here)} is part of the request")
    # It is safe between turns, where the question is stored after it.
    asked = (
        one.placed
        for sent in job.requests
        for one in sent.messages
        if one.role == "user" and not one.has("tool_result")
    )
    need(
        any(one.statement.parent is statement.parent and one.start > statement.end for one in asked),
        "the change can fall inside a tool round, whose thinking must stay; move it to the start of a turn",
    )
    helper = job.editor.define("_without_thinking", HELPER, statement)
    job.editor.after(statement, "$history[:] = $helper($history)", history=history.code, helper=helper)
    changes = "At each turn the model loses its earlier reasoning."
    return job.finish("Strip the thinking once earlier turns have been changed", changes, must_cure=True)


def _replaces_head(node: Node) -> bool:
    """`history[:-n] = [summary]`"""
    target = node.target if isinstance(node, ir.Assign) else None
    return isinstance(target, ir.Subscript) and isinstance(target.key, ir.Slice) and syntax.is_path(target.owner)


def _require_turn_start(job: Job) -> None:
    is_mid_round = any(one[-1].has("tool_result") for edit in job.edits for one in edit.request.histories if one)
    need(
        not is_mid_round,
        "the cut can fall inside a tool round, whose thinking must stay; move it to the start of a turn",
    )


def _rendered(cut: Node) -> Node | None:
    """`[{"role": one.role, "content": ...} for one in turns[-n:]]`, which makes dicts of what was cut."""
    clause = cut.parent
    whole = clause.parent if isinstance(clause, ir.Clause) and clause.iterable is cut else None
    return (
        whole
        if isinstance(whole, ir.Comprehension) and whole.text == "list" and syntax.entry(whole.element, "content")
        else None
    )


def is_conditional(node: Node) -> bool:
    """Whether it runs only when the history is long."""
    function = syntax.function_of(node)
    tests = [
        one.test
        for one in function.walk(into_scopes=False)
        if isinstance(one, (ir.If, ir.While)) and one.start < node.start
    ]
    tests += [one.test for one in node.ancestors() if isinstance(one, ir.IfExp)]
    return any(
        isinstance(kid, ir.Compare) and "Than" in kid.text
        for test in tests
        for kid in test.walk()
        if _governs(test, node)
    )


def _governs(test: Node, node: Node) -> bool:
    branch = expect(test.parent, ir.Branch)
    return branch.contains(node) or isinstance(branch.body.last, ir.Return)


def _window(bound: Node) -> str:
    need(isinstance(bound, ir.UnaryOp) and bound.text == "-", f"it is not clear when {where(bound)} cuts anything")
    return bound.first.code


def _strip_slice(job: Job, cut: ir.Subscript, node: Node, helper: str) -> None:
    """`node` gives the messages: the cut itself, or what makes dicts of it."""
    editor, source, statement = job.editor, cut.owner, node.statement
    if job.edit.kind == "compacted" or is_conditional(cut):
        editor.wrap(node, f"{helper}(", ")")
        return
    need(syntax.is_path(source), f"{where(source)} cannot be read twice")
    parts = {"cut": node.code, "source": source.code, "helper": helper}
    if (
        isinstance(statement, ir.Assign)
        and statement.value is node
        and statement.target.code.removesuffix("[:]") == source.code
    ):
        template = "if len($source) > $size:\n    $target = $helper($cut)"
        editor.replace(
            statement, template, size=_window(expect(cut.key, ir.Slice).lower), target=statement.target.code, **parts
        )
        return
    is_sure = not node.inside((ir.Comprehension, ir.Lambda, ir.IfExp, ir.BoolOp)) and not isinstance(
        statement, (ir.While, ir.If)
    )
    need(is_sure, f"{where(node)} is part of a test or a comprehension")
    check = "if len($name) < len($source):\n    $name = $helper($name)"
    if isinstance(statement, ir.Assign) and statement.value is node and isinstance(statement.target, ir.Name):
        editor.after(statement, check, name=statement.target.code, **parts)
    else:
        name = editor.name("recent", node)
        editor.before(statement, "$name = $cut\n" + check, name=name, **parts)
        editor.replace(node, "$name", name=name)


def _strip_in_place(job: Job, node: Node, helper: str) -> None:
    statement = node.statement
    history = expect(node.first, ir.Access).owner.code
    strip = "$history[:] = $helper($history)"
    need(
        not any("deque" in one.code for one in syntax.assignments(node.inside(ir.ClassDef) or node.root, history)),
        "a deque cannot be assigned to",
    )
    if is_conditional(node):
        while (following := syntax.sibling(statement, 1)) and syntax.method_call(following, "pop"):
            statement = following
        job.editor.after(statement, strip, history=history, helper=helper)
        return
    unclear = f"it is not clear when {where(node)} runs"
    removed = expect(expect(expect(node, ir.Delete, unclear).value, ir.Subscript, unclear).key, ir.Slice, unclear)
    parts = {"history": history, "helper": helper, "size": _window(removed.upper), "cut": statement.code}
    job.editor.replace(statement, "if len($history) > $size:\n    $cut\n    " + strip, **parts)
