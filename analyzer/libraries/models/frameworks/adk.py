"""Google ADK: a session only grows, and the instruction and preloaded memory are recomputed for each request."""

import re

from prefixlint.analyzer.contract.models import CLAUDE
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    UNSET,
    Function,
    HeapObject,
    Item,
    Unknown,
    Value,
    const,
    just,
    text,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import field, origins_of
from prefixlint.analyzer.libraries.models import stores
from prefixlint.analyzer.libraries.models.frameworks import parts
from prefixlint.analyzer.libraries.models.llm.outgoing import Outgoing, send

RUN = re.compile(r".*Runner\(\)\.run(_async|_debug)?")
KNOWN = (
    "name description model instruction global_instruction static_instruction tools include_contents output_key "
    "output_schema input_schema generate_content_config before_model_callback after_agent_callback "
    "before_tool_callback after_tool_callback sub_agents"
)
KNOWN_OF_APP = (
    "name app app_name agent root_agent plugins events_compaction_config context_cache_config session_service "
    "memory_service artifact_service credential_service auto_create_session"
)


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if callee.name.endswith((".Agent", ".LlmAgent")):
        return just(Agent(machine, arguments).record)
    if callee.name.endswith((".App", "Runner")):
        configure = field(union([arguments.keyword("root_agent"), arguments.get(0, "agent")]), "configure")
        if configure.atoms:
            machine.call(configure, arguments)
    if not RUN.fullmatch(callee.name):
        return None
    given = union(callee.settings.get(name, UNSET) for name in ("agent", "InMemoryRunner"))
    apps = (app.settings.get("root_agent", UNSET) for app in callee.settings.get("app", UNSET).each(Unknown))
    answer = field(union([given, *apps]), "answer")
    return machine.call(answer, arguments) if answer.atoms else None


class Agent:
    def __init__(self, machine: Machine, arguments: Arguments) -> None:
        self.machine, self.node, self.given = machine, arguments.node, arguments.named
        self.record = parts.actor(machine, self.node, {"answer": self.answer, "configure": self.configure})
        self.app: dict[str, Value] = {}
        self.session = stores.slot(machine, f"adk:{self.node.source.path}:{self.node.start}")
        if self.node.statement.first.text == "root_agent":  # The name that `adk web` and `adk run` load.
            parts.hosted(machine, self.record, lambda question: self.answer(Arguments(self.node, [question])))

    def configure(self, arguments: Arguments) -> Value:
        """Records the settings of the `App` or `Runner` that wraps this agent."""
        parts.require_known(self.machine, arguments.node, arguments.named, KNOWN_OF_APP)
        self.app |= arguments.named
        return NONE

    def answer(self, arguments: Arguments) -> Value:
        machine, node = self.machine, arguments.node
        parts.begin(machine, self.record)
        said = text(origins_of(arguments.get(0, "new_message")))
        question = just(machine.record(node, role=const("user"), content=said))
        is_new = self.given.get("include_contents", UNSET).constant == "none" or _is_fresh(machine, arguments)
        past = UNSET if is_new else self._compacted(self.session.value)
        is_static = "static_instruction" in self.given
        instructions = ("global_instruction", "static_instruction" if is_static else "instruction")
        extra = [*self._preloaded(said), *([self._as_message()] if is_static and "instruction" in self.given else [])]
        fields = {
            "model": parts.model_of(self.given.get("model", UNSET)),
            "system": machine.list_of(node, [self._instruction(name) for name in instructions]),
            "tools": self.given.get("tools", UNSET),
            "messages": self._shown(parts.extended(machine, self._windowed(past), node, *extra, question)),
        }
        if any("cache" in key for model in self.given.get("model", UNSET).each(Unknown) for key in model.settings):
            fields["cache_control"] = const("ephemeral")
        outgoing = Outgoing(node, "adk", fields, default_headers=None)
        if not any(map(CLAUDE.search, outgoing.models)):
            return machine.config(node)
        parts.require_known(machine, self.node, self.given, KNOWN)
        reply = send(machine, outgoing)
        answer = just(machine.record(node, role=const("assistant"), content=reply.some(reply.blocks)))
        machine.heap.write(self.session, parts.extended(machine, past, node, question, answer), node)
        return machine.listing(node, [Item(just(reply.record()), node, maybe=True)])

    def _instruction(self, name: str) -> Value:
        """Evaluates an instruction. `{key}` is filled from session state, where `output_key` writes each reply."""
        machine, given = self.machine, self.given.get(name, UNSET)
        if given.each(Function):
            return machine.call(given, Arguments(self.node, [machine.config(self.node, "?.context")]))
        key = self.given.get("output_key", UNSET).constant
        is_fed_back = key and any(f"{{{key}" in template for template in given.strings)
        return text(origins_of(given) | machine.fresh("reply", self.node)) if is_fed_back else given

    def _as_message(self) -> Value:
        """`instruction` as a message: with `static_instruction` set, it precedes the newest turn and is not kept."""
        site = self.node.keyword("instruction") or self.node
        return just(self.machine.record(site, role=const("user"), content=self._instruction("instruction")))

    def _windowed(self, past: Value) -> Value:
        for plugin in union(parts.members(self.app.get("plugins", UNSET))).atoms:
            if isinstance(plugin, Unknown) and "num_invocations_to_keep" in plugin.settings:
                past = parts.windowed(self.machine, past, plugin.node)
            elif isinstance(plugin, HeapObject) and "Logging" not in getattr(plugin, "name", ""):
                parts.lose_trail(self.machine, plugin.node)
        return past

    def _compacted(self, past: Value) -> Value:
        """Applies event compaction. A summary is an edit only if recent events are kept after it."""
        for config in self.app.get("events_compaction_config", UNSET).each(Unknown):
            if config.settings.get("event_retention_size", const(0)).constant != 0:
                summary = self.machine.record(
                    config.node, role=const("user"), content=text(self.machine.fresh("reply", config.node))
                )
                past = parts.windowed(self.machine, past, config.node, just(summary))
            else:
                parts.lose_trail(self.machine, config.node)
        return past

    def _preloaded(self, question: Value) -> list[Value]:
        tools = parts.items(self.machine, self.given.get("tools", UNSET), self.node)
        sites = [
            item.placed for item in tools if any("preload" in tool.name.lower() for tool in item.value.each(Unknown))
        ]
        return [_memory(self.machine, site, question) for site in sites if site]

    def _shown(self, history: Value) -> Value:
        machine, callback = self.machine, self.given.get("before_model_callback", UNSET)
        request = just(parts.actor(machine, self.node, {}, contents=history))
        for function in union([callback, *parts.members(callback)]).each(Function):
            machine.call(just(function), Arguments(self.node, [machine.config(self.node, "?.context"), request]))
        return field(request, "contents")


def _memory(machine: Machine, site: Node, question: Value) -> Value:
    return just(
        machine.record(site, role=const("user"), content=text(origins_of(question) | machine.fresh("written", site)))
    )


def _is_fresh(machine: Machine, arguments: Arguments) -> bool:
    """Whether the session was created for this run alone."""
    made = arguments.keyword("session_id").each(Unknown)
    is_created = any(
        "create_session" in session_id.name and session_id.parent and session_id.parent.born > machine.last_request
        for session_id in made
    )
    return is_created or any(
        origin.kind == "random" and origin.tick > machine.last_request
        for origin in origins_of(arguments.keyword("session_id"))
    )
