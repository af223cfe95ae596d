"""Turns an edit into a problem: how bad it is, and what follows from it."""

from prefixlint.analyzer.contract.models import platform_has
from prefixlint.analyzer.index.recovery import is_recovered
from prefixlint.analyzer.model import Conversation, Edit, Request
from prefixlint.analyzer.origins import CHANGING, Origin, of_kind
from prefixlint.checks.rule import Problem

CAUGHT = "the 400 is recovered from, but each time the request is sent twice and the model loses its reasoning"
LET_THROUGH = "the API then drops the replayed thinking, so the model loses its reasoning"
UNTRACED = "that is a 400 if the history, which could not be traced, holds thinking"
TRIGGERS = {
    "clock": "the clock",
    "random": "a random value",
    "counter": "a counter",
    "length": "the length of the history",
    "typed": "what the user types",
    "input": "the caller's input",
    "reply": "the model's reply",
    "file": "a file that is read again",
    "database": "stored data that is read again",
    "written": "stored data that the program itself updates",
    "network": "something fetched again",
    "widget": "a widget's value",
    "event": "a call made between requests",
}


def problem(conversation: Conversation, edit: Edit, what: str) -> Problem:
    severity, consequence = grade(conversation, edit)
    request = edit.request
    is_refusable = edit.thinking and not edit.unproven and not is_switched_off(conversation, edit.before or request)
    return Problem(
        edit.node,
        severity,
        f"{what}; {consequence}",
        request,
        edit,
        edit.related,
        may_be_refused=bool(is_refusable and consequence != LET_THROUGH) or consequence == UNTRACED,
        is_appendable=_is_appendable(edit),
        uncaught="error" * (consequence == CAUGHT),
    )


def _is_appendable(edit: Edit) -> bool:
    """New tools, except where a platform cannot define one in a message; a clock; a reminder that stays the same."""
    if edit.request.method in ("tool_runner", "thread"):  # Nothing is appended to a thread on the server.
        return False
    if edit.kind.startswith("tools-"):
        has_inline = all(platform_has(platform, "tool_definition") for platform in edit.request.platforms)
        return has_inline or edit.kind == "tools-omitted"
    if edit.kind == "dropped" and edit.message:
        return not of_kind(edit.message.substance, CHANGING - {"clock"})
    return edit.kind == "system-volatile" and all(cause.kind == "clock" for cause in edit.causes)


def grade(conversation: Conversation, edit: Edit) -> tuple[str, str]:
    request = edit.request
    if edit.unproven:
        return "note", "nothing here shows that it differs, but if it does, the prefix is edited"
    if edit.thinking and not is_switched_off(conversation, edit.before or request):
        return _behind_thinking(conversation, edit)
    if conversation.caching:
        return "warning", "the prompt cache that this code asks for is missed from there on"
    if any(message.foreign for message in request.messages) and not any(one.replies for one in request.messages):
        return "note", UNTRACED
    return "note", "harmless while no thinking is replayed and nothing is cached"


def _behind_thinking(conversation: Conversation, edit: Edit) -> tuple[str, str]:
    request = edit.request
    checking = [model for model in conversation.models[request] if model.checks]
    if not checking:
        name = conversation.models[request][0].id
        return "warning", f"{name} lets that through, but a model that checks its thinking answers with a 400"
    if request.api == "agent-sdk":
        return "warning", "a resumed session either keeps its first prompt or has its thinking refused"
    if request.is_retried:
        return "warning", f"{request.api} retries the 400 without the thinking, so the model loses its reasoning unseen"
    if request.binding == {"drop_block"} or (request.method == "batch" and not request.binding):
        return "warning", LET_THROUGH
    if edit.causes and all(cause.kind == "widget" for cause in edit.causes):
        return "warning", "changing it in mid-conversation gets a 400"
    if is_recovered(*request.stack, request.node):
        return "warning", CAUGHT
    return "error", f"{checking[0].id or 'a current model'} refuses the replayed thinking with a 400"


def thinks(conversation: Conversation, request: Request) -> bool:
    by_default = any(model.thinks for model in conversation.models[request])
    return not is_switched_off(conversation, request) and (request.thinking is not None or by_default)


def is_switched_off(conversation: Conversation, request: Request) -> bool:
    """A model that always thinks refuses `disabled`, so a move to it takes that setting out."""
    return request.thinking == "off" and not any(one.always_thinks for one in conversation.models[request])


def trigger(causes: tuple[Origin, ...]) -> str:
    cause = min(causes, key=lambda one: list(TRIGGERS).index(one.kind) if one.kind in TRIGGERS else len(TRIGGERS))
    shown = cause.node and cause.node.kind in ("call", "param", "keyword_param", "augment")
    code = (
        f" (`{cause.node.text if 'param' in cause.node.kind else cause.node.brief()}`)" if cause.node and shown else ""
    )
    return TRIGGERS.get(cause.kind, "something that changes") + code


def named(request: Request) -> str:
    """The user's own name for the history."""
    argument = request.node.keyword("messages")
    if argument and argument.kind in ("name", "attr", "index"):
        return f"`{argument.brief()}`"
    return "the history"
