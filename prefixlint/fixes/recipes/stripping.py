"""Leaves a cut in place, and strips the thinking from the turns that it keeps."""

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
    return job.finish("Strip the thinking from the turns that are kept", CHANGES, needs_acceptance=True)


def strip_after_change(job: Job) -> Plan:
    """Leaves code that masks or shortens messages in place, and strips the thinking bound to the old text."""
    change, request = job.edit.change, job.edit.request
    history = arguments.argument(request.node, "messages")
    if not change or not change.in_place or not history or not syntax.is_path(history):
        raise Declined(f"{where(job.node)} does not change the list that is sent; delete all later thinking there")
    function = syntax.function_of(request.node)
    here = next((node for node in (job.node, *reversed(change.stack)) if syntax.function_of(node) is function), None)
    need(here, f"{where(job.node)} runs out of sight of `{history.code}`; delete all later thinking when it does")
    assert here
    statement = next(node for node in (here, *here.ancestors()) if node.parent and job.holds_request(node.parent))
    need(statement.statement is statement and not job.holds_request(statement), f"{where(here)} is part of the request")
    # Stripping is safe only between turns, that is, if the user's question is stored after this statement.
    asked = (
        message.placed
        for sent in job.requests
        for message in sent.messages
        if message.role == "user" and not message.has("tool_result")
    )
    need(
        any(question.statement.parent is statement.parent and question.start > statement.end for question in asked),
        "the change can fall inside a tool round, whose thinking must stay; move it to the start of a turn",
    )
    helper = job.editor.define("_without_thinking", HELPER, statement)
    job.editor.after(statement, "$history[:] = $helper($history)", history=history.code, helper=helper)
    changes = "At each turn the model loses its earlier reasoning."
    return job.finish("Strip the thinking once earlier turns have been changed", changes, needs_acceptance=True)


def _replaces_head(node: Node) -> bool:
    """Whether the node assigns to a slice, as in `history[:-n] = [summary]`."""
    target = node.target if isinstance(node, ir.Assign) else None
    return isinstance(target, ir.Subscript) and isinstance(target.key, ir.Slice) and syntax.is_path(target.owner)


def _require_turn_start(job: Job) -> None:
    is_mid_round = any(
        history[-1].has("tool_result") for edit in job.edits for history in edit.request.histories if history
    )
    need(
        not is_mid_round,
        "the cut can fall inside a tool round, whose thinking must stay; move it to the start of a turn",
    )


def _rendered(cut: Node) -> Node | None:
    """The comprehension that makes message dicts of the slice: `[{"content": ...} for turn in turns[-n:]]`."""
    clause = cut.parent
    whole = clause.parent if isinstance(clause, ir.Clause) and clause.iterable is cut else None
    return (
        whole
        if isinstance(whole, ir.Comprehension) and whole.text == "list" and syntax.entry(whole.element, "content")
        else None
    )


def is_conditional(node: Node) -> bool:
    """Whether a `<` or `>` test controls the node, which is taken to mean that it runs only for a long history."""
    function = syntax.function_of(node)
    tests = [
        branch.test
        for branch in function.walk(into_scopes=False)
        if isinstance(branch, (ir.If, ir.While)) and branch.start < node.start
    ]
    tests += [outer.test for outer in node.ancestors() if isinstance(outer, ir.IfExp)]
    return any(
        isinstance(kid, ir.Compare) and "Than" in kid.text
        for test in tests
        for kid in test.walk()
        if _governs(test, node)
    )


def _governs(test: Node, node: Node) -> bool:
    branch = expect(test.parent, Node)
    return branch.contains(node) or (isinstance(branch, ir.Branch) and isinstance(branch.body.last, ir.Return))


def _window(bound: Node) -> str:
    need(isinstance(bound, ir.UnaryOp) and bound.text == "-", f"it is not clear when {where(bound)} cuts anything")
    return bound.first.code


def _strip_slice(job: Job, cut: ir.Subscript, node: Node, helper: str) -> None:
    """Strips the thinking from a slice. `node` is the slice itself, or the comprehension that makes dicts of it."""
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
        not any(
            "deque" in assignment.code
            for assignment in syntax.assignments(node.inside(ir.ClassDef) or node.root, history)
        ),
        "a deque cannot be assigned to",
    )
    if is_conditional(node):
        while (following := syntax.sibling(statement, 1)) and syntax.method_call(following, "pop"):
            statement = following
        job.editor.after(statement, strip, history=history, helper=helper)
        return
    unclear = f"it is not clear when {where(node)} runs"
    target = expect(expect(node, ir.Delete, unclear).value, ir.Subscript, unclear)
    removed = expect(target.key, ir.Slice, unclear)
    parts = {"history": history, "helper": helper, "size": _window(removed.upper), "cut": statement.code}
    job.editor.replace(statement, "if len($history) > $size:\n    $cut\n    " + strip, **parts)
