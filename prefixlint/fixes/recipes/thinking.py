"""Stores a reply whole, so that its thinking is replayed."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.plan import Declined, Plan
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job
from prefixlint.fixes.safety import readers


def fix(job: Job) -> Plan:
    message, blocks = job.edit.message, job.node
    others = [
        edit
        for conversation in job.conversations
        for edit in conversation.edits
        if not edit.kind.startswith("thinking") and not edit.unproven
    ]
    if others:
        raise Declined(f"restoring thinking would turn the edit at {where(others[0].node)} into a 400; fix that first")
    storing_loop = message and message.placed.inside(ir.For)
    need(
        not storing_loop or job.holds_request(storing_loop),
        "each tool call is stored as a turn of its own; store the reply once, and then all the results in one turn",
    )
    if message and (reply := _converted(message.content_node, blocks)):
        readers.require_undisturbed(job, ["iterates", "exports", "passes"], stays_json=True)
        job.editor.replace(message.content_node or reply, "[block.to_dict() for block in $blocks]", blocks=reply.code)
        return job.finish("Store the reply's content whole", "All thinking is now replayed, and counts as input.")
    if message and blocks is message.content_node and isinstance(blocks, ir.List):
        return _from_picked_blocks(job, blocks)
    need(
        isinstance(blocks, ir.Attribute) and blocks.text == "content" and syntax.is_path(blocks),
        "the reply is rebuilt from parts; store `response.content`",
    )
    content = message and message.content_node
    if not message or not content or syntax.function_of(content) is not syntax.function_of(blocks):
        raise Declined("the reply is taken apart in one function and stored in another; store `response.content`")
    uses_tools = any(request.tools.given for request in job.requests)
    need(
        message.has("tool_use") or not uses_tools,
        "the stored reply leaves out tool calls, which would then need results",
    )
    readers.require_undisturbed(job, ["iterates", "exports", "passes"])
    clause = blocks.parent if isinstance(blocks.parent, ir.Clause) else None
    loop = clause and clause.inside(ir.Comprehension)
    is_as_is = bool(clause and loop and loop.element.code == clause.target.code)
    job.editor.replace(content, "$blocks" if is_as_is else "[block.to_dict() for block in $blocks]", blocks=blocks.code)
    if isinstance(content, ir.Name):
        _remove_building(job, content, blocks)
    changes = "" if job.edit.kind == "thinking-gap" else "Thinking is now replayed, and counts as input."
    return job.finish("Store the reply's content whole", changes)


def _converted(content: Node | None, blocks: Node) -> Node | None:
    """The `response.content` of a stored `convert(response.content)`, if `convert` only makes dicts of the blocks."""
    declared = syntax.parameter(blocks)
    if (
        not content
        or not declared
        or not isinstance(content, ir.Call)
        or content.callee.text != syntax.function_of(blocks).text
    ):
        return None
    given, body = syntax.passed(content, declared), syntax.function_of(blocks).last
    calls = {node.callee.text for node in body.walk() if isinstance(node, ir.Call)}
    is_plain = calls <= syntax.PURE_CALLS | {"append"} and any(body.spelling("tool_use"))
    return given if is_plain and isinstance(given, ir.Attribute) and given.text == "content" else None


def _from_picked_blocks(job: Job, content: Node) -> Plan:
    """Fixes a reply rebuilt from one block of each kind: keeps every block but the tool calls that get no result."""
    loops = [
        node.iterable
        for node in syntax.function_of(content).walk()
        if isinstance(node, ir.For) and node.start < content.start
    ]
    sources = {
        iterable.code
        for iterable in loops
        if isinstance(iterable, ir.Attribute) and iterable.text == "content" and syntax.is_path(iterable)
    }
    need(len(sources) == 1, "the reply is rebuilt from parts; store `response.content`")
    readers.require_undisturbed(job, ["iterates", "exports", "passes"])
    calls = [kid for kid in content.kids if (kind := syntax.entry(kid, "type")) and kind.text == "tool_use"]
    call_id = syntax.entry(calls[0], "id") if len(calls) == 1 else None
    assert job.edit.message
    need(call_id or not job.edit.message.has("tool_use"), "it is not clear which tool call gets a result")
    test = 'block.type != "tool_use"' + " or block.id == $call" * bool(call_id)
    template = "[\n    block\n    for block in $blocks\n    if " + test + "\n]"
    job.editor.replace(content, template, blocks=sources.pop(), call=call_id.code if call_id else "")
    changes = "All of the reply's text and thinking is now replayed, and counts as input."
    return job.finish("Store every block of the reply but the tool calls that get no result", changes)


def _remove_building(job: Job, variable: Node, blocks: Node) -> None:
    """Removes the list that the blocks were collected in, unless other code reads it."""
    uses = [use for use in syntax.mentions(syntax.function_of(variable), variable.text) if use is not variable]
    tests = [use for use in uses if isinstance(use.parent, ir.If)]
    building = [use for use in uses if use not in tests]
    if not all(_builds(use) for use in building):
        need(
            all(syntax.is_pure(use.statement.last) for use in building if use.statement.contains(blocks)),
            f"`{variable.text}` is converted block by block for other code too; store `{blocks.code}` beside it",
        )
        return
    for test in tests:
        job.editor.replace(test, "$blocks", blocks=blocks.code)
    for use in building:
        if isinstance(use.parent, ir.Tuple):
            _drop_from_pair(job, use)
        else:
            job.editor.remove(use.statement)


def _builds(use: Node) -> bool:
    statement = use.statement
    if call := syntax.method_call(statement, "append"):
        return syntax.receiver(call) is use
    if not isinstance(statement, (ir.Assign, ir.AnnAssign)) or not statement.target.contains(use):
        return False
    target, value = statement.target, statement.value
    is_pair = type(target) is type(value) is ir.Tuple and len(target.kids) == len(value.kids) == 2
    return (is_pair and syntax.is_pure(value)) or (target is use and (value.code == "[]" or _only_converts(value)))


def _only_converts(value: Node) -> bool:
    """Whether the value is a comprehension that calls only `PURE_CALLS` and pure functions of this file."""
    calls = (
        node.callee for node in value.walk() if isinstance(node, ir.Call) and node.callee.text not in syntax.PURE_CALLS
    )
    bodies = [[node for node in value.root.spelling(call.text) if isinstance(node, ir.FunctionDef)] for call in calls]
    steps = (
        step
        for found in bodies
        for function in found
        for step in function.walk()
        if isinstance(step, (ir.Expr, ir.Return, ir.Assign))
    )
    return isinstance(value, ir.Comprehension) and all(bodies) and all(map(syntax.is_pure, steps))


def _drop_from_pair(job: Job, target: Node) -> None:
    """Removes one target from a pair: `kept, results = [], []` becomes `results = []`."""
    targets, values = target.statement.kids
    other = 1 - targets.kids.index(target)
    job.editor.replace(target.statement, "$name = $value", name=targets.kids[other].code, value=values.kids[other].code)
