"""LangGraph: a graph's nodes run along its edges, on a state that a checkpointer keeps from run to run."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import classes, dicts, instances
from prefixlint.analyzer.interpreter.semantics.conditions import truth
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    UNSET,
    Cell,
    Class,
    Function,
    Item,
    ListObject,
    Record,
    Unknown,
    Value,
    const,
    just,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import contents, elements, field, known_lists, origins_of
from prefixlint.analyzer.libraries.models import stores
from prefixlint.analyzer.libraries.models.frameworks import langchain, parts
from prefixlint.analyzer.libraries.models.frameworks import langchain_messages as messages
from prefixlint.analyzer.libraries.models.llm.replies import returns
from prefixlint.analyzer.origins import of_kind

START, END = "__start__", "__end__"
MAX_STEPS = 14
"""After this many steps in one run, counted over all paths, only nodes that have not run yet are entered."""
Reducers = Mapping[str, Value]
"""The state fields that merge their updates, each with the project's own reducer, or `UNSET` for `add_messages`."""
MESSAGES: Reducers = {"messages": UNSET}
NAMES_THREAD = ("random", "counter", "position", "clock")
RUN_SETTINGS = "input config context stream_mode version durability subgraphs print_mode debug"
RUNS = ("invoke", "ainvoke", "stream", "astream", "astream_events")


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    name, node = callee.name.rpartition(".")[2], arguments.node
    if name == "StateGraph":
        return Graph(machine, node, arguments.get(0, "state_schema")).builder
    if name == "Command":
        return just(machine.record(node, "sdk", **{"goto": NONE, "update": NONE, **arguments.named}))
    return messages.merged(machine, arguments.get(0), arguments.get(1), node) if name == "add_messages" else None


class State:
    """The state of one graph or agent, and the reducers that apply updates to it."""

    def __init__(self, machine: Machine, node: Node, merged: Reducers) -> None:
        self.machine, self.node, self.merged = machine, node, merged
        self.cell = Cell(just(machine.record(node, **{key: machine.listing(node) for key in merged})), machine.tick())
        self.injected: dict[str, Value] = {}
        """What a node or a hook can ask for beside the state, by the name of its parameter."""

    def inject(self, run: Arguments, store: Value) -> None:
        machine, node = self.machine, self.node
        store = store if store.atoms else machine.config(node, "langgraph.store.base.BaseStore()")
        context, config = (
            given if given.atoms else machine.config(node) for given in (run.keyword("context"), run.get(1, "config"))
        )
        runtime = just(parts.actor(machine, node, {}, context=context, store=store))
        self.injected = {"store": store, "config": config, "runtime": runtime}

    def use_tools(self, tools: Value, site: Node) -> Value:
        """Returns the message with the tools' results. Each tool may run, and change what a prompt is made from."""
        machine, asked = self.machine, self.machine.fresh("event", site)
        unused = (
            parts.members(tools) if ("tools", site) not in machine.world.memo else []
        )  # One run shows what the tools change.
        machine.world.memo["tools", site] = tools
        for tool in (function for member in unused for function in member.each(Function)):
            names = [given.text for given, _ in instances.parameters(tool.wrapped or tool, bool(tool.receiver))]
            named = {name: self.injected.get(name) or just(machine.unknown(site, asked)) for name in names}
            machine.maybe(machine.guard(site, asked), partial(machine.call, just(tool), Arguments(site, [], named)))
        return messages.message(machine, site, "tool", just(machine.unknown(site, asked)))

    def call(self, function: Value, node: Node) -> Value:
        names = {
            given.text
            for target in function.each(Function)
            for given in (target.wrapped or target).node.params.declared[1:]
        }
        named = {name: value for name, value in self.injected.items() if name in names}
        return self.machine.call(function, Arguments(node, [self.value], named))

    @property
    def value(self) -> Value:
        value: Value = self.cell.value
        return value

    def update(self, given: Value, node: Node) -> None:
        machine = self.machine
        given = union(
            record.get("update") if "goto" in record.fields else just(record) for record in given.each(Record)
        )
        keys = dict.fromkeys(
            key for record in (*self.value.each(Record), *given.each(Record)) for key, _ in record.entries()
        )
        result = machine.record(node, **{key: parts.read(self.value, key) for key in keys if isinstance(key, str)})

        def take(update: Record) -> None:
            for key, value in update.entries():
                value = self._reduced(key, result.get(key), value, node) if key in self.merged else value
                machine.heap.write(dicts.cell_of(machine, result, key, node), value, update.fields[key].site or node)

        machine.each(node, given, given.each(Record), take)
        machine.heap.write(self.cell, just(result), node)

    def _reduced(self, key: str, old: Value, new: Value, node: Node) -> Value:
        own = self.merged[key]
        return (
            self.machine.call(own, Arguments(node, [old, new]))
            if own.atoms
            else messages.merged(self.machine, old, new, node)
        )


def compiled(
    machine: Machine, node: Node, merged: Reducers, saver: Value, store: Value, run: Callable[[State, Node], None]
) -> Value:
    """Builds the runnable that `compile` and `create_agent` return."""

    def invoke(arguments: Arguments, is_kept: bool = bool(saver.atoms) and truth(saver) is not False) -> Value:
        parts.begin(machine, agent)
        parts.require_known(machine, arguments.node, arguments.named, RUN_SETTINGS)
        state = State(machine, node, merged)
        state.inject(arguments, store)
        thread = _thread(machine, node, arguments.get(1, "config"))
        state.cell.value = thread.value if is_kept and thread.value.atoms else state.value
        state.update(arguments.get(0, "input"), arguments.node)
        run(state, arguments.node)
        if is_kept:
            machine.heap.write(thread, state.value, node)
        return state.value

    def stream(arguments: Arguments) -> Value:
        state = invoke(arguments)
        is_whole = arguments.keyword("stream_mode").constant == "values"
        said = union(item.value for item in elements(field(state, "messages"))[-1:])
        return machine.listing(node, [Item(state if is_whole else just(machine.unknown(node, origins_of(said))), node)])

    def serve(question: Value) -> None:
        asked = messages.message(machine, node, "human", question)
        invoke(
            Arguments(node, [just(machine.record(node, **{_history_key(merged): machine.list_of(node, [asked])}))]),
            is_kept=True,
        )

    agent = parts.actor(machine, node, {name: stream if "stream" in name else invoke for name in RUNS})
    agent.fields["with_config"] = Cell(returns(just(agent)), agent.born)
    # LangGraph's server gives a checkpointer to a graph that a module defines and nothing runs.
    if saver.atoms or (not node.inside(ir.FunctionDef) and not _is_run(machine, node.statement.first.text)):
        parts.hosted(machine, agent, serve)
    return just(agent)


def _thread(machine: Machine, graph: Node, config: Value) -> Cell:
    """The checkpoint of the configured thread. A newly generated or different id begins another conversation."""
    origins = origins_of(field(config, "configurable", "thread_id"))
    made = [origin.tick for origin in of_kind(origins, NAMES_THREAD)]
    return stores.slot(machine, f"checkpoint:{graph.source.path}:{graph.start}:{stores.key_from(origins)}:{made}")


def _is_run(machine: Machine, name: str) -> bool:
    return any(isinstance(site, ir.Attribute) and site.owner.text == name for site in machine.chain.sites)


class Graph:
    def __init__(self, machine: Machine, node: Node, schema: Value) -> None:
        self.machine, self.merged = machine, reducers(machine, schema)
        self.nodes: dict[str, Value] = {}
        self.edges: dict[str, list[str]] = defaultdict(list)
        self.routes: dict[str, list[tuple[Value, Value]]] = defaultdict(list)
        self.steps: list[str] = []
        methods = {"add_node": self.add_node, "add_edge": self.add_edge, "add_conditional_edges": self.add_route}
        methods |= {"add_sequence": self.add_sequence, "set_entry_point": self.set_entry, "compile": self.compile}
        methods["set_conditional_entry_point"] = self.set_entry_route
        self.builder = just(parts.actor(machine, node, {**methods, "set_finish_point": lambda _: self.builder}))

    def add_node(self, arguments: Arguments) -> Value:
        first = arguments.get(0, "node")
        parts.require_known(
            self.machine, arguments.node, arguments.named, "node action metadata retry_policy destinations"
        )
        for name in self._named(first, arguments.node):
            self.nodes[name] = arguments.get(1, "action") if first.strings else first
        return self.builder

    def add_sequence(self, arguments: Arguments) -> Value:
        actions = parts.members(arguments.get(0))
        for action, following in zip(actions, [*actions[1:], UNSET], strict=False):
            self.add_node(Arguments(arguments.node, [action]))
            self.add_edge(Arguments(arguments.node, [action, following]))
        return self.builder

    def add_edge(self, arguments: Arguments) -> Value:
        for name in self._named(arguments.get(0, "start_key"), arguments.node):
            self.edges[name] += self._named(arguments.get(1, "end_key"), arguments.node)
        return self.builder

    def set_entry(self, arguments: Arguments) -> Value:
        self.edges[START] += _names(arguments.get(0, "key"))
        return self.builder

    def add_route(self, arguments: Arguments) -> Value:
        for name in self._named(arguments.get(0, "source"), arguments.node):
            self.routes[name].append((arguments.get(1, "path"), arguments.get(2, "path_map")))
        return self.builder

    def set_entry_route(self, arguments: Arguments) -> Value:
        return self.add_route(Arguments(arguments.node, [const(START), *arguments.positional], arguments.named))

    def _named(self, given: Value, call: Node) -> list[str]:
        if given.atoms and not _names(given):
            parts.lose_trail(self.machine, call)
        return _names(given)

    def compile(self, arguments: Arguments) -> Value:
        saver, store = arguments.get(0, "checkpointer"), arguments.keyword("store")
        known = "checkpointer store name debug interrupt_before interrupt_after"
        parts.require_known(self.machine, arguments.node, arguments.named, known)
        return compiled(
            self.machine, arguments.node, self.merged, saver, store, partial(self.run, 1 if saver.atoms else 2)
        )

    def run(self, laps: int, state: State, node: Node) -> None:
        self.steps = []
        self._leave(START, UNSET, state, node, (), laps)

    def _leave(self, name: str, result: Value, state: State, node: Node, path: tuple[str, ...], laps: int) -> None:
        """Follows the edges out of a node.

        A conditional edge is taken at most `laps` times on a path. A plain edge is followed, so that a tool round ends.
        """
        routed = (self._chosen(*route, state, node) for route in self.routes[name])
        goto = parts.read(result, "goto")
        for chosen, decision in [(_names(goto), goto), *routed]:
            options = [target for target in chosen if path.count(target) < laps] or [END]
            why = UNSET.tainted(origins_of(decision, depth=1))
            self.machine.each(
                node, why, options, lambda target: self._enter(target, state, node, path, laps), tested=True
            )
        for target in self.edges[name]:
            self._enter(target, state, node, path, laps)

    def _enter(self, name: str, state: State, node: Node, path: tuple[str, ...], laps: int) -> None:
        if name not in self.nodes or path.count(name) > laps or not self.machine.heap.alive:
            return
        if len(self.steps) >= MAX_STEPS and name in self.steps:
            return
        self.steps.append(name)
        result = self._act(self.nodes[name], state, node)
        state.update(result, node)
        self._leave(name, result, state, node, (*path, name), laps)

    def _act(self, action: Value, state: State, node: Node) -> Value:
        machine = self.machine
        if tools := next((candidate for candidate in action.each(Unknown) if "ToolNode" in candidate.name), None):
            answer = state.use_tools(union(tools.settings.get(key, UNSET) for key in ("ToolNode", "tools")), tools.node)
            return just(machine.record(node, **{_history_key(self.merged): machine.list_of(node, [answer])}))
        if action.each(Function) or any(record.cls for record in action.each(Record)):
            methods = union(machine.method(record, "__call__", node) or UNSET for record in action.each(Record))
            return state.call(methods if methods.atoms else action, node)
        return langchain.run(machine, action, state.value, node)

    def _chosen(self, router: Value, table: Value, state: State, node: Node) -> tuple[list[str], Value]:
        """The nodes that may come next, and the value that decides."""
        is_standard = any(function.name.endswith("tools_condition") for function in router.each(Unknown))
        picked = union([const("tools"), const(END)]) if is_standard else state.call(router, node)
        mapped = {key: value for record in table.each(Record) for key, value in record.entries()}
        if names := _names(picked):
            return [target for name in names for target in (_names(mapped[name]) if name in mapped else [name])], picked
        return _names(union([*mapped.values(), *map(contents, table.each(ListObject))])) or [*self.nodes, END], picked


def _history_key(merged: Reducers) -> str:
    return min(merged, key=lambda key: key != "messages", default="messages")


def _names(value: Value) -> list[str]:
    ends = {"START": START, "END": END}
    made = [
        ends.get(parts.last_name(unknown), "tools" * ("ToolNode" in unknown.name)) for unknown in value.each(Unknown)
    ]
    listed = [name for listing in known_lists(value) for name in _names(contents(listing))]
    return [*value.strings, *(function.node.text for function in value.each(Function)), *filter(None, made), *listed]


def reducers(machine: Machine, schema: Value) -> Reducers:
    cls = schema.only(Class)
    inherits = not cls or any(base.name.endswith("State") for base in classes.outside_bases(cls))
    found = dict(MESSAGES) if inherits else {}
    for owner, declaration in classes.declared(cls) if cls else ():
        machine.stack.append(owner.body)
        try:
            annotations = machine.eval(declaration.annotation).each(Unknown)
        finally:
            machine.stack.pop()
        if any(kind.name.startswith("langgraph.managed") for kind in annotations):
            parts.lose_trail(machine, declaration)  # LangGraph sets it anew for each step.
        reducer = union(annotation.settings.get("metadata", UNSET) for annotation in annotations)
        is_standard = any(
            function.name.endswith(("add_messages", ".add", ".concat")) for function in reducer.each(Unknown)
        )
        if reducer.each(Function) or (is_standard and "[int" not in declaration.annotation.code):
            found[declaration.target.text] = UNSET if is_standard else reducer
    return found
