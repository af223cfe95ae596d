"""LangChain's message classes, chat histories, and the reducer that LangGraph merges messages with."""

import re
from functools import partial

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import dicts, list_edits, lists
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    UNSET,
    Const,
    HeapObject,
    Item,
    ListObject,
    Record,
    Text,
    Unknown,
    Value,
    const,
    just,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import field, origins_of
from prefixlint.analyzer.libraries.models.frameworks import parts
from prefixlint.analyzer.model import Cut
from prefixlint.analyzer.origins import literals, of_kind

ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}
KINDS = {**{role: kind for kind, role in ROLES.items()}, **{kind: kind for kind in ROLES}}
CLASS = re.compile(r"(System|Human|AI|Tool)Message")


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    node, name = arguments.node, callee.name.rpartition(".")[2]
    if kind := CLASS.fullmatch(name):
        named = {key: value for key, value in arguments.named.items() if key != "content"}
        if kind[1] == "System":
            named.pop("additional_kwargs", None)  # They are not sent.
        made = message(machine, node, kind[1].lower(), arguments.get(0, "content"), **named)
        dicts.adopt(machine, made.each(Record)[0], node)
        return made
    if name == "RemoveMessage":
        return just(machine.record(node, "sdk", removes=arguments.get(0, "id")))
    if name == "trim_messages" and arguments.get(0, "messages").atoms:
        return trimmed(machine, arguments.get(0, "messages"), arguments.named, node)
    if name in ("convert_to_messages", "messages_from_dict", "messages_to_dict"):
        return arguments.get(0)
    return _history(machine, name, arguments) if name.endswith("ChatMessageHistory") else None


def message(machine: Machine, node: Node, kind: str, content: Value, /, **others: Value) -> Value:
    fields = {**others, "role": const(ROLES[kind]), "type": const(kind), "content": content}
    record = machine.record(node, "sdk", **fields)
    record.rest = machine.unknown(node, name="message")
    record.aliases = {"text": "content", "content_blocks": "content"}
    return just(record)


def trimmed(machine: Machine, given: Value, settings: dict[str, Value], node: Node) -> Value:
    kind = "head" if settings.get("strategy", UNSET).constant == "first" else "tail"
    return machine.listing(node, lists.marked(parts.items(machine, given, node), Cut(kind, node, machine.tick())))


def listed(machine: Machine, given: Value, node: Node) -> ListObject:
    """Lists the messages given in any form that LangChain takes: a text, a pair, a dict, an object, or a list."""
    is_single = all(isinstance(atom, Record) or _is_text(atom) or _is_pair(atom) for atom in given.atoms)
    source = (
        ListObject(node, 0, [Item(given, node)] if given.atoms else [])
        if is_single
        else lists.flatten(machine, given, node)
    )
    result = ListObject(
        node,
        machine.tick(),
        (item.but(value=_converted(machine, item.value, node)) for item in source.items),
        source.taint,
    )
    result.filters = source.filters
    return result


def _is_text(atom: object) -> bool:
    is_typed = isinstance(atom, Unknown) and not atom.view and bool(of_kind(atom.origins, ["typed"]))
    return is_typed or isinstance(atom, Const | Text)


def _is_pair(atom: object) -> bool:
    return isinstance(atom, ListObject) and len(atom.items) == 2 and atom.items[0].value.constant in KINDS


def _converted(machine: Machine, value: Value, node: Node) -> Value:
    if (pair := value.only(ListObject)) and _is_pair(pair):
        made = message(machine, pair.node, KINDS[pair.items[0].value.constant], pair.items[1].value)
        made.each(Record)[0].source = pair
        return made
    return message(machine, node, "human", value) if all(map(_is_text, value.atoms)) else value


def merged(machine: Machine, history: Value, update: Value, node: Node) -> Value:
    """Models `add_messages`: a known message is replaced, a `RemoveMessage` removes, and the rest are appended."""
    kept, given = list(parts.items(machine, history, node)), listed(machine, update, node)
    for item in given.items:
        if removal := next((record for record in item.value.each(Record) if "removes" in record.fields), None):
            kept = _after_removal(machine, kept, removal, item, given)
        elif (at := _place_of(kept, item)) is None:
            if _may_take_an_id(kept, item):
                parts.lose_trail(machine, item.value.each(Record)[0].node)
            kept.append(item)
        elif not item.cuts:
            kept[at] = kept[at].but(value=item.value)
    return machine.listing(node, lists.capped(machine, kept))


def _may_take_an_id(kept: list[Item], item: Item) -> bool:
    """Whether a new message may have the id of a kept one, and so replace it.

    Only a random id, or that of a reply that is not yet kept, is known to be unused.
    """
    given, others = field(item.value, "id"), [record for old in kept for record in old.value.each(Record)]
    owners = {source.parent for source in given.each(Unknown) if source.name.startswith("message")}
    is_taken = any(record.rest in owners or record.get("id").atoms == given.atoms for record in others)
    is_new = owners or of_kind(origins_of(given), ["random"])
    return bool(given.atoms and others and given != NONE) and (is_taken or not is_new)


def _place_of(kept: list[Item], item: Item) -> int | None:
    roots = {thing.root for thing in item.value.each(HeapObject)}
    return next(
        (at for at, old in enumerate(kept) if any(thing.root in roots for thing in old.value.each(HeapObject))), None
    )


def _after_removal(machine: Machine, kept: list[Item], removal: Record, item: Item, update: ListObject) -> list[Item]:
    is_all = any(target.name.endswith("REMOVE_ALL_MESSAGES") for target in removal.get("removes").each(Unknown))
    is_each = removal.node.inside((ir.Comprehension, ir.For)) and not item.cuts and not update.filters
    if is_all or is_each:
        return []
    is_newest = "[-1]" in removal.node.code or (item.cuts and all(cut.kind == "tail" for cut in item.cuts))
    return kept[:-1] if is_newest else lists.marked(kept, Cut("tail", removal.node, machine.tick()))


def _history(machine: Machine, name: str, arguments: Arguments) -> Value:
    """Models a `ChatMessageHistory`. One that is stored outside the process is the same each time it is opened."""
    is_stored = name not in ("ChatMessageHistory", "InMemoryChatMessageHistory")
    node, key = arguments.node, (name, literals(origins_of(*arguments.values)))
    if is_stored and key in machine.world.memo:
        return machine.world.memo[key]
    history = parts.actor(machine, node, {}, messages=just(ListObject(node, 0 if is_stored else machine.tick())))

    def add(kind: str, arguments: Arguments) -> Value:
        given = arguments.get(0, "message")
        given = given if given.each(Record) or not kind else message(machine, arguments.node, kind, given)
        for listing in history.get("messages").each(ListObject):
            list_edits.extend(machine, listing, just(listed(machine, given, arguments.node)), arguments.node)
        return NONE

    adders = {"add_message": "", "add_messages": "", "add_user_message": "human", "add_ai_message": "ai"}
    methods = parts.actor(machine, node, {method: partial(add, kind) for method, kind in adders.items()})
    history.fields.update(methods.fields)
    return machine.world.memo.setdefault(key, just(history)) if is_stored else just(history)


def spoken(given: Value) -> Value:
    """The text of a message, without its thinking."""
    content = field(given, "content")
    blocks = union(item.value for listing in content.each(ListObject) for item in listing.items)
    return union([field(blocks, "text"), *(just(atom) for atom in content.atoms if not isinstance(atom, ListObject))])
