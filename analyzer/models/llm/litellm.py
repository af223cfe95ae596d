"""LiteLLM: `completion`, `acompletion` and `Router`. any-llm has a `completion` of the same shape."""

import re

from prefixlint.analyzer.interpret.machine import Machine
from prefixlint.analyzer.models.llm.outgoing import Outgoing, hoist_system, send
from prefixlint.analyzer.values.atoms import UNSET, Item, Unknown, Value, const, just, union
from prefixlint.analyzer.values.frames import Arguments
from prefixlint.analyzer.values.inspect import elements, field

CALL = re.compile(r"(?:litellm\.(?:main\.|(?:router\.)?Router\(\)\.)?|any_llm\.(?:AnyLLM\.create\(\)\.)?)a?completion")
UNSEEN = re.compile(r"\?.*\.a?completion")


def call(m: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    # At a site, a client that was not seen being made is the library that the file is known to use.
    is_unseen = (
        callee in m.seen.sites and UNSEEN.fullmatch(callee.name) and {"model", "messages"} <= arguments.named.keys()
    )
    if not CALL.fullmatch(callee.name) and not is_unseen:
        return None
    node = arguments.node
    deployments = elements(callee.settings.get("model_list", UNSET))
    routed = union(field(item.value, "litellm_params", "model") for item in deployments)
    model = routed if routed.atoms else arguments.get(0, "model")
    fields = {**arguments.named, "model": model, "messages": arguments.get(1, "messages")}
    outgoing = Outgoing(node, "litellm", fields, is_open=bool(arguments.open), default_headers=None)
    if not outgoing.is_for_claude(m):
        return None
    reply = send(m, hoist_system(m, outgoing))
    calls = [reply.record(id=reply.said(), function=just(reply.record())) for _ in reply.of_type("tool_use")]
    message = m.record(
        node,
        "sdk",
        role=const("assistant"),
        content=reply.text(),
        tool_calls=reply.some(calls),
        thinking_blocks=reply.some(reply.of_type("thinking", "redacted_thinking")),
    )
    chunk = reply.record(choices=m.list_of(node, [just(reply.record())]))
    choices = m.list_of(node, [just(reply.record(message=just(message)))])
    return just(reply.record(choices=choices, __iter__=m.listing(node, [Item(just(chunk), node, maybe=True)])))
