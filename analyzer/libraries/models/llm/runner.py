"""The SDK's `tool_runner` and `thread`, which keep their own history."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from prefixlint.analyzer.interpreter.semantics import dicts, list_edits, lists
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import NONE, Item, ListObject, Native, Record, Value, const, just
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.libraries.models.llm.outgoing import Outgoing, send
from prefixlint.analyzer.libraries.models.llm.replies import Reply


class Runner:
    def __init__(self, machine: Machine, outgoing: Outgoing) -> None:
        self.machine, self.outgoing, self.node = machine, outgoing, outgoing.node
        messages = just(lists.flatten(machine, outgoing.get("messages"), self.node))
        self.params = machine.record(self.node, **{**outgoing.fields, "messages": messages})

    def ask(self, arguments: Arguments) -> Value:
        self.append(arguments)
        return self.step(arguments, runs_tools=False)

    def update(self, arguments: Arguments) -> Value:
        dicts.merge(
            self.machine, self.params, just(self.machine.record(arguments.node, **arguments.named)), arguments.node
        )
        return NONE

    def step(self, _: Arguments, runs_tools: bool = True) -> Value:
        fields = dict(self.params.entries())
        reply = send(self.machine, replace(self.outgoing, fields=fields))
        message = reply.message()
        stored = self.machine.record(self.node, role=const("assistant"), content=message.get("content"))
        self.append(Arguments(self.node, [just(stored), *[self._results(reply)] * runs_tools]))
        return reply.stream(message) if "stream" in fields else just(message)

    def _results(self, reply: Reply) -> Value:
        result = self.machine.record(self.node, type=const("tool_result"), content=reply.said())
        return just(
            self.machine.record(self.node, role=const("user"), content=self.machine.list_of(self.node, [just(result)]))
        )

    def append(self, arguments: Arguments) -> Value:
        for history in self.params.get("messages").each(ListObject):
            list_edits.add(
                self.machine,
                history,
                [Item(message, arguments.node) for message in arguments.positional],
                arguments.node,
            )
        return NONE

    def set_params(self, arguments: Arguments) -> Value:
        given = arguments.get(0)
        params = (
            given if given.each(Record) else self.machine.call(given, Arguments(arguments.node, [just(self.params)]))
        )
        dicts.merge(self.machine, self.params, params, arguments.node)
        return NONE

    def switch_tools(self, kind: str, arguments: Arguments) -> Value:
        machine, node = self.machine, arguments.node
        content = machine.list_of(node, [just(machine.record(node, type=const(kind)))])
        return self.append(Arguments(node, [just(machine.record(node, role=const("system"), content=content))]))


def start(machine: Machine, outgoing: Outgoing) -> Value:
    runner = Runner(machine, outgoing)
    methods: dict[str, Callable[[Arguments], Value]] = {
        "__next__": runner.step,
        "until_done": runner.step,
        "append_messages": runner.append,
        "set_messages_params": runner.set_params,
        "add_tools": partial(runner.switch_tools, "tool_definition"),
        "remove_tools": partial(runner.switch_tools, "tool_removal"),
    }
    if outgoing.method == "thread":
        methods = {"send": runner.ask, "parse": runner.ask, "append": runner.append, "update": runner.update}
    else:
        methods["compact_before_next_turn"] = lambda _: NONE
    record = machine.record(outgoing.node, "sdk", **{name: just(Native(run)) for name, run in methods.items()})
    record.rest = machine.unknown(outgoing.node, name="runner")
    return just(record)
