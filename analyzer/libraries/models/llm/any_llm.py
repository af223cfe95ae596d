"""any-llm's `messages`, which takes and gives the Messages API's own shapes."""

from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Unknown, Value, just
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.libraries.catalog import request_calls
from prefixlint.analyzer.libraries.models.llm.outgoing import Outgoing, send


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if not request_calls.ANY_LLM.search(callee.name):
        return None
    fields = {**arguments.named, "model": arguments.get(0, "model"), "messages": arguments.get(1, "messages")}
    outgoing = Outgoing(arguments.node, "any-llm", fields, is_open=bool(arguments.open), default_headers=None)
    if not outgoing.is_for_claude(machine):
        return None
    reply = send(machine, outgoing)
    return reply.stream(reply.message()) if "stream" in fields else just(reply.message())
