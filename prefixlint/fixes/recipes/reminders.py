"""Stores in the history a message that was sent with only one request."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Message
from prefixlint.fixes.edit import arguments, syntax
from prefixlint.fixes.edit.plan import Declined, Plan
from prefixlint.fixes.edit.syntax import expect, need, where
from prefixlint.fixes.job import Job
from prefixlint.fixes.recipes import carrying
from prefixlint.fixes.recipes.carrying import Site
from prefixlint.fixes.safety import readers


def fix(job: Job) -> Plan:
    message = job.edit.message
    assert message
    return _store_as_sent(job, message, job.edit.stored) if job.edit.stored else _keep(job, message)


def _site(job: Job, message: Message, use: Node | None = None) -> Site:
    """The call that sends the message, in the function that adds it or that calls the helper that does (`use`)."""
    placed = use or message.placed
    function, request = syntax.function_of(placed), job.edit.before
    assert request
    calls = [
        call
        for call in (*request.stack, request.node)
        if isinstance(call, ir.Call) and syntax.function_of(call) is function
    ]
    need(
        calls and calls[-1].end > placed.start,
        f"{where(message.placed)} is added in another function than the one that sends it",
    )
    call = calls[-1]
    requests = [candidate for candidate in job.requests if call in (*candidate.stack, candidate.node)]
    need(
        not message.maybe or message.placed.statement.parent is call.statement.parent,
        f"{where(message.placed)} is added only sometimes",
    )
    return Site(call, placed, placed, requests)


def _keep(job: Job, message: Message) -> Plan:
    use = _helper_use(job, message)
    editor, site = job.editor, _site(job, message, use)
    is_own_text = all(
        origin.kind in ("literal", "choice", "clock", "counter", "length", "position") for origin in message.content
    )
    clears = (
        job.heeds_system_messages
        and "cache_control" not in message.features
        and (message.role == "system" or is_own_text)
        and isinstance(message.node, ir.Dict)
        and not message.has("image", "tool_result")
    )
    role = "system" if clears else message.role or "user"
    append = syntax.method_call(message.placed.statement, "append")
    if use:
        _inline(job, site, message, role, clears)
    elif append and (original := _copied(syntax.receiver(message.placed))):
        site.messages, item = original, append.arguments[0]
        carrying.store(job, site, _variable(job, item, message, clears, item.statement), role)
    elif append:
        _instead_of_pop(job, site, message, role, clears)
    else:
        item, site.messages = message.placed, _extended(message.placed)
        carrying.store(job, site, _variable(job, item, message, clears, item.statement), role)
    if not clears:
        return job.finish("Store the message that was sent", "Each copy stays in the history and counts as input.")
    if isinstance(message.placed, ir.Name) or (
        isinstance(message.placed, ir.Call) and isinstance(message.placed.arguments[0], ir.Name)
    ):
        _make_turn_scoped(job, message.node)
    arguments.add_beta(editor, job.requests, "clear_at")
    changes = "Relies on a beta; the reminder stays in the history, and the server stops showing it after its turn."
    return job.finish("Store the reminder as a system message with `clear_at`", changes, needs_new_model=True)


def _helper_use(job: Job, message: Message) -> Node | None:
    """The request's argument `outgoing()`, if that helper only returns the history followed by the message."""
    helper, request = syntax.function_of(message.placed), job.edit.before
    if (
        not isinstance(helper, ir.FunctionDef)
        or not request
        or job.holds_request(helper)
        or not _history_of(helper, message)
    ):
        return None
    given = (
        value
        for call in (*request.stack, request.node)
        if isinstance(call, ir.Call)
        for value in syntax.arguments(call)
    )
    uses = [value for value in given if isinstance(value, ir.Call) and value.callee.text == helper.text]
    need(not uses or not _has_namesake(job, helper), f"`{helper.text}` may be overridden")
    return uses[0] if len(uses) == 1 and _means_the_same(helper, uses[0]) else None


def _has_namesake(job: Job, function: Node) -> bool:
    project = job.editor.project
    trees = project.read_all(project.files.naming(function.text, b"def "))
    return any(
        isinstance(node, ir.FunctionDef) and node is not function
        for tree in trees
        for node in tree.spelling(function.text)
    )


def _history_of(helper: ir.FunctionDef, message: Message) -> Node | None:
    steps, placed = syntax.statements_of(helper), message.placed
    if len(steps) == 1 and isinstance(steps[0], ir.Return) and placed.parent:
        whole = steps[0].value
        return _extended(placed) if whole in (placed.parent, placed.parent.parent) else None
    if len(steps) != 3 or syntax.method_call(steps[1], "append") is not placed or not isinstance(steps[2], ir.Return):
        return None
    return _copied(syntax.receiver(placed)) if steps[2].value.code == syntax.receiver(placed).code else None


def _means_the_same(helper: ir.FunctionDef, call: ir.Call) -> bool:
    """Whether the helper can be inlined at the call: each of its names refers to the same thing there."""
    parameters = [parameter.text for parameter in helper.params.declared]
    given = ([call.receiver.code] if call.receiver else []) + [argument.code for argument in call.arguments]
    free = {name for name in syntax.names(helper.body) - set(parameters) if not syntax.is_local(name, helper.body)}
    is_hidden = any(syntax.is_local(name, call) for name in free)
    return parameters == given and helper.root is call.root and not (is_hidden or helper.decorators.kids)


def _inline(job: Job, site: Site, message: Message, role: str, clears: bool) -> None:
    """Inlines the helper, so that the message is built at the request, where it can also be stored."""
    use, placed = site.messages, message.placed
    history = _history_of(expect(syntax.function_of(placed), ir.FunctionDef), message)
    item = placed.arguments[0] if isinstance(placed, ir.Call) and placed.callee.text == "append" else placed
    need(history and syntax.is_path(history) and isinstance(item, ir.Dict), f"{where(item)} is built elsewhere")
    assert history
    name = _variable(job, item, message, clears, use.statement, in_place=False)
    job.editor.replace(use, "[*$history, $name]", history=history.code, name=name)
    site.messages = history
    carrying.store(job, site, name, role)


def _copied(name: Node) -> Node | None:
    """The history, if the variable is a copy of it that is made and added to in one block, and then only sent."""
    value = syntax.definition(name)
    if not value or value.statement.parent is not name.statement.parent:
        return None
    paths = (node for node in value.walk() if syntax.is_path(node))
    forms = ("list({})", "{}.copy()", "{}[:]", "[*{}]")
    original = next((path for path in paths if value.code in (form.format(path.code) for form in forms)), None)
    return original if len(list(syntax.mentions(syntax.function_of(name), name.text))) == 3 else None


def _extended(item: Node) -> Node:
    """The `history` of `history + [item]` or `[*history, item]`."""
    display = item.parent
    if isinstance(display, ir.List) and display.last is item:
        if len(display.kids) == 2 and isinstance(display.first, ir.Star):
            return display.first.value
        joined = display.parent
        if len(display.kids) == 1 and joined and joined.text == "Add" and joined.kids[1:] == [display]:
            return joined.first
    raise Declined(f"{where(item)} is not simply put after the history")


def _variable(job: Job, item: Node, message: Message, clears: bool, statement: Node, in_place: bool = True) -> str:
    if isinstance(item, ir.Name):
        return item.text
    need(item is message.node or not clears, f"{where(item)} is built elsewhere")
    name = job.editor.name("reminder" if clears else "extra", item)
    content, sent = syntax.entry(item, "content"), arguments.argument(job.edit.request.node, "messages")
    history = next((node for node in sent.walk() if syntax.is_path(node)), None) if sent else None
    if clears and content:
        template = '$name = {"role": "system", "clear_at": "next_user_message", "content": $text}'
        target = job.editor.declared(name, history, is_plain=False) if history else name
        job.editor.before(statement, template, name=target, text=content.code)
    else:
        job.editor.before(statement, "$name = $item", name=name, item=item.code)
    if in_place:
        job.editor.replace(item, "$name", name=name)
    return name


def _make_turn_scoped(job: Job, mapping: Node) -> None:
    role = syntax.entry(mapping, "role")
    need(role and "cache_control" not in mapping.code, f"{where(mapping)} cannot be given `clear_at`")
    if role and not syntax.entry(mapping, "clear_at"):
        job.editor.replace(role, '"system", "clear_at": "next_user_message"')


def _instead_of_pop(job: Job, site: Site, message: Message, role: str, clears: bool) -> None:
    append = expect(message.placed, ir.Call)
    history = syntax.receiver(append).code
    statements = (node for node in syntax.function_of(append).walk() if node.start > site.call.end)
    pops = [
        statement
        for statement in statements
        if (call := syntax.method_call(statement, "pop")) and syntax.receiver(call).code == history
    ]
    sent = arguments.argument(site.call, "messages") or next(
        (kid for kid in site.call.kids[1:] if kid.code == history), None
    )
    if len(pops) != 1 or not sent or sent.code != history:
        raise Declined(f"{where(append)} is not undone by one plain `pop`")
    need(
        pops[0].parent is append.statement.parent is site.call.statement.parent, f"{where(pops[0])} runs only sometimes"
    )
    job.editor.remove(pops[0])
    job.editor.remove(append.statement)
    site.messages = sent
    carrying.carry(
        job, site, _variable(job, append.arguments[0], message, clears, sent.statement, in_place=False), role
    )


def _store_as_sent(job: Job, sent: Message, stored: Message) -> Plan:
    readers.require_undisturbed(job, ["iterates", "exports", "passes", "indexes"])
    need(
        stored.content_origins < sent.content_origins,
        f"{where(stored.content_node or stored.node)} is no plain part of what was sent, and may hide some on purpose",
    )
    text, place = sent.content_node, stored.content_node
    site = _site(job, sent)
    need(
        isinstance(sent.node, ir.Dict) and text and sent.placed.contains(sent.node),
        f"{where(sent.node)} is not written out where it is sent",
    )
    assert text
    name = text.text if isinstance(text, ir.Name) else job.editor.name("content", text)
    if not isinstance(text, ir.Name):
        job.editor.before(text.statement, "$name = $text", name=name, text=text.code)
        job.editor.replace(text, "$name", name=name)
    function = syntax.function_of(site.call)
    if place and syntax.function_of(place) is function and place.start > site.call.end:
        job.editor.replace(place, "$name", name=name)
    else:
        _overwrite_last(job, site, name)
    return job.finish("Store the message as it was sent", "The added context stays in the history and counts as input.")


def _overwrite_last(job: Job, site: Site, name: str) -> None:
    """Updates the stored question after the request, for code that sends `history[:-1] + [fuller]`."""
    too_early = "the question is stored before its fuller form is known"
    head = expect(_extended(site.messages), ir.Subscript, too_early)
    need(head.code.endswith("[:-1]") and syntax.is_path(head.owner), too_early)
    statement = site.call.statement
    need(isinstance(statement, (ir.Assign, ir.With)), f"{where(statement)} leaves no place to store it")
    job.editor.after(statement, '$history[-1]["content"] = $name', history=head.owner.code, name=name)
