"""LangChain's chat models, message classes and `trim_messages`."""

import re
from dataclasses import replace

from prefixlint.analyzer.interpret import lists
from prefixlint.analyzer.interpret.machine import Machine
from prefixlint.analyzer.model import Cut
from prefixlint.analyzer.models.llm.outgoing import Outgoing, hoist_system, send
from prefixlint.analyzer.values.atoms import UNSET, Item, Listing, Unknown, Value, const, just, union
from prefixlint.analyzer.values.frames import Arguments

CALL = re.compile(r"langchain.*\.(ChatAnthropic\w*|ChatBedrock\w*|init_chat_model)\(\).*\.a?(invoke|stream)")
ROLES = {"System": "system", "Human": "user", "AI": "assistant", "Tool": "user"}
SHORT_ROLES = {"human": "user", "ai": "assistant"}


def call(m: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if not callee.name.startswith("langchain"):
        return None
    node, last = arguments.node, callee.name.rpartition(".")[2]
    if role := ROLES.get(last.removesuffix("Message")):
        fields = {**arguments.named, "role": const(role), "content": arguments.get(0, "content")}
        return just(m.record(node, "sdk", **fields))
    if last == "trim_messages" and arguments.get(0, "messages").atoms:
        items = lists.flatten(m, arguments.get(0, "messages"), node).items
        kind = "head" if arguments.get(9, "strategy").constant == "first" else "tail"
        return m.listing(node, lists.marked(items, Cut(kind, node, m.tick())))
    match = CALL.fullmatch(callee.name)
    return _invoke(m, callee, match[1], match[2], arguments) if match else None


def _invoke(m: Machine, callee: Unknown, maker: str, method: str, arguments: Arguments) -> Value | None:
    node, settings = arguments.node, callee.settings
    given = lists.flatten(m, arguments.get(0, "input"), node)
    fields = {
        **{name: settings[name] for name in ("thinking", "betas", "context_management") if name in settings},
        **arguments.named,
        "model": union(settings.get(name, UNSET) for name in ("model", "model_name", "model_id", maker)),
        "tools": settings.get("bind_tools", UNSET),
        "messages": m.listing(node, (_message(m, item) for item in given.items), given.taint),
    }
    outgoing = Outgoing(node, "langchain", fields, default_headers=None)
    if not maker.startswith("ChatAnthropic") and not outgoing.is_for_claude(m):
        return None
    reply = send(m, hoist_system(m, outgoing))
    calls = [reply.record("dict") for _ in reply.of_type("tool_use")]
    message = reply.record(role=const("assistant"), content=reply.some(reply.blocks), tool_calls=reply.some(calls))
    return just(message) if method == "invoke" else m.listing(node, [Item(just(reply.record()), node, maybe=True)])


def _message(m: Machine, item: Item) -> Item:
    """`("human", text)` is a message too."""
    pair = item.value.only(Listing)
    if not pair or len(pair.items) != 2:
        return item
    role = str(pair.items[0].value.constant)
    message = m.record(pair.node, role=const(SHORT_ROLES.get(role, role)), content=pair.items[1].value)
    message.source = pair
    return replace(item, value=just(message))
