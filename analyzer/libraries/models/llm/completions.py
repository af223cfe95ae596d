"""A reply in the shape of OpenAI's chat completions, as LiteLLM and gateways give it."""

from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Item, Value, const, just
from prefixlint.analyzer.libraries.models.llm.replies import Reply


def completion(machine: Machine, reply: Reply, has_thinking: bool = True) -> Value:
    node = reply.node
    calls = [reply.record(id=reply.said(), function=just(reply.record())) for _ in reply.of_type("tool_use")]
    message = machine.record(
        node,
        "sdk",
        role=const("assistant"),
        content=reply.text(),
        tool_calls=reply.some(calls),
        thinking_blocks=reply.some(reply.of_type("thinking", "redacted_thinking") if has_thinking else []),
    )
    message.aliases = {"reasoning_details": "thinking_blocks"}
    choices = machine.list_of(node, [just(reply.record(message=just(message)))])
    chunk = reply.record(
        choices=machine.list_of(node, [just(reply.record())]), whole=just(reply.record(choices=choices))
    )
    return just(reply.record(choices=choices, __iter__=machine.listing(node, [Item(just(chunk), node, maybe=True)])))
