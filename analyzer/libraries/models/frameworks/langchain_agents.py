"""LangChain's `create_agent` with its middleware, and its predecessor, LangGraph's `create_react_agent`."""

from functools import partial

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import classes, dicts
from prefixlint.analyzer.interpreter.semantics.conditions import truth
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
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
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import field, things, was_sent
from prefixlint.analyzer.libraries.models.frameworks import langchain, langgraph, parts
from prefixlint.analyzer.libraries.models.frameworks import langchain_messages as messages
from prefixlint.analyzer.libraries.models.frameworks.langgraph import State

TOOL_ROUNDS = 2
HOOKS = ("before_agent", "before_model", "dynamic_prompt", "wrap_model_call", "after_model", "after_agent")
REQUEST_FIELDS = ("messages", "system_message", "tools", "model")


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if not callee.name.endswith((".create_agent", "prebuilt.create_react_agent")):
        return None
    merged = {**langgraph.MESSAGES, **langgraph.reducers(machine, arguments.keyword("state_schema"))}
    saver, store = arguments.keyword("checkpointer"), arguments.keyword("store")
    return langgraph.compiled(machine, arguments.node, merged, saver, store, Agent(machine, arguments).run)


class Agent:
    def __init__(self, machine: Machine, arguments: Arguments) -> None:
        self.machine, self.node, self.given = machine, arguments.node, arguments
        self.middleware = parts.members(arguments.keyword("middleware"))
        self.runtime = UNSET
        plugins = arguments.keyword("middleware")
        is_picked_at_run_time = bool(arguments.get(0, "model").each(Function))
        if plugins.each(Unknown) or is_picked_at_run_time or not all(map(self._is_known, self.middleware)):
            parts.lose_trail(machine, self.node)

    def _is_known(self, plugin: Value) -> bool:
        """Whether a middleware can be modelled.

        LangChain's own classes are checked where they are constructed. A subclass of one inherits unseen hooks.
        """
        if made := plugin.only(Unknown):
            return made.name.startswith("langchain")
        bases = [base for record in plugin.each(Record) if record.cls for base in classes.outside_bases(record.cls)]
        is_derived = any(
            base.name.endswith("Middleware") and not base.name.endswith(".AgentMiddleware") for base in bases
        )
        hooks = (parts.hook(self.machine, plugin, self.node, name, "a" + name) for name in HOOKS)
        return (
            any(hooks)
            and not is_derived
            and not parts.hook(self.machine, plugin, self.node, "wrap_tool_call", "awrap_tool_call")
        )

    def run(self, state: State, node: Node) -> None:
        machine, tools = self.machine, self.given.get(1, "tools")
        self.runtime = state.injected["runtime"]
        self._hooks("before_agent", state)
        rounds = TOOL_ROUNDS if tools.atoms and truth(tools) is not False else 0
        for left in range(rounds, -1, -1):
            self._hooks("before_model", state)
            if not (reply := self._ask(state, node)):
                return
            state.update(just(machine.record(node, messages=reply)), node)
            self._hooks("after_model", state)
            if left:
                state.update(just(machine.record(node, messages=state.use_tools(tools, self.node))), node)
        self._hooks("after_agent", state)

    def _hooks(self, name: str, state: State) -> None:
        machine = self.machine
        for plugin in self.middleware:
            if hook := parts.hook(machine, plugin, self.node, name, "a" + name):
                state.update(parts.call_with(machine, hook, self.node, state.value, self.runtime), self.node)
            elif (
                name == "before_model"
                and (site := _built_in(plugin, "SummarizationMiddleware"))
                and _has_trigger(plugin)
            ):
                summary = messages.message(machine, site, "human", text(machine.fresh("reply", site)))
                shorter = parts.windowed(machine, field(state.value, "messages"), site, summary)
                dicts.write(machine, state.value.each(Record), "messages", shorter, site)

    def _ask(self, state: State, node: Node) -> Value | None:
        machine, request = self.machine, self._request(state)
        for plugin in self.middleware:
            request = self._wrapped(plugin, request)
        extra = {"tools": parts.read(request, "tools"), "system": parts.read(request, "system_prompt")}
        if any(_built_in(plugin, "PromptCachingMiddleware") for plugin in self.middleware):
            extra["cache_control"] = const("ephemeral")
        model, maker = _chat_model(machine, field(request, "model"), self.node)
        return langchain.ask(machine, model, maker, field(request, "messages"), node, **extra)

    def _request(self, state: State) -> Value:
        machine, given = self.machine, self.given
        prompt, history = (
            union(given.keyword(name) for name in ("system_prompt", "prompt")),
            field(state.value, "messages"),
        )
        if hook := given.keyword("pre_model_hook").only(Function):
            update = state.call(just(hook), self.node)
            if not (history := field(update, "llm_input_messages")).atoms:
                state.update(update, self.node)
                history = field(state.value, "messages")
        if prompt.each(Function):
            prompt, history = UNSET, state.call(prompt, self.node)
        elif any(made.name.startswith("langchain") and "Template" in made.name for made in prompt.each(Unknown)):
            prompt, history = (
                UNSET,
                langchain.run(machine, prompt, just(machine.record(self.node, messages=history)), self.node),
            )
        fields = {
            "messages": machine.listing(self.node, parts.items(machine, history, self.node)),
            "state": state.value,
        }
        return self._changed(
            UNSET,
            Arguments(
                self.node,
                [],
                {**fields, "system_prompt": prompt, "model": given.get(0, "model"), "tools": given.get(1, "tools")},
            ),
        )

    def _changed(self, request: Value, arguments: Arguments) -> Value:
        """Models `request.override(...)`."""
        machine, node = self.machine, arguments.node
        parts.require_known(
            machine, node, arguments.named, f"{' '.join(REQUEST_FIELDS)} system_prompt state tool_choice"
        )
        fields = {name: parts.read(request, name) for name in (*REQUEST_FIELDS, "state")} | arguments.named
        if (prompt := fields.get("system_prompt", UNSET)).atoms:
            fields["system_message"] = (
                prompt if prompt.each(Record) else messages.message(machine, node, "system", prompt)
            )
        fields |= {"system_prompt": parts.read(fields["system_message"], "content"), "runtime": self.runtime}
        result = parts.actor(machine, node, {}, **fields)
        result.fields["override"] = Cell(just(Native(partial(self._changed, just(result)))), result.born)
        return just(result)

    def _wrapped(self, plugin: Value, request: Value) -> Value:
        """The request that this middleware passes to the next."""
        machine = self.machine
        if hook := parts.hook(machine, plugin, self.node, "dynamic_prompt"):
            prompt = machine.call(hook, Arguments(self.node, [request]))
            return self._changed(request, Arguments(hook.each(Function)[0].node, [], {"system_prompt": prompt}))
        if hook := parts.hook(machine, plugin, self.node, "wrap_model_call", "awrap_model_call"):
            return parts.handed_on(machine, request, self.node, partial(self._around_model, hook, request))
        if site := _built_in(plugin, "ContextEditingMiddleware"):
            return self._changed(
                request, Arguments(site, [], {"messages": _cleared(machine, field(request, "messages"), site)})
            )
        if site := _built_in(plugin, "LLMToolSelectorMiddleware"):
            picked = machine.listing(site, [Item(text(machine.fresh("reply", site)), site)])
            return self._changed(request, Arguments(site, [], {"tools": picked}))
        return request

    def _around_model(self, hook: Value, request: Value, handler: Value) -> None:
        """Runs a `wrap_model_call` hook. The reply is built later, so changing or replacing it loses the trail."""
        response = self.machine.call(hook, Arguments(self.node, [request, handler]))
        parts_of_reply = [thing for thing in things(response) if isinstance(thing, Unknown)]
        is_changed = any(cell.site for part in parts_of_reply for cell in part.fields.values())
        if is_changed or any(not isinstance(given, Unknown) or given.node is not self.node for given in response.atoms):
            parts.lose_trail(self.machine, self.node)


def _built_in(plugin: Value, name: str) -> Node | None:
    return next((instance.node for instance in plugin.each(Unknown) if instance.name.endswith(name + "()")), None)


def _has_trigger(summarizer: Value) -> bool:
    """Whether a `SummarizationMiddleware` may have a trigger. Without one it never summarizes."""
    settings = [made.settings for made in summarizer.each(Unknown)]
    given = (own.get(name, NONE) for own in settings for name in ("trigger", "max_tokens_before_summary"))
    is_open = any(isinstance(kid, ir.DoubleStar) for made in summarizer.each(Unknown) for kid in made.node.kids)
    return is_open or any(trigger != NONE for trigger in given)


def _cleared(machine: Machine, history: Value, site: Node) -> Value:
    """Replaces the tool results that were already sent with a placeholder."""
    for result in (message for item in parts.items(machine, history, site) for message in item.value.each(Record)):
        if result.get("role").constant == "tool" and was_sent(result):
            dicts.write(machine, [result], "content", const("[cleared]"), site)
    return history


def _chat_model(machine: Machine, given: Value, node: Node) -> tuple[Unknown, str]:
    """The chat model and the name of its constructor, `init_chat_model` for a string. Claude's wins among several."""
    made = [(model, maker[1]) for model in given.each(Unknown) if (maker := langchain.CHAT_MODEL.search(model.name))]
    named = machine.unknown(node)
    named.settings = {"model": given}
    return min(made, key=lambda pair: "Anthropic" not in pair[1], default=(named, "init_chat_model"))
