"""`create_agent` with its middleware, and LangGraph's `create_react_agent` before it."""

from functools import partial

from prefixlint.analyzer.interpret import dicts
from prefixlint.analyzer.interpret.conditions import truth
from prefixlint.analyzer.interpret.machine import Machine
from prefixlint.analyzer.models.frameworks import langchain, langgraph, parts
from prefixlint.analyzer.models.frameworks import langchain_messages as messages
from prefixlint.analyzer.models.frameworks.langgraph import State
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.values.atoms import (
    UNSET,
    Cell,
    Function,
    Item,
    Native,
    Record,
    Unknown,
    Value,
    const,
    just,
    text,
    union,
)
from prefixlint.analyzer.values.frames import Arguments
from prefixlint.analyzer.values.inspect import field, was_sent

TOOL_ROUNDS = 2
REQUEST_FIELDS = ("messages", "system_message", "tools", "model")


def call(m: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if not callee.name.endswith((".create_agent", "prebuilt.create_react_agent")):
        return None
    return langgraph.compiled(
        m, arguments.node, langgraph.MESSAGES, arguments.keyword("checkpointer"), Agent(m, arguments).run
    )


class Agent:
    def __init__(self, m: Machine, arguments: Arguments) -> None:
        self.m, self.node, self.given = m, arguments.node, arguments
        self.middleware = parts.members(arguments.keyword("middleware"))
        self.runtime = m.config(self.node, "?.runtime")

    def run(self, state: State, node: Node) -> None:
        m, tools = self.m, self.given.get(1, "tools")
        self._hooks("before_agent", state)
        rounds = TOOL_ROUNDS if tools.atoms and truth(tools) is not False else 0
        for left in range(rounds, -1, -1):
            self._hooks("before_model", state)
            if not (reply := self._ask(state, node)):
                return
            state.update(just(m.record(node, messages=reply)), node)
            self._hooks("after_model", state)
            if left:
                answer = messages.message(m, self.node, "tool", just(m.unknown(node, m.fresh("event", self.node))))
                state.update(just(m.record(node, messages=answer)), node)

    def _hooks(self, name: str, state: State) -> None:
        m = self.m
        for plugin in self.middleware:
            if hook := parts.hook(m, plugin, self.node, name, "a" + name):
                state.update(parts.call_with(m, hook, self.node, state.value, self.runtime), self.node)
            elif name == "before_model" and (site := _built_in(plugin, "SummarizationMiddleware")):
                summary = messages.message(m, site, "human", text(m.fresh("reply", site)))
                shorter = parts.windowed(m, field(state.value, "messages"), site, summary)
                dicts.write(m, state.value.each(Record), "messages", shorter, site)

    def _ask(self, state: State, node: Node) -> Value | None:
        m, request = self.m, self._request(state)
        for plugin in self.middleware:
            request = self._wrapped(plugin, request)
        extra = {"tools": parts.read(request, "tools"), "system": parts.read(request, "system_prompt")}
        if any(_built_in(one, "PromptCachingMiddleware") for one in self.middleware):
            extra["cache_control"] = const("ephemeral")
        model, maker = _chat_model(m, field(request, "model"), self.node)
        return langchain.ask(m, model, maker, field(request, "messages"), node, **extra)

    def _request(self, state: State) -> Value:
        m, given = self.m, self.given
        prompt, history = (
            union(given.keyword(name) for name in ("system_prompt", "prompt")),
            field(state.value, "messages"),
        )
        if hook := given.keyword("pre_model_hook").only(Function):
            update = m.call(just(hook), Arguments(self.node, [state.value]))
            if not (history := field(update, "llm_input_messages")).atoms:
                state.update(update, self.node)
                history = field(state.value, "messages")
        if prompt.each(Function) or any("Template" in one.name for one in prompt.each(Unknown)):
            prompt, history = UNSET, langchain.run(m, prompt, just(m.record(self.node, messages=history)), self.node)
        fields = {"messages": m.listing(self.node, parts.items(m, history, self.node)), "state": state.value}
        return self._changed(
            UNSET,
            Arguments(
                self.node,
                [],
                {**fields, "system_prompt": prompt, "model": given.get(0, "model"), "tools": given.get(1, "tools")},
            ),
        )

    def _changed(self, request: Value, arguments: Arguments) -> Value:
        """`request.override(...)`"""
        m, node = self.m, arguments.node
        fields = {name: parts.read(request, name) for name in (*REQUEST_FIELDS, "state")} | arguments.named
        if (prompt := fields.get("system_prompt", UNSET)).atoms:
            fields["system_message"] = prompt if prompt.each(Record) else messages.message(m, node, "system", prompt)
        fields |= {"system_prompt": parts.read(fields["system_message"], "content"), "runtime": self.runtime}
        result = parts.actor(m, node, {}, **fields)
        result.fields["override"] = Cell(just(Native(partial(self._changed, just(result)))), result.born)
        return just(result)

    def _wrapped(self, plugin: Value, request: Value) -> Value:
        """The request as this middleware hands it on."""
        m = self.m
        if hook := parts.hook(m, plugin, self.node, "dynamic_prompt"):
            prompt = m.call(hook, Arguments(self.node, [request]))
            return self._changed(request, Arguments(hook.each(Function)[0].node, [], {"system_prompt": prompt}))
        if hook := parts.hook(m, plugin, self.node, "wrap_model_call", "awrap_model_call"):
            return parts.handed_on(
                m, request, self.node, lambda handler: m.call(hook, Arguments(self.node, [request, handler]))
            )
        if site := _built_in(plugin, "ContextEditingMiddleware"):
            return self._changed(
                request, Arguments(site, [], {"messages": _cleared(m, field(request, "messages"), site)})
            )
        if site := _built_in(plugin, "LLMToolSelectorMiddleware"):
            picked = m.listing(site, [Item(text(m.fresh("reply", site)), site)])
            return self._changed(request, Arguments(site, [], {"tools": picked}))
        return request


def _built_in(plugin: Value, name: str) -> Node | None:
    return next((one.node for one in plugin.each(Unknown) if one.name.endswith(name + "()")), None)


def _cleared(m: Machine, history: Value, site: Node) -> Value:
    """Tool results that were sent before give way to a placeholder."""
    for result in (one for item in parts.items(m, history, site) for one in item.value.each(Record)):
        if result.get("role").constant == "tool" and was_sent(result):
            dicts.write(m, [result], "content", const("[cleared]"), site)
    return history


def _chat_model(m: Machine, given: Value, node: Node) -> tuple[Unknown, str]:
    """A name goes through `init_chat_model`. Of several models, Claude's is taken."""
    made = [(one, maker[1]) for one in given.each(Unknown) if (maker := langchain.CHAT_MODEL.search(one.name))]
    named = m.unknown(node)
    named.settings = {"model": given}
    return min(made, key=lambda one: "Anthropic" not in one[1], default=(named, "init_chat_model"))
