"""Sends an extra message after the history, and stores it only once the request has succeeded."""

from dataclasses import dataclass

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Message, Request
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.arguments import argument
from prefixlint.fixes.edit.plan import Declined
from prefixlint.fixes.edit.style import indent_of, starts_line
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job
from prefixlint.fixes.safety import readers

SINCE_COMPACTION = '''def $name(history):
    """The messages that the model still sees: the server has summarized what lies before its last compaction."""
    start = 0
    for at, message in enumerate(history):
        if not isinstance(message["content"], str):
            blocks = [dict(block) for block in message["content"]]
            if any(block["type"] == "compaction" and block.get("content") for block in blocks):
                start = at
    return history[start:]'''


@dataclass
class Site:
    """The call to edit: the request, or the outermost call of a wrapper that only forwards its arguments."""

    call: Node
    messages: Node
    value: Node
    """The argument that the fix is about."""
    requests: list[Request]

    @property
    def statement(self) -> Node:
        return self.messages.statement

    @property
    def history(self) -> Node:
        """The `messages` argument, without the messages that an earlier fix added."""
        first = self.messages.first if isinstance(self.messages, ir.List) and self.messages.kids else None
        return first.value if isinstance(first, ir.Star) else self.messages


def sites(job: Job, part: str) -> list[Site]:
    found: dict[Node, Site] = {}
    for request in (request for request in job.requests if not _is_bystander(job, request, part)):
        need(request.method in ("create", "stream", "parse"), f"`{request.method}` sends this history too")
        site = _climb(request, part)
        found.setdefault(site.call, site).requests.append(request)
    for conversation in job.all_conversations:
        for request in conversation.requests if conversation not in job.conversations else ():
            shared = next((call for call in (*request.stack, request.node) if call in found), None)
            if shared:
                raise Declined(f"{where(shared)} also serves a conversation that the fix is not about")
    return list(found.values())


def _is_bystander(job: Job, request: Request, part: str) -> bool:
    """Whether the request is a side call, as for a title: not continued, without `part`, and with no prefix check."""
    is_continued = any(
        before.node is request.node for conversation in job.conversations for before, _ in conversation.steps
    )
    is_checked = any(
        model.checks for conversation in job.conversations for model in conversation.models.get(request, ())
    )
    return not (is_continued or is_checked or getattr(request, part).given)


def _climb(request: Request, part: str) -> Site:
    call = request.node
    messages, value = argument(call, "messages"), argument(call, part)
    for caller in reversed(request.stack):
        if not messages and not value and _passes_all_on(call, caller):
            call, messages, value = caller, argument(caller, "messages"), argument(caller, part)
            continue
        declared = [node and syntax.parameter(node) for node in (messages, value)]
        if (
            not declared[0]
            or not declared[1]
            or not isinstance(caller, ir.Call)
            or caller.callee.text != syntax.function_of(call).text
        ):
            break
        call, messages, value = caller, syntax.passed(caller, declared[0]), syntax.passed(caller, declared[1])
    if not messages or not value:
        raise Declined(f"`{part}` and `messages` are not both in view at {where(call)}")
    same_pass = syntax.function_of(messages) is syntax.function_of(call) and messages.inside(
        (ir.For, ir.While)
    ) is call.inside((ir.For, ir.While))
    need(
        same_pass and _is_known_at(value, messages.statement),
        f"the arguments of {where(call)} are set too early",
    )
    need(
        not messages.inside(ir.Comprehension) and not isinstance(messages.statement, (ir.While, ir.If)),
        f"{where(call)} is part of a test or a comprehension",
    )
    return Site(call, messages, value, [])


def _passes_all_on(call: Node, caller: Node) -> bool:
    """Whether the caller's arguments are forwarded whole, as in `def retry(**kwargs): ... create(**kwargs)`."""
    spread = [syntax.parameter(kid.value) for kid in call.kids if isinstance(kid, ir.DoubleStar)]
    is_own = isinstance(caller, ir.Call) and caller.callee.text == syntax.function_of(call).text
    return is_own and any(isinstance(parameter, ir.DoubleStarParameter) for parameter in spread)


def _is_known_at(value: Node, statement: Node) -> bool:
    """Whether new code ahead of the statement may compute the value."""
    if value.statement.start <= statement.start:
        return True
    block = statement.parent
    between = [step for step in block.kids if statement.start <= step.start < value.statement.start] if block else []
    is_plain = all(isinstance(step, (ir.Assign, ir.AnnAssign)) and syntax.is_pure(step) for step in between)
    assigned = {name for step in between for name in syntax.names(step.first)}
    return value.statement.parent is block and is_plain and assigned.isdisjoint(syntax.names(value))


def history_in_force(job: Job, site: Site) -> str:
    """Code for the messages whose instructions still apply."""
    need(syntax.is_path(site.history), f"{where(site.history)} is built anew for each request")
    if any("compact_20260112" in request.features for request in site.requests):
        return f"{job.editor.define('_since_compaction', SINCE_COMPACTION, site.call)}({site.history.code})"
    return site.history.code


def carry(job: Job, site: Site, variable: str, role: str = "system", many: bool = False) -> None:
    """Sends `variable` after the history, and stores it. It holds one message or, if `many`, a list of them."""
    item = "*" * many + variable
    if site.history is site.messages:
        job.editor.replace(site.messages, "[*$history, $item]", history=syntax.operand(site.messages), item=item)
    else:
        need(role == "system", "a user message cannot follow the system message that is already sent here")
        job.editor.add(site.messages, "$item", item=item)
    store(job, site, variable, role, many)


def replace_last(job: Job, site: Site, variable: str) -> None:
    """Sends and stores `variable`, an extended copy of the last turn, in place of that turn.

    The list keeps its length, so code that counts or slices it is unaffected.
    """
    need(syntax.is_path(site.messages), f"{where(site.messages)} is built anew for each request")
    readers.require_undisturbed(job, ["iterates", "exports", "passes", "indexes"])
    _require_user_turn(site)
    job.editor.replace(site.messages, "[*$history[:-1], $item]", history=site.messages.code, item=variable)
    put = "$history[-1] = $variable"
    appends = _reply_appends(job, site)
    if appends and all(syntax.receiver(call).code == site.messages.code for call in appends):
        for call in appends:
            job.editor.before(call.statement, put, history=site.messages.code, variable=variable)
    else:
        _store_after_request(job, site, put, variable)


def _require_user_turn(site: Site) -> None:
    """Declines unless the request ends in a user turn. A turn paused on a server tool is resent with nothing after."""
    is_pausable = any(
        any(call.root.spelling("pause_turn")) for request in site.requests for call in (request.node, *request.stack)
    )
    for history in (history for request in site.requests for history in request.histories):
        turns = [message for message in history if message.role != "system"]
        certain = max((turn.slot for turn in turns if not turn.maybe), default=0)
        last = [turn for turn in turns if turn.slot >= certain] if is_pausable else turns[-1:]
        need(last and all(turn.role == "user" for turn in last), "the request may not end in a user turn")


def store(job: Job, site: Site, variable: str, role: str, many: bool = False) -> None:
    readers.require_undisturbed(job, role=role)
    _require_user_turn(site)
    add = "$history.extend($variable)" if many else "$history.append($variable)"
    if appends := _reply_appends(job, site):
        for call in appends:
            job.editor.before(call.statement, add, history=syntax.receiver(call).code, variable=variable)
    elif reply := _reply_in_list(job, site):
        gap = job.editor.style(reply).newline + indent_of(reply) if starts_line(reply) else " "
        job.editor.splice(reply, reply.start, reply.start, f"{'*' * many}{variable},{gap}")
    else:
        _store_after_request(job, site, add, variable)


def _replies(job: Job, site: Site) -> list[Message]:
    """The site's replies, as later requests send them."""
    ticks = {request.tick for request in site.requests}
    return [
        message
        for request in job.requests
        for message in request.messages
        if message.replies & ticks and message.role == "assistant"
    ]


def _reply_appends(job: Job, site: Site) -> list[Node]:
    """The `append` calls that store the reply, if all of them follow the request in the same function."""
    placed = {reply.placed: None for reply in _replies(job, site)}
    loop = site.call.inside((ir.For, ir.While))
    for call in placed:
        is_here = syntax.function_of(call) is syntax.function_of(site.call) and call.start > site.call.end
        is_once = not (inner := call.inside((ir.For, ir.While))) or bool(loop and inner.contains(loop))
        if not (is_here and is_once and syntax.method_call(call.statement, "append") is call):
            return []
    return list(placed)


def _reply_in_list(job: Job, site: Site) -> Node | None:
    """The reply in `history += [question, reply]` or the like, if that is the only place that stores it."""
    replies = {message.node for message in _replies(job, site)}
    if len(replies) != 1:
        return None
    reply = replies.pop()
    statement, holder = reply.statement, reply.parent
    adder = statement if isinstance(statement, ir.AugAssign) else syntax.method_call(statement, "extend")
    is_listed = adder and isinstance(holder, ir.List) and holder.parent is adder
    is_here = statement.start > site.call.end and statement.scope is site.call.scope
    return (
        reply
        if is_listed and is_here and reply.inside((ir.For, ir.While)) is site.call.inside((ir.For, ir.While))
        else None
    )


def _store_after_request(job: Job, site: Site, add: str, variable: str) -> None:
    history, statement = site.history, site.call.statement
    steps = [step for conversation in job.conversations for step in conversation.steps if step[0] in site.requests]
    is_kept = (
        syntax.is_path(history)
        and steps
        and (site.history is not site.messages or all(set(a.lists) & set(b.lists) for a, b in steps))
    )
    need(is_kept, f"{where(history)} is a copy, and the reply is stored elsewhere")
    ticks = {request.tick for request in site.requests}
    need(not any(request.unanswered & ticks for request in job.requests), "the reply is not stored on every path")
    is_streamed = any(request.method == "stream" or "stream" in request.arguments for request in site.requests)
    value = statement.last
    is_direct = site.call is (value.value if isinstance(value, ir.Await) else value) and not is_streamed
    if isinstance(statement, ir.Return) and is_direct:
        response = job.editor.name("response", statement)
        job.editor.splice(statement, statement.start, statement.start + len("return"), f"{response} =")
        job.editor.after(
            statement, add + "\nreturn $response", history=history.code, variable=variable, response=response
        )
    else:
        need(is_direct or isinstance(statement, ir.With), f"{where(site.call)} may still fail after this statement")
        need(
            not any(isinstance(node, ir.Return) for node in statement.walk()),
            f"{where(statement)} returns before it ends",
        )
        # Messages must be stored in the order that they were sent in.
        extras = syntax.names(site.messages) - syntax.names(history)
        while (following := syntax.sibling(statement, 1)) and _stores(following, extras):
            statement = following
        job.editor.after(statement, add, history=history.code, variable=variable)


def _stores(statement: Node, variables: set[str]) -> bool:
    call = syntax.method_call(statement, "append", "extend")
    return bool(call and call.last.code in variables)
