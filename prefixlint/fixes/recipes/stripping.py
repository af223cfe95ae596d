"""A cut stays, and the turns that it keeps lose their thinking."""

from prefixlint.analyzer.syntax.node import Node
from prefixlint.fixes.edit import syntax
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
    for edit in job.edits:
        is_mid_round = any(history[-1].has("tool_result") for history in edit.request.histories if history)
        need(
            not is_mid_round,
            "the cut can fall inside a tool round, whose thinking must stay; move it to the start of a turn",
        )
    need(readers.cuts_plain_list(job), f"{where(job.node)} is not a list of message dicts")
    node, editor = job.node, job.editor
    helper = editor.define("_without_thinking", HELPER, node)
    if node.kind == "index" and node.key.kind == "slice":
        _strip_slice(job, node, helper)
    elif node.kind == "delete" or syntax.method_call(node.statement, "pop"):
        _strip_in_place(job, node, helper)
    else:
        raise Declined(f"{where(node)} drops messages at a point where their thinking cannot be stripped")
    return job.finish("Strip the thinking from the turns that are kept", CHANGES, must_cure=True)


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


def _strip_slice(job: Job, node: Node, helper: str) -> None:
    if job.edit.kind == "compacted" or is_conditional(node):
        job.editor.wrap(node, f"{helper}(", ")")
        return
    source, bounds = node.kids
    need(syntax.is_path(source), f"{where(source)} cannot be read twice")
    template = "$helper($cut) if len($source) > $size else list($source)"
    is_whole = node.parent and node.parent.kind in ("assign", "return", "keyword")
    parts = {"cut": node.code, "source": source.code, "size": _window(bounds.lower)}
    job.editor.replace(node, template if is_whole else f"({template})", helper=helper, **parts)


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
