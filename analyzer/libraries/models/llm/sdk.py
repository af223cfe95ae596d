"""The `anthropic` package."""

import re
from dataclasses import replace

from prefixlint.analyzer.contract.models import is_other_vendor
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import copies
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values import inspect
from prefixlint.analyzer.interpreter.values.atoms import UNSET, Record, Unknown, Value, just
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import elements
from prefixlint.analyzer.libraries.catalog import request_calls
from prefixlint.analyzer.libraries.models.llm import runner
from prefixlint.analyzer.libraries.models.llm.outgoing import ADDED_BY_LITELLM, Outgoing, send
from prefixlint.analyzer.libraries.models.llm.replies import returns

PLATFORMS = {"Bedrock": "bedrock", "Vertex": "vertex", "GoogleCloud": "google-cloud"}


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if callee.name.startswith("anthropic.types.") and arguments.named:
        kind = "sdk" if re.search(r"(Block|Message)$", callee.name) else "dict"
        return just(machine.record(arguments.node, kind, **arguments.named))
    match = request_calls.SDK.search(callee.name)
    if not match and (handed := arguments.get(0).only(Unknown)) and "messages" in arguments.named:
        return call(
            machine, handed, replace(arguments, positional=[])
        )  # Outside code, such as a retrier, makes the call.
    if not match or not _is_claude(machine, callee, arguments):
        return None
    if match["batch"]:
        for item in elements(arguments.get(0, "requests")):
            for params in inspect.field(item.value, "params").each(Record):
                send(
                    machine,
                    _outgoing(callee, Arguments(arguments.node, [], dict(params.entries()), params.rest), "batch"),
                )
        return machine.config(arguments.node)
    outgoing = _outgoing(callee, arguments, match["method"].replace("acreate", "create"))
    if callee.name.startswith("litellm."):
        binding = inspect.field(outgoing.get("thinking"), "block_binding", "prefix_mismatch_behavior").constant
        outgoing = replace(outgoing, api="litellm", adds_betas=ADDED_BY_LITELLM, is_retried=binding != "error")
    outgoing.has_own_client = callee.name.startswith("anthropic.") and _is_on_client(machine, arguments.node)
    if outgoing.models and all(map(is_other_vendor, outgoing.models)):
        return None
    return (
        runner.start(machine, outgoing)
        if match["method"] in ("tool_runner", "thread")
        else _answer(machine, callee, outgoing)
    )


def _is_claude(machine: Machine, callee: Unknown, arguments: Arguments) -> bool:
    """Whether the call goes to Claude. Other vendors have a `messages.create` too, with other arguments."""
    if callee.name.startswith("anthropic."):
        return True
    named = arguments.named
    is_shaped = ("messages" in named and ("model" in named or "max_tokens" in named)) or "requests" in named
    is_shaped |= bool(arguments.open) and "anthropic" in arguments.node.source.text
    return is_shaped and not callee.name.startswith(("openai.", "twilio."))


def _is_on_client(machine: Machine, call: Node) -> bool:
    """Whether the call is on the SDK's own client. A project's class may have `messages` too, but no `beta`."""
    resource = next((node for node in call.walk() if isinstance(node, ir.Attribute) and node.text == "messages"), None)
    owner = resource and resource.owner
    if not owner or not machine.frame.node.contains(owner):
        return False
    is_made_here = any(isinstance(node, ir.Call) for node in owner.walk())
    return is_made_here or not machine.eval(owner).each(Record)


def _outgoing(callee: Unknown, arguments: Arguments, method: str) -> Outgoing:
    platform = next((name for suffix, name in PLATFORMS.items() if suffix in callee.name), "api")
    is_seen = callee.name.startswith("anthropic.")
    headers = callee.settings.get("default_headers", UNSET) if is_seen else None
    fields = dict(arguments.named)
    if arguments.open and "messages" not in fields:
        fields["messages"] = just(arguments.open)
    return Outgoing(arguments.node, "sdk", fields, method, platform, bool(arguments.open), headers)


def _answer(machine: Machine, callee: Unknown, outgoing: Outgoing) -> Value:
    reply = send(machine, outgoing)
    if outgoing.method == "count_tokens":
        return just(machine.unknown(outgoing.node, machine.fresh("length", outgoing.node)))
    message = reply.message()
    streams = outgoing.get("stream")
    result = reply.stream(message) if outgoing.method == "stream" or streams.atoms else just(message)
    if "_response." in callee.name:
        as_json = returns(copies.deep(machine, just(message), outgoing.node, "plain"))
        return just(reply.record(parse=returns(result), json=as_json))
    return result
