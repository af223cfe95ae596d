"""Reports thinking that outlives the process, while the prompt and tools that it is bound to are in the code."""

from collections.abc import Iterator

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.locator.recovery import is_recovered
from prefixlint.analyzer.model import Conversation, Located, Place, Request, first_thinking
from prefixlint.analyzer.origins import STORES, of_kind
from prefixlint.checks.grading import is_switched_off, named
from prefixlint.checks.rule import Problem, Rule

RISK = (
    "outlives the process with its thinking, so a release that edits `system` or `tools` gets a 400 on each stored one"
)


def check(conversation: Conversation) -> Iterator[Problem]:
    for request in conversation.sites if conversation.outlives_process else ():
        thinking = first_thinking(message for sent in conversation.requests for message in sent.messages)
        if thinking and _is_refused(conversation, request) and (texts := tuple(_texts(request))):
            yield _note(request.node, named(request), request, thinking, texts)


def untraced(located: Located) -> Iterator[Problem]:
    """Applies the rule to a history that is too long to trace."""
    is_at_risk = located.is_loaded and located.texts and any(model.checks for model in located.models)
    for site in located.sites if is_at_risk and not located.is_traceable else ():
        if located.thinking and site.status != "one-shot" and not is_recovered(site.node):
            yield _note(site.node, "the history", None, located.thinking, located.texts)


def _note(site: Node, history: str, request: Request | None, thinking: Node, texts: tuple[Place, ...]) -> Problem:
    method, related = site.callee if isinstance(site, ir.Call) else site, ((thinking, "thinking is stored here"),)
    is_helped = not request or request.binding != {"error"}
    return Problem(method, "note", f"{history} {RISK}", request, None, related, may_be_refused=is_helped, texts=texts)


def _is_refused(conversation: Conversation, request: Request) -> bool:
    is_checked = any(model.checks for model in conversation.models[request]) and not is_switched_off(
        conversation, request
    )
    is_let_through = request.is_retried or request.api == "agent-sdk" or "drop_block" in request.binding
    is_retry = bool(request.caught)
    return is_checked and not (is_let_through or is_retry or is_recovered(*request.stack, request.node))


def _texts(request: Request) -> Iterator[Place]:
    """The string literals in `system` and `tools`.

    A part that is loaded along with the history is skipped: its strings are only what a new history starts with.
    """
    loaded = {origin.node for message in request.messages for origin in of_kind(message.content, STORES | {"written"})}
    for prompt in (request.system, request.tools):
        if not any(
            origin.kind == "written" or (origin.node in loaded and origin.kind in STORES) for origin in prompt.origins
        ):
            for origin in of_kind(prompt.origins, ["literal"]):
                yield from [Place(origin.node.source.path, _line(origin.node), origin.detail)] if origin.node else ()


def _line(node: Node) -> int:
    return node.source.position(node.start)[0]


RULE = Rule(
    "stored-prefix",
    "Keep `system` and `tools` with each history, or add the guard: `check --fix --select stored-prefix`.",
    check,
)
