"""A cut stays, and the turns that it keeps lose their thinking."""

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import arguments, syntax
from prefixlint.fixes.edit.plan import Declined, Plan
from prefixlint.fixes.edit.syntax import need, where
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
    if node.kind == "index" and node.key.kind == "slice":
        _strip_slice(job, node, rendered or node, helper)
    elif job.edit.kind == "compacted" and _replaces_head(node):
        editor.after(node, "$history[:] = $helper($history)", history=node.target.owner.code, helper=helper)
    elif node.kind == "delete" or syntax.method_call(node.statement, "pop"):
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
    is_sliced = node.kind == "assign" and node.target.kind == "index" and node.target.key.kind == "slice"
    return is_sliced and syntax.is_path(node.target.owner)


def _require_turn_start(job: Job) -> None:
    is_mid_round = any(one[-1].has("tool_result") for edit in job.edits for one in edit.request.histories if one)
    need(
        not is_mid_round,
        "the cut can fall inside a tool round, whose thinking must stay; move it to the start of a turn",
    )


def _rendered(cut: Node) -> Node | None:
    """`[{"role": one.role, "content": ...} for one in turns[-n:]]`, which makes dicts of what was cut."""
    clause = cut.parent
    whole = clause.parent if clause and clause.kind == "clause" and clause.iterable is cut else None
    return whole if whole and whole.text == "list" and syntax.entry(whole.element, "content") else None


def is_conditional(node: Node) -> bool:
    """Whether it runs only when the history is long."""
    function = syntax.function_of(node)
    tests = [
        one.test for one in function.walk(into_scopes=False) if one.kind in ("if", "while") and one.start < node.start
    ]
    tests += [one.test for one in node.ancestors() if one.kind == "choose"]
    return any(
        kid.kind == "compare" and "Than" in kid.text for test in tests for kid in test.walk() if _governs(test, node)
    )


def _governs(test: Node, node: Node) -> bool:
    assert test.parent
    return test.parent.contains(node) or test.parent.body.last.kind == "return"


def _window(bound: Node) -> str:
    need(bound.kind == "unary" and bound.text == "-", f"it is not clear when {where(bound)} cuts anything")
    return bound.value.code


def _strip_slice(job: Job, cut: Node, node: Node, helper: str) -> None:
    """`node` gives the messages: the cut itself, or what makes dicts of it."""
    editor, source, statement = job.editor, cut.owner, node.statement
    if job.edit.kind == "compacted" or is_conditional(cut):
        editor.wrap(node, f"{helper}(", ")")
        return
    need(syntax.is_path(source), f"{where(source)} cannot be read twice")
    parts = {"cut": node.code, "source": source.code, "helper": helper}
    if (
        statement.kind == "assign"
        and statement.value is node
        and statement.target.code.removesuffix("[:]") == source.code
    ):
        template = "if len($source) > $size:\n    $target = $helper($cut)"
        editor.replace(statement, template, size=_window(cut.key.lower), target=statement.target.code, **parts)
        return
    is_sure = not node.inside("comprehension", "lambda", "choose", "bool") and statement.kind not in ("while", "if")
    need(is_sure, f"{where(node)} is part of a test or a comprehension")
    check = "if len($name) < len($source):\n    $name = $helper($name)"
    if statement.kind == "assign" and statement.value is node and statement.target.kind == "name":
        editor.after(statement, check, name=statement.target.code, **parts)
    else:
        name = editor.name("recent", node)
        editor.before(statement, "$name = $cut\n" + check, name=name, **parts)
        editor.replace(node, "$name", name=name)


def _strip_in_place(job: Job, node: Node, helper: str) -> None:
    statement = node.statement
    history = node.first.owner.code
    strip = "$history[:] = $helper($history)"
    need(
        not any("deque" in one.code for one in syntax.assignments(node.inside("class") or node.root, history)),
        "a deque cannot be assigned to",
    )
    if is_conditional(node):
        while (following := syntax.sibling(statement, 1)) and syntax.method_call(following, "pop"):
            statement = following
        job.editor.after(statement, strip, history=history, helper=helper)
        return
    need(node.kind == "delete" and node.value.key.kind == "slice", f"it is not clear when {where(node)} runs")
    parts = {"history": history, "helper": helper, "size": _window(node.value.key.upper), "cut": statement.code}
    job.editor.replace(statement, "if len($history) > $size:\n    $cut\n    " + strip, **parts)
