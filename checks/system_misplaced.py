"""Reports a system message in a position where the API accepts none."""

from collections.abc import Iterator, Sequence

from prefixlint.analyzer.model import Conversation, Edit, Message, Request, first_thinking
from prefixlint.checks.grading import problem
from prefixlint.checks.rule import Problem, Rule


def check(conversation: Conversation) -> Iterator[Problem]:
    for request in conversation.requests:
        yield from _hoisted(conversation, request) if request.api == "langchain" else ()
        # The frameworks move such a message themselves.
        for history in request.histories if request.api in ("sdk", "http", "boto3", "converse") else ():
            for at, message in enumerate(history):
                if message.role == "system" and (fault := _fault(conversation, request, history, at)):
                    what = f"the system message `{message.node.brief()}` {FAULTS[fault]}; the API answers with a 400"
                    edit = Edit(fault, message.placed, request, None, message=message)
                    yield Problem(message.placed, "error", what, request, edit)
                elif message.role == "system" and request.api == "converse":
                    what = f"Converse is not known to take the system message `{message.node.brief()}`"
                    yield Problem(message.placed, "warning", what, request)


def _hoisted(conversation: Conversation, request: Request) -> Iterator[Problem]:
    """Checks a misplaced system message under LangChain.

    LangChain moves it into `system`, which edits the prefix of all earlier thinking, or raises if `system` is set.
    """
    for history in request.histories:
        for at, message in enumerate(history):
            fault = message.role == "system" and _fault(conversation, request, history, at)
            if not fault or fault == "first":
                continue
            what = f"the system message `{message.node.brief()}` {FAULTS[fault]}"
            if request.system.given:
                yield Problem(message.placed, "error", f"{what}; LangChain raises a `ValueError`", request)
            elif request.replays:
                edit = Edit(fault, message.placed, request, first_thinking(history[:at]))
                yield problem(conversation, edit, f"{what}, so LangChain moves it into `system`")


FAULTS = {
    "first": "comes first, where only the `system` parameter may",
    "unsupported": "goes to a model that has no system role",
    "after-assistant": "follows an assistant turn",
    "before-user": "comes right before a user turn",
}


def _fault(conversation: Conversation, request: Request, history: Sequence[Message], at: int) -> str | None:
    message = history[at]
    if "output_config" in message.features and not message.blocks:
        return None
    before = _neighbours([other for other in reversed(history[:at]) if other.slot != message.slot])
    after = _neighbours([other for other in history[at:] if other.slot != message.slot])
    if not before:
        return "first"
    if not any(model.system_role for model in conversation.models[request]):
        return "unsupported"
    if after == {"user"}:
        return "before-user"
    return "after-assistant" if before == {"assistant"} else None


def _neighbours(side: Sequence[Message]) -> set[str | None]:
    """The roles that the nearest turn on one side may have."""
    roles: set[str | None] = set()
    for message in side:
        if message.role != "system":
            roles.add(message.role)
            if not message.maybe:
                break
    return roles


RULE = Rule("system-misplaced", "Put it after a user turn, or at the start in the `system` parameter.", check)
