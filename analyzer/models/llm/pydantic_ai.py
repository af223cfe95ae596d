"""pydantic-ai: instructions are computed again for each run, and processors edit the history."""

import re

from prefixlint.analyzer.interpret import copies, lists
from prefixlint.analyzer.interpret.machine import Machine
from prefixlint.analyzer.models import stdlib
from prefixlint.analyzer.models.llm.outgoing import Outgoing, send
from prefixlint.analyzer.models.llm.replies import returns
from prefixlint.analyzer.values.atoms import UNSET, Function, Item, Unknown, Value, const, just, union
from prefixlint.analyzer.values.frames import Arguments
from prefixlint.analyzer.values.inspect import elements

CALL = re.compile(r"pydantic_ai\.(agent\.)?Agent\(\)\.run(_stream)?(_sync)?")
STORAGE = re.compile(r"ModelMessagesTypeAdapter\.(\w+_(?:json|python))$|^pydantic_core\.(to_json|to_jsonable_python)$")


def call(m: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if callee.name.startswith("pydantic_ai") and callee.name.endswith(".ProcessHistory"):
        return arguments.get(0, "processor")
    if stored := STORAGE.search(callee.name):
        form = stored[1] or stored[2]
        if form.endswith("python"):
            return copies.deep(m, arguments.get(0), arguments.node)
        return (stdlib.deserialize if form == "validate_json" else stdlib.serialize)(m, arguments)
    if not CALL.fullmatch(callee.name) or not callee.parent:
        return None
    node, settings = arguments.node, {**callee.settings, **arguments.named}
    question = just(m.record(node, role=const("user"), content=arguments.get(0, "user_prompt")))
    earlier = lists.flatten(m, arguments.get(9, "message_history"), node).items
    history = m.listing(node, [*earlier, Item(question, node)])
    for processor in _functions(settings, "history_processors", "capabilities"):
        history = _run(m, processor, arguments, history)
    fields = {
        "model": settings.get("model") or settings.get("Agent", UNSET),
        "system": m.list_of(node, _instructions(m, callee.parent, arguments)),
        "tools": settings.get("tools", UNSET),
        "messages": history,
    }
    outgoing = Outgoing(node, "pydantic-ai", fields, default_headers=None)
    if not outgoing.is_for_claude(m):
        return None
    reply = send(m, outgoing)
    answer = just(m.record(node, role=const("assistant"), content=reply.some(reply.blocks)))
    everything = m.listing(node, [*lists.flatten(m, history, node).items, Item(answer, node)])
    new = m.list_of(node, [question, answer])
    lists_of = {"all_messages": everything, "new_messages": new}
    as_json = {f"{name}_json": stdlib.serialize(m, Arguments(node, [one])) for name, one in lists_of.items()}
    return just(reply.record(**{name: returns(one) for name, one in {**lists_of, **as_json}.items()}))


def _functions(settings: dict[str, Value], *names: str) -> list[Function]:
    given = union(settings.get(name, UNSET) for name in names)
    return union([given, *(item.value for item in elements(given))]).each(Function)


def _run(m: Machine, function: Function, arguments: Arguments, *last: Value) -> Value:
    """The run's context is an optional first argument."""
    context = just(m.record(arguments.node, "object", deps=arguments.get(9, "deps")))
    takes_context = len(function.node.params.kids) > len(last)
    return m.call(just(function), Arguments(arguments.node, [context, *last] if takes_context else [*last]))


def _instructions(m: Machine, agent: Unknown, arguments: Arguments) -> list[Value]:
    """A `system_prompt` is computed once for a history, unless it is marked dynamic."""
    given = union([agent.settings.get("instructions", UNSET), arguments.get(9, "instructions")])
    functions = _functions({"": given}, "")
    for decorator, function in m.world.decorated.get(agent, []):
        if ".instructions" in decorator.code or "dynamic=True" in decorator.code:
            functions.append(function)
    return [given, *(_run(m, function, arguments) for function in functions)]
