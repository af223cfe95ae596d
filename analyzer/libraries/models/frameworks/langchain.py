"""LangChain's chat models, prompt templates and chains."""

import re
from collections.abc import Callable

from prefixlint.analyzer.contract.models import CLAUDE
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import access, dicts, lists, text
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    UNSET,
    Function,
    Item,
    ListObject,
    Native,
    Record,
    Unknown,
    Value,
    const,
    just,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import field, holds_conversation, origins_of
from prefixlint.analyzer.libraries.models.frameworks import langchain_messages as messages
from prefixlint.analyzer.libraries.models.frameworks import parts
from prefixlint.analyzer.libraries.models.llm.outgoing import ADDED_BY_LITELLM, Outgoing, hoist_system, send

CHAT_MODEL = re.compile(
    r"\.(ChatAnthropic\w*|ChatBedrock\w*|ChatLiteLLM|ChatOpenAI|ChatOpenRouter|init_chat_model)\(\)"
)
RUNS = re.compile(r"\)\.a?(invoke|stream|format_messages|format_prompt)$")
VARIABLE = re.compile(r"(?<!\{)\{(\w+)[^{}]*\}")
PASSED_ON = ("system", "thinking", "betas", "context_management", "cache_control", "extra_headers", "tools")
SEQUENCE = "langchain_core.runnables.RunnableSequence()"


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    node, method = arguments.node, callee.name.rpartition(".")[2]
    if CHAT_MODEL.search(f".{method}()") or method == "RunnableWithMessageHistory":
        made = machine.unknown(node, callee.origins, callee.name + "()")
        made.settings = {**arguments.named, method: arguments.get(0), "second": arguments.get(1), "made": just(made)}
        return just(made)
    if not callee.parent or not (run := RUNS.search(callee.name)):
        return None
    given = just(machine.record(node, **arguments.named)) if run[1].startswith("format") else arguments.get(0, "input")
    if maker := CHAT_MODEL.search(callee.parent.name):
        extra = {name: value for name, value in arguments.named.items() if name in PASSED_ON}
        result = ask(machine, callee.parent, maker[1], given, node, **extra)
    else:
        result = _step(machine, callee.parent, given, node)
    if result is None or run[1] != "stream":
        return result
    return machine.listing(
        node,
        [
            Item(
                union(_chunk(machine, message, node) for message in result.each(Record))
                if result.each(Record)
                else result,
                node,
            )
        ],
    )


def pipe(machine: Machine, _: Unknown, arguments: Arguments) -> Value | None:
    if not any(operand.name.startswith("langchain") for operand in union(arguments.positional).each(Unknown)):
        return None
    chain = machine.unknown(arguments.node, name=SEQUENCE)
    chain.settings = {"steps": machine.list_of(arguments.node, arguments.positional)}
    return just(chain)


def run(machine: Machine, runnable: Value, given: Value, node: Node) -> Value:
    def run_step(atom: object) -> Value:
        if isinstance(atom, Function):
            return parts.call_with(machine, just(atom), node, given, machine.config(node))
        if isinstance(atom, Native):  # Such as a `partial`.
            return machine.call(just(atom), Arguments(node, [given]))
        if isinstance(atom, Record) and atom.kind == "dict":
            return just(
                machine.record(node, **{str(key): run(machine, step, given, node) for key, step in atom.entries()})
            )
        if isinstance(atom, Record):
            return machine.call(access.attribute(machine, just(atom), "invoke", node), Arguments(node, [given]))
        result = _step(machine, atom, given, node) if isinstance(atom, Unknown) else None
        if (
            result is None
            and holds_conversation(given)
            and not (isinstance(atom, Unknown) and CHAT_MODEL.search(atom.name))
        ):
            parts.lose_trail(machine, node)
        return result or just(machine.unknown(node, origins_of(given, depth=2)))

    return machine.each(node, runnable, runnable.atoms, run_step)


def _step(machine: Machine, runnable: Unknown, given: Value, node: Node) -> Value | None:
    if maker := CHAT_MODEL.search(runnable.name):
        return ask(machine, runnable, maker[1], given, node)
    step = next((step for name, step in STEPS.items() if name in runnable.name), None)
    return step(machine, runnable, given, node) if step else None


def ask(machine: Machine, model: Unknown, maker: str, given: Value, node: Node, **extra: Value) -> Value | None:
    more = model.settings.get("model_kwargs", UNSET)
    settings = {**model.settings, **{str(key): value for given in more.each(Record) for key, value in given.entries()}}
    fields = {
        **{name: settings[name] for name in PASSED_ON if name in settings},
        "model": union(settings.get(name, UNSET) for name in (*parts.MODEL_NAMES, maker)),
        "tools": union(settings.get(name, UNSET) for name in ("bind_tools", "tools")),
        "messages": just(messages.listed(machine, given, node)),
        **extra,
    }
    if "with_structured_output" in model.name and settings.get("method", UNSET).constant != "json_schema":
        fields["tools"] = machine.list_of(node, [const("the schema", node)])  # The schema is the only tool.
    outgoing = Outgoing(node, "chat-openai" if maker == "ChatOpenAI" else "langchain", fields, default_headers=None)
    outgoing.is_open = bool(more.each(Unknown))
    if maker in ("ChatAnthropic", "init_chat_model"):
        # Without `betas`, LangChain calls the non-beta method, which rejects `context_management` whatever the headers.
        outgoing.default_headers = UNSET if "context_management" in fields else settings.get("default_headers", UNSET)
    else:
        outgoing.adds_betas = ADDED_BY_LITELLM
    is_gateway = maker in ("ChatOpenAI", "ChatOpenRouter")
    is_claude = any(map(CLAUDE.search, outgoing.models)) if is_gateway else outgoing.is_for_claude(machine)
    if not maker.startswith("ChatAnthropic") and not is_claude:
        return None
    reply = send(machine, hoist_system(machine, outgoing))
    if "with_structured_output" in model.name:
        return just(reply.record().rest or model)
    calls = reply.some([reply.record("dict") for _ in reply.of_type("tool_use")])
    if maker != "ChatOpenAI":
        return messages.message(machine, node, "ai", reply.some(reply.blocks), tool_calls=calls)
    # `ChatOpenAI` drops any thinking that a gateway sends, so the edit is blamed on the line that constructs it.
    made = next((instance.node for instance in settings.get("made", UNSET).each(Unknown)), node)
    return messages.message(machine, made, "ai", reply.text(), tool_calls=calls)


def _chunk(machine: Machine, whole: Record, node: Node) -> Value:
    """One chunk that stands for a whole stream: its `content` is text, and the sum of the chunks has the thinking."""
    if "role" not in whole.fields:
        return just(whole)
    blocks = [item for content in whole.get("content").each(ListObject) for item in content.items]
    thinking = machine.listing(node, [item for item in blocks if "thinking" in str(field(item.value, "type").constant)])
    said = messages.spoken(just(whole))
    return messages.message(
        machine, whole.node, "ai", said, tool_calls=whole.get("tool_calls"), thinking_blocks=thinking
    )


def _sequence(machine: Machine, chain: Unknown, given: Value, node: Node) -> Value:
    for step in parts.items(machine, chain.settings["steps"], node):
        given = run(machine, step.value, given, node)
    return given


def _variable(machine: Machine, template: Unknown, given: Value, name: str, node: Node) -> Value:
    """The value of a template variable. `partial` may have bound it to a value, or to a function called each time."""
    fixed = template.settings.get(name, UNSET)
    if fixed.each(Function):
        return machine.call(fixed, Arguments(node))
    return (
        fixed
        if fixed.atoms
        else union(dicts.read(machine, owner, const(name), node) for owner in dicts.owners_in(given))
    )


def _template(machine: Machine, template: Unknown, given: Value, node: Node) -> Value:
    names = ("from_messages", "ChatPromptTemplate", "messages", "from_template")
    entries = messages.listed(machine, union(template.settings.get(name, UNSET) for name in names), template.node)
    pieces = []
    for entry in entries.items:
        if (name := _placeholder(entry.value)) is not None:
            value = _variable(machine, template, given, name, node)
            pieces.append(messages.listed(machine, value if value.atoms or given.each(Record) else given, node))
        else:
            pieces.append(ListObject(node, 0, [entry.but(value=_filled(machine, template, entry.value, given, node))]))
    return lists.concatenate(machine, node, pieces)


def _placeholder(entry: Value) -> str | None:
    for made in (candidate for candidate in entry.each(Unknown) if candidate.name.endswith("MessagesPlaceholder()")):
        return str(union(made.settings.get(key, UNSET) for key in ("MessagesPlaceholder", "variable_name")).constant)
    pair = entry.only(ListObject)
    is_short = pair and len(pair.items) == 2 and pair.items[0].value.constant == "placeholder"
    return str(pair.items[1].value.constant).strip("{}") if pair and is_short else None


def _filled(machine: Machine, template: Unknown, entry: Value, given: Value, node: Node) -> Value:
    made = entry.only(Unknown)
    role = made and re.search(r"(System|Human|AI)MessagePromptTemplate", made.name)
    kind = role[1].lower() if role else field(entry, "type").constant
    wording = made.settings.get("from_template", UNSET) if made else field(entry, "content")
    names = VARIABLE.findall(" ".join(wording.strings or [origin.detail for origin in origins_of(wording)]))
    if kind not in messages.ROLES or not (names or role):
        return entry
    values = [_variable(machine, template, given, name, node) for name in names]
    values = [value if value.atoms or given.each(Record) else given for value in values]
    places = [_given_at(given, name) or node for name in names]
    is_bare = len(names) == 1 and wording.strings == [f"{{{names[0]}}}"]
    content = text.concatenate(
        machine, [*([] if is_bare else [(wording, template.node)]), *zip(values, places, strict=True)]
    )
    return messages.message(machine, next((record.node for record in entry.each(Record)), template.node), kind, content)


def _given_at(given: Value, name: str) -> Node | None:
    return next((record.fields[name].site for record in given.each(Record) if name in record.fields), None)


def _passthrough(machine: Machine, runnable: Unknown, given: Value, node: Node) -> Value:
    steps = {key: step for key, step in runnable.settings.items() if step.atoms}
    if not steps:
        return given
    result = machine.record(node)
    dicts.merge(machine, result, given, node)
    dicts.merge(machine, result, run(machine, just(machine.record(node, **steps)), given, node), node)
    return just(result)


def _with_history(machine: Machine, runnable: Unknown, given: Value, node: Node) -> Value:
    settings = runnable.settings
    opener = union(settings.get(name, UNSET) for name in ("second", "get_session_history"))
    store = parts.call_with(machine, opener, node, machine.config(runnable.node, "?.session_id"))
    key, place = (settings.get(f"{name}_messages_key", UNSET).constant for name in ("input", "history"))
    asked = messages.listed(machine, field(given, key) if key else given, node)
    past = lists.flatten(machine, access.attribute(machine, store, "messages", node), node)
    shown = just(past) if place else lists.concatenate(machine, node, [past, asked])
    if key:
        filled = machine.record(node)
        dicts.merge(machine, filled, given, node)
        dicts.write(machine, [filled], place or key, shown, node)
        shown = just(filled)
    answer = run(
        machine, union(settings.get(name, UNSET) for name in ("RunnableWithMessageHistory", "runnable")), shown, node
    )
    said = answer if answer.each(Record) else messages.message(machine, node, "ai", answer)
    turn = parts.extended(machine, just(asked), node, said)
    if all(
        machine.method(own, "add_message", node) and not machine.method(own, "add_messages", node)
        for own in store.atoms
    ):
        for item in parts.items(machine, turn, node):  # As the base class does.
            machine.call(access.attribute(machine, store, "add_message", node), Arguments(node, [item.value]))
    else:
        machine.call(access.attribute(machine, store, "add_messages", node), Arguments(node, [turn]))
    return answer


STEPS: dict[str, Callable[[Machine, Unknown, Value, Node], Value]] = {
    SEQUENCE: _sequence,
    "ChatPromptTemplate": _template,
    "RunnablePassthrough": _passthrough,
    "RunnableWithMessageHistory": _with_history,
    "RunnableLambda": lambda machine, made, given, node: run(
        machine, made.settings.get("RunnableLambda", UNSET), given, node
    ),
    "StrOutputParser": lambda machine, made, given, node: messages.spoken(given),
    "trim_messages": lambda machine, made, given, node: messages.trimmed(machine, given, made.settings, made.node),
    "itemgetter": lambda machine, made, given, node: field(given, made.settings["itemgetter"].constant),
}
