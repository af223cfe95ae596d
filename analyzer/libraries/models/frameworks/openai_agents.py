"""The OpenAI Agents SDK, where its model is Claude: instructions are computed for each run, and a session is kept."""

import re

from prefixlint.analyzer.contract.models import CLAUDE
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import UNSET, Function, Record, Unknown, Value, const, just, union
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import known_lists
from prefixlint.analyzer.libraries.models import stores
from prefixlint.analyzer.libraries.models.frameworks import parts
from prefixlint.analyzer.libraries.models.llm.outgoing import Outgoing, send
from prefixlint.analyzer.libraries.models.llm.replies import returns

RUN = re.compile(r"agents\.(run\.)?Runner\.run(_sync|_streamed)?")
KNOWN_OF_RUN = "starting_agent input context max_turns hooks run_config session"
KNOWN_OF_AGENT = (
    "Agent name instructions model model_settings tools output_type hooks handoff_description input_guardrails "
    "output_guardrails tool_use_behavior reset_tool_choice"
)
KNOWN_OF_CONFIG = (
    "RunConfig model model_provider model_settings session_settings session_input_callback call_model_input_filter "
    "input_guardrails output_guardrails workflow_name tracing_disabled trace_id group_id trace_metadata"
)


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if callee.name.endswith(".ModelInputData"):
        return just(parts.actor(machine, arguments.node, {}, **arguments.named))
    agents = arguments.get(0, "starting_agent").each(Unknown)
    if not RUN.fullmatch(callee.name) or not agents:
        return None
    node, given = arguments.node, arguments.get(1, "input")
    settings = {**agents[-1].settings, **{key: cell.value for key, cell in agents[-1].fields.items() if cell.site}}
    config, session = arguments.keyword("run_config"), arguments.keyword("session")
    saved = stores.slot(machine, "openai-agents") if session.each(Unknown) else None
    new = (
        given
        if known_lists(given)
        else machine.list_of(node, [just(machine.record(node, role=const("user"), content=given))])
    )
    past = saved.value if saved else UNSET
    fields = {
        "model": parts.model_of(
            _setting(config, "model") if _setting(config, "model").atoms else settings.get("model", UNSET)
        ),
        "system": _instructions(machine, settings.get("instructions", UNSET), arguments),
        "tools": settings.get("tools", UNSET),
        "messages": _input(machine, past, new, union([config, session]), node),
    }
    fields |= _filtered(machine, _setting(config, "call_model_input_filter"), fields, node)
    outgoing = Outgoing(node, "openai-agents", fields, default_headers=None)
    if not any(map(CLAUDE.search, outgoing.models)):
        return None
    parts.require_known(machine, node, arguments.named, KNOWN_OF_RUN)
    parts.require_known(machine, agents[-1].node, agents[-1].settings, KNOWN_OF_AGENT)
    for made in config.each(Unknown):
        parts.require_known(machine, made.node, made.settings, KNOWN_OF_CONFIG)
    reply = send(machine, outgoing)
    # The SDK's LiteLLM model sends thinking back only where the settings ask for reasoning.
    merged = union([settings.get("model_settings", UNSET), _setting(config, "model_settings")])
    keeps_thinking = _setting(merged, "reasoning").atoms
    blocks = reply.blocks if keeps_thinking else reply.of_type("text")
    answer = just(machine.record(node, role=const("assistant"), content=reply.some(blocks)))
    if saved:
        machine.heap.write(saved, parts.extended(machine, _joined(machine, past, new, node), node, answer), node)
    return just(reply.record(to_input_list=returns(parts.extended(machine, new, node, answer))))


def _setting(objects: Value, name: str) -> Value:
    return union(instance.settings.get(name, UNSET) for instance in objects.each(Unknown))


def _filtered(machine: Machine, hook: Value, fields: dict[str, Value], node: Node) -> dict[str, Value]:
    """The request fields that `call_model_input_filter` replaces. The session does not keep the changes."""
    if not hook.each(Function):
        return {}
    given = parts.actor(
        machine, node, {}, input=_joined(machine, fields["messages"], UNSET, node), instructions=fields["system"]
    )
    result = machine.call(hook, Arguments(node, [just(parts.actor(machine, node, {}, model_data=just(given)))]))
    found = {"messages": "input", "system": "instructions"}
    read = {part: union(record.get(key) for record in result.each(Record)) for part, key in found.items()}
    return {part: value for part, value in read.items() if value.atoms}


def _joined(machine: Machine, past: Value, new: Value, node: Node) -> Value:
    return machine.listing(node, [*parts.items(machine, past, node), *parts.items(machine, new, node)])


def _instructions(machine: Machine, given: Value, arguments: Arguments) -> Value:
    context = just(parts.actor(machine, arguments.node, {}, context=arguments.keyword("context")))
    return (
        machine.call(given, Arguments(arguments.node, [context, arguments.get(0)])) if given.each(Function) else given
    )


def _input(machine: Machine, past: Value, new: Value, options: Value, node: Node) -> Value:
    for limited in (
        settings for settings in _setting(options, "session_settings").each(Unknown) if "limit" in settings.settings
    ):
        past = parts.windowed(machine, past, limited.node)
    if (merge := _setting(options, "session_input_callback")).each(Function):
        return machine.call(merge, Arguments(node, [_joined(machine, past, UNSET, node), new]))
    return _joined(machine, past, new, node)
