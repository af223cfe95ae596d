"""Strands: an agent keeps its messages, and its conversation manager cuts them after each call."""

import re

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import copies, dicts, list_edits, lists
from prefixlint.analyzer.interpreter.semantics.conditions import truth
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    UNSET,
    Item,
    ListObject,
    Unknown,
    Value,
    const,
    just,
    text,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import elements
from prefixlint.analyzer.libraries.models import stores
from prefixlint.analyzer.libraries.models.frameworks import parts
from prefixlint.analyzer.libraries.models.llm.outgoing import Outgoing, send
from prefixlint.analyzer.libraries.models.llm.replies import Reply

AGENT = re.compile(r"strands\.(agent\.){0,2}Agent")
DEFAULT_MODEL = "global.anthropic.claude-sonnet-4-6"
REGISTERING = ("process_tools", "register_tool", "register_dynamic_tool")
KNOWN = (
    "model messages tools system_prompt callback_handler conversation_manager context_manager session_manager name "
    "description agent_id state trace_attributes record_direct_tool_call tool_executor retry_strategy"
)
CALLS = ("__call__", "invoke_async", "stream_async")


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    return just(Agent(machine, arguments).record) if AGENT.fullmatch(callee.name) else None


class Agent:
    def __init__(self, machine: Machine, arguments: Arguments) -> None:
        self.machine, self.node, self.given = machine, arguments.node, arguments
        parts.require_known(machine, self.node, arguments.named, KNOWN)
        self.sessions = arguments.keyword("session_manager")
        self.saved = stores.slot(machine, "strands") if self.sessions.atoms and self.sessions != NONE else None
        restored = copies.deep(machine, self.saved.value, self.node, "loaded") if self.saved else UNSET
        history = restored if restored.atoms else arguments.get(1, "messages")
        fields = {
            "messages": history if history.atoms and truth(history) is not False else machine.listing(self.node),
            "system_prompt": arguments.get(3, "system_prompt"),
        }
        self.tools = machine.listing(self.node, parts.items(machine, arguments.get(2, "tools"), self.node))
        fields["tool_registry"] = just(parts.actor(machine, self.node, dict.fromkeys(REGISTERING, self._register)))
        self.record = parts.actor(machine, self.node, dict.fromkeys(CALLS, self.ask), **fields)
        if hook := parts.hook(machine, self.sessions, self.node, "initialize"):
            machine.call(hook, Arguments(self.node, [just(self.record)]))
        parts.hosted(machine, self.record, lambda question: self.ask(Arguments(self.node, [question])))

    def ask(self, arguments: Arguments) -> Value:
        machine, node = self.machine, arguments.node
        parts.begin(machine, self.record)
        self._add("user", self._texts(arguments.get(0, "prompt")))
        reply = self._send(node)
        if reply and reply.of_type("tool_use"):
            self._add("assistant", reply.some(reply.blocks))
            result = machine.record(node, content=self._texts(text(machine.fresh("event", self.node))))
            self._add("user", machine.list_of(node, [just(machine.record(node, toolResult=just(result)))]))
            reply = self._send(node)
        if not reply:
            return machine.config(node)
        self._add(
            "assistant", reply.some([block for block in reply.blocks if "tool" not in block.get("type").constant])
        )
        self._manage()
        if self.saved:
            machine.heap.write(self.saved, copies.deep(machine, self.record.get("messages"), node), node)
        return just(reply.record().rest or self.record)

    def _register(self, arguments: Arguments) -> Value:
        added = parts.members(arguments.get(0)) or [arguments.get(0)]
        for tools in self.tools.each(ListObject):
            list_edits.add(self.machine, tools, [Item(tool, arguments.node) for tool in added], arguments.node)
        return NONE

    def _texts(self, content: Value) -> Value:
        return self.machine.list_of(self.node, [just(self.machine.record(self.node, text=content))])

    def _add(self, role: str, content: Value) -> None:
        message = Item(just(self.machine.record(self.node, role=const(role), content=content)), self.node)
        for history in lists.as_lists(self.machine, self.record.get("messages"), self.node):
            list_edits.add(self.machine, history, [message], self.node)

    def _send(self, node: Node) -> Reply | None:
        model = self.given.get(0, "model")
        named = parts.model_of(model)
        is_default = not model.atoms or any(
            instance.name.endswith("BedrockModel()") for instance in named.each(Unknown)
        )
        fields = {
            "model": const(DEFAULT_MODEL) if is_default else named,
            "system": self.record.get("system_prompt"),
            "tools": self.tools if self.given.get(2, "tools").atoms or elements(self.tools) else UNSET,
            "messages": self.record.get("messages"),
        }
        if any("cache" in key for instance in model.each(Unknown) for key in instance.settings):
            fields["cache_control"] = const("ephemeral")
        made = (instance.name for instance in model.each(Unknown) if instance.name.startswith("strands."))
        is_retried = all("Anthropic" in name or "Bedrock" in name for name in made)
        outgoing = Outgoing(node, "strands", fields, default_headers=None, is_retried=is_retried)
        return send(self.machine, outgoing) if outgoing.is_for_claude(self.machine) else None

    def _manage(self) -> None:
        """Applies the conversation manager. The default one keeps the last 40 messages."""
        machine, manager = self.machine, self.given.keyword("conversation_manager")
        made, context = manager.only(Unknown), self.given.keyword("context_manager")
        is_default = (not manager.atoms or manager == NONE) and context.constant is not False
        if context.atoms and truth(context) is not False:
            parts.lose_trail(machine, self.node)
        if hook := parts.hook(machine, manager, self.node, "apply_management"):
            machine.call(hook, Arguments(self.node, [just(self.record)]))
        elif is_default or (made and re.search("SlidingWindow|Summarizing", made.name)):
            site = made.node if made else self.node
            summary = machine.record(site, role=const("user"), content=text(machine.fresh("reply", site)))
            shorter = parts.windowed(
                machine, self.record.get("messages"), site, just(summary) if made and "Summ" in made.name else UNSET
            )
            dicts.write(machine, [self.record], "messages", shorter, site)
        elif made and "NullConversationManager" not in made.name:
            parts.lose_trail(machine, made.node)
