"""Turns an edit into a problem: how bad it is, and what follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prefixlint.analyzer.contract.models import Model, platform_has
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.compare.matching import is_setting
from prefixlint.analyzer.locator.recovery import is_recovered
from prefixlint.analyzer.model import UNPROVEN, Conversation, Edit, Request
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


@dataclass(frozen=True)
class Evidence:
    """What is known of one edit to one history, from a trace or from a judge."""

    models: Sequence[Model]
    caching: bool
    has_thinking: bool
    """Whether signed thinking was followed from a reply, through this history, to a place after the edited part."""
    is_text_only: bool = False
    """Whether it was shown that no signed thinking is replayed there."""
    doubt: str = ""
    """Why the edit is uncertain; empty if the prefix was shown to change during the history's lifetime."""
    leniency: str = ""
    """What happens in place of the 400."""

    @property
    def may_be_refused(self) -> bool:
        is_possible = not self.is_text_only and self.leniency != LET_THROUGH
        return is_possible and self.doubt in ("", UNTRACED)


def grade(evidence: Evidence) -> tuple[str, str]:
    """Returns the severity, and a description of the consequence."""
    checking = [model for model in evidence.models if model.checks]
    if evidence.doubt:
        return "note", evidence.doubt
    if not evidence.has_thinking:
        if evidence.caching and evidence.is_text_only:
            return "warning", "the prompt cache that this code asks for is missed from there on"
        if evidence.is_text_only:
            return "note", "harmless while no thinking is replayed and nothing is cached"
        return "warning", "that is a 400 if this history holds thinking, which could not be shown or ruled out"
    if not checking:
        name = evidence.models[0].id
        return "warning", f"{name} lets that through, but a model that checks its thinking answers with a 400"
    if evidence.leniency:
        return "warning", evidence.leniency
    return "error", f"{checking[0].id or 'a current model'} refuses the replayed thinking with a 400"


def graded(node: Node, what: str, evidence: Evidence) -> Problem:
    severity, consequence = grade(evidence)
    uncaught = "error" * (consequence == CAUGHT)
    return Problem(node, severity, f"{what}; {consequence}", may_be_refused=evidence.may_be_refused, uncaught=uncaught)


def problem(conversation: Conversation, edit: Edit, what: str) -> Problem:
    found = graded(edit.node, what, _traced(conversation, edit))
    return replace(found, request=edit.request, edit=edit, related=edit.related, is_appendable=_is_appendable(edit))


def _traced(conversation: Conversation, edit: Edit) -> Evidence:
    request = edit.request
    has_thinking = bool(edit.thinking) and not is_switched_off(conversation, edit.before or request)
    is_untraced = any(message.foreign for message in request.messages) and not request.replays and not has_thinking
    settings = [is_setting(cause, request) for cause in edit.causes if edit.kind != "system-replaced"]
    is_unproven = edit.unproven or (bool(settings) and all(settings))
    doubt = UNPROVEN if is_unproven else UNTRACED if is_untraced and not conversation.caching else ""
    models = conversation.models[request]
    return Evidence(
        models, conversation.caching, has_thinking, not (has_thinking or is_untraced), doubt, _leniency(edit)
    )


def _leniency(edit: Edit) -> str:
    request = edit.request
    if request.api == "agent-sdk":
        return "a resumed session either keeps its first prompt or has its thinking refused"
    if request.is_retried:
        return f"{request.api} retries the 400 without the thinking, so the model loses its reasoning unseen"
    if request.binding == {"drop_block"} or (request.method == "batch" and not request.binding):
        return LET_THROUGH
    if edit.causes and all(cause.kind == "widget" for cause in edit.causes):
        return "changing it in mid-conversation gets a 400"
    return CAUGHT if edit.thinking and is_recovered(*request.stack, request.node) else ""


def _is_appendable(edit: Edit) -> bool:
    """Whether the guard can send the change as an appended message.

    It can for a clock, for a reminder that stays the same, and for new tools if the platform can define one in a
    message.
    """
    if edit.request.method in ("tool_runner", "thread"):  # Nothing is appended to a thread on the server.
        return False
    if edit.kind.startswith("tools-"):
        has_inline = all(platform_has(platform, "tool_definition") for platform in edit.request.platforms)
        return has_inline or edit.kind == "tools-omitted"
    if edit.kind == "dropped" and edit.message:
        return not of_kind(edit.message.content_origins, CHANGING - {"clock"})
    return edit.kind == "system-volatile" and all(cause.kind == "clock" for cause in edit.causes)


def thinks(conversation: Conversation, request: Request) -> bool:
    by_default = any(model.thinks for model in conversation.models[request])
    return not is_switched_off(conversation, request) and (request.thinking is not None or by_default)


def is_switched_off(conversation: Conversation, request: Request) -> bool:
    """Whether thinking is off. A model that always thinks refuses `disabled`, so moving to it removes that setting."""
    return request.thinking == "off" and not any(model.always_thinks for model in conversation.models[request])


def trigger(causes: tuple[Origin, ...]) -> str:
    cause = min(
        causes, key=lambda origin: list(TRIGGERS).index(origin.kind) if origin.kind in TRIGGERS else len(TRIGGERS)
    )
    shown = cause.node and isinstance(
        cause.node, (ir.Call, ir.PositionalParameter, ir.KeywordOnlyParameter, ir.AugAssign)
    )
    code = (
        f" (`{cause.node.text if isinstance(cause.node, ir.Parameter) else cause.node.brief()}`)"
        if cause.node and shown
        else ""
    )
    return TRIGGERS.get(cause.kind, "something that changes") + code


def named(request: Request) -> str:
    """The user's own name for the history."""
    argument = request.node.keyword("messages")
    while isinstance(argument, ir.Subscript) and isinstance(argument.key, ir.Slice):
        argument = argument.owner
    if isinstance(argument, (ir.Name, ir.Attribute, ir.Subscript)):
        return f"`{argument.brief()}`"
    return "the history"
