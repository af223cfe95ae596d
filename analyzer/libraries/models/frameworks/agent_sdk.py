"""The Claude Agent SDK keeps the history itself, so only the prompt given to a resumed session can differ."""

from prefixlint.analyzer.interpreter.semantics import conditions, list_edits
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import UNSET, Item, ListObject, Unknown, Value, const, just, union
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.libraries.models.llm.outgoing import Outgoing, send


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if callee.name not in ("claude_agent_sdk.query", "claude_agent_sdk.ClaudeSDKClient"):
        return None
    node = arguments.node
    options = arguments.get(callee.name.endswith("query"), "options").each(Unknown)
    if not options:
        return None
    settings = {**options[-1].settings, **{key: cell.value for key, cell in options[-1].fields.items() if cell.site}}
    resumes = union(settings.get(name, UNSET) for name in ("resume", "continue_conversation"))
    if not resumes.atoms or conditions.truth(resumes) is False:
        machine.world.memo.pop(node, None)
    session = machine.world.memo.setdefault(node, just(ListObject(node, 0)))
    question = machine.record(node, role=const("user"), content=arguments.get(0, "prompt"))
    list_edits.add(machine, session.each(ListObject)[0], [Item(just(question), node)], node)
    fields = {"model": settings.get("model", UNSET), "system": settings.get("system_prompt", UNSET)}
    reply = send(machine, Outgoing(node, "agent-sdk", {**fields, "messages": session}, default_headers=None))
    answer = machine.record(node, role=const("assistant"), content=reply.some(reply.blocks))
    list_edits.add(machine, session.each(ListObject)[0], [Item(just(answer), node)], node)
    return just(reply.record().rest or answer)
