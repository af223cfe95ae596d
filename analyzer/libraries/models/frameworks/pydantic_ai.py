"""pydantic-ai: instructions and toolsets are computed again for each request, and capabilities edit the history."""

import re
from collections.abc import Iterator
from functools import partial

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.interpreter.semantics import copies
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    UNSET,
    Function,
    Item,
    Native,
    Record,
    Unknown,
    Value,
    const,
    just,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import elements, field
from prefixlint.analyzer.libraries.models import stdlib
from prefixlint.analyzer.libraries.models.frameworks import parts
from prefixlint.analyzer.libraries.models.llm.outgoing import Outgoing, send
from prefixlint.analyzer.libraries.models.llm.replies import Reply, returns

CALL = re.compile(r"pydantic_ai\.(agent\.)?Agent\(\)\.(run(_stream)?(_sync|_events)?|iter)")
KNOWN = (
    "Agent model name description instructions system_prompt tools toolsets builtin_tools deps deps_type output_type "
    "result_type model_settings capabilities history_processors retries output_retries end_strategy instrument "
    "defer_model_check metadata user_prompt message_history usage usage_limits event_stream_handler "
    "deferred_tool_results tool_timeout max_concurrency"
)
HARMLESS = re.compile(r"\.(Hooks|Thinking|WebSearch|WebFetch|Instrumentation)\(\)$")
"""The library's own capabilities that are modelled, or that are the same for every request."""
ROLES = {"ModelRequest": "user", "ModelResponse": "assistant"}
STORAGE = re.compile(r"ModelMessagesTypeAdapter\.(\w+_(?:json|python))$|^pydantic_core\.(to_json|to_jsonable_python)$")


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if callee.name.startswith("pydantic_ai") and callee.name.endswith(".ProcessHistory"):
        return arguments.get(0, "processor")
    if stored := STORAGE.search(callee.name):
        form = stored[1] or stored[2]
        if form.endswith("python"):
            return copies.deep(machine, arguments.get(0), arguments.node)
        return (stdlib.deserialize if form == "validate_json" else stdlib.serialize)(machine, arguments)
    if role := ROLES.get(callee.name.rpartition(".")[2]):
        return just(machine.record(arguments.node, "sdk", role=const(role), parts=arguments.get(0, "parts")))
    return Run(machine, callee.parent, arguments).result() if callee.parent and CALL.fullmatch(callee.name) else None


class Run:
    def __init__(self, machine: Machine, agent: Unknown, arguments: Arguments) -> None:
        self.machine, self.node, self.agent, self.arguments = machine, arguments.node, agent, arguments
        self.context = just(parts.actor(machine, self.node, {}, deps=arguments.keyword("deps")))
        self.capabilities = parts.members(self._given("capabilities")) + parts.members(
            self._given("history_processors")
        )

    def _given(self, name: str) -> Value:
        return union([self.agent.settings.get(name, UNSET), self.arguments.named.get(name, UNSET)])

    def _decorated(self, *marks: str) -> list[Function]:
        registered = self.machine.world.decorated.get(self.agent, [])
        # With `on_change="append"`, a changed instruction goes to the end of the history, and `system` stays.
        in_prefix = (pair for pair in registered if not re.search(r"on_change *= *.append", pair[0].code))
        return [function for decorator, function in in_prefix if any(mark in decorator.code for mark in marks)]

    def _call(self, function: Function, *last: Value) -> Value:
        """Calls a user's function, with the run's context as the first argument if it takes one."""
        takes_context = len(function.node.params.declared) - bool(function.receiver) > len(last)
        return self.machine.call(
            just(function), Arguments(self.node, [self.context, *last] if takes_context else [*last])
        )

    def _message(self, role: str, content: Value) -> Value:
        return just(parts.actor(self.machine, self.node, {}, role=const(role), parts=content))

    def result(self) -> Value | None:
        machine, node = self.machine, self.node
        asked = just(machine.record(node, "sdk", content=self.arguments.get(0, "user_prompt")))
        question = self._message("user", machine.list_of(node, [asked]))
        history = self._processed(parts.extended(machine, self.arguments.keyword("message_history"), node, question))
        if not (reply := self._send(history)):
            return None
        answer = self._message("assistant", reply.some(reply.of_type("thinking", "text")))
        for tool in self._decorated(".tool"):
            machine.maybe(machine.guard(node, machine.fresh("reply", node)), partial(self._use, tool, reply))
        found = {
            "all_messages": parts.extended(machine, history, node, answer),
            "new_messages": machine.list_of(node, [question, answer]),
        }
        found |= {
            f"{name}_json": stdlib.serialize(machine, Arguments(node, [messages])) for name, messages in found.items()
        }
        methods = {name: returns(value) for name, value in found.items()}
        result = reply.record(**{**methods, "new_messages": just(Native(partial(self._new, found)))})
        return just(reply.record(**dict(result.entries()), result=just(result)))

    def _new(self, found: dict[str, Value], call: Arguments) -> Value:
        """Models `new_messages()`. Passed straight to `message_history`, it cuts the history to one turn."""
        holder = call.node.parent
        is_history = isinstance(holder, ir.Keyword) and holder.text == "message_history"
        return parts.windowed(self.machine, found["all_messages"], call.node) if is_history else found["new_messages"]

    def _use(self, tool: Function, reply: Reply) -> None:
        """Runs a tool that mentions `deps`, since it may change what the instructions are made from."""
        if tool.node.params.declared and any(node.text == "deps" for node in tool.node.body.walk()):
            self.machine.call(just(tool), Arguments(self.node, [self.context], open=reply.record().rest))

    def _processed(self, history: Value) -> Value:
        for plugin in self.capabilities:
            for function in (parts.hook(self.machine, plugin, self.node, "process_history") or plugin).each(Function):
                history = self._call(function, history)
        return history

    def _shown(self, history: Value) -> Value:
        """The messages to send once the request hooks have run. The history does not keep their changes."""
        machine, node = self.machine, self.node
        request = just(
            parts.actor(machine, node, {}, messages=machine.listing(node, parts.items(machine, history, node)))
        )
        for plugin in self.capabilities:
            if wrap := parts.hook(machine, plugin, node, "wrap_model_request"):
                request = parts.handed_on(machine, request, node, partial(self._wrap, wrap, request))
            for hook in self._editors(plugin):
                request = machine.call(hook, Arguments(node, [self.context, request]))
        return field(request, "messages") if field(request, "messages").atoms else history

    def _wrap(self, hook: Value, request: Value, handler: Value) -> None:
        self.machine.call(hook, Arguments(self.node, [self.context], {"request_context": request, "handler": handler}))

    def _editors(self, plugin: Value) -> list[Value]:
        """The hooks that edit a request: methods of a capability, or functions given to `Hooks`."""
        names = ("before_model_request", "prepare_model_request")
        found = [parts.hook(self.machine, plugin, self.node, name) for name in names]
        for hooks in plugin.each(Unknown):
            found += [hooks.settings.get(name) for name in names]
        return [hook for hook in found if hook]

    def _send(self, history: Value) -> Reply | None:
        machine, node = self.machine, self.node
        given = self._given("instructions")
        # A `system_prompt` is computed once for a history, unless it is marked dynamic.
        makers = [
            *union([given, *parts.members(given)]).each(Function),
            *self._decorated(".instructions", "dynamic=True"),
        ]
        toolsets = [*union(parts.members(self._given("toolsets"))).each(Function), *self._decorated(".toolset")]
        tools = union([self._given("tools"), self._given("toolsets")])
        model = self.arguments.named.get("model") or union([self._given("model"), self._given("Agent")])
        fields = {
            "model": parts.model_of(model),
            "system": machine.list_of(node, [given, *map(self._call, makers)]),
            "tools": machine.listing(
                node,
                [*elements(tools), *(Item(self._call(toolset), node) for toolset in toolsets), *self._picks()],
                tools.taint,
            )
            if tools.atoms or toolsets
            else UNSET,
            "messages": self._shown(history),
        }
        if any(
            "cache" in str(key) for settings in self._given("model_settings").each(Record) for key in settings.fields
        ):
            fields["cache_control"] = const("ephemeral")
        outgoing = Outgoing(node, "pydantic-ai", fields, default_headers=None, is_retried=self._is_retried(model))
        if not outgoing.is_for_claude(machine):
            return None
        self._require_known()
        return send(machine, outgoing)

    def _picks(self) -> Iterator[Item]:
        """Yields the results of the functions that decide, for each request, which tools of a toolset are offered."""
        for toolset in union(parts.members(self._given("toolsets"))).each(Unknown):
            for pick in union(toolset.settings.get(name, UNSET) for name in ("filtered", "prepared")).each(Function):
                given = Arguments(toolset.node, [self.context, self.machine.config(toolset.node)])
                yield Item(self.machine.call(just(pick), given), toolset.node)

    def _is_retried(self, model: Value) -> bool:
        """Whether pydantic-ai retries the mismatch 400.

        Only its Anthropic model does, with adaptive thinking, and where the user has set no `block_binding`.
        """
        thinking = field(self._given("model_settings"), "anthropic_thinking")
        is_own = field(thinking, "block_binding").atoms or set(field(thinking, "type").strings) - {"adaptive"}
        names = [*model.strings, *(instance.name for instance in model.each(Unknown))]
        return not is_own and not any(
            re.search(r"^(bedrock|openrouter|litellm):|(Bedrock|OpenAI|OpenRouter)\w*Model", name) for name in names
        )

    def _require_known(self) -> None:
        parts.require_known(self.machine, self.agent.node, self.agent.settings, KNOWN)
        parts.require_known(self.machine, self.node, self.arguments.named, KNOWN)
        for plugin in (
            capability for capability in union(self.capabilities).each(Unknown) if not HARMLESS.search(capability.name)
        ):
            parts.lose_trail(self.machine, plugin.node)
