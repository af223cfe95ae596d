"""Plain HTTP to `/v1/messages`, with any client that has a `post`, a `request` or a `stream`."""

from dataclasses import replace

from prefixlint.analyzer.contract.models import is_other_vendor
from prefixlint.analyzer.interpreter.semantics import copies
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import UNSET, Record, Unknown, Value, just, union
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import field, origins_of
from prefixlint.analyzer.libraries.models.llm.outgoing import Outgoing, send
from prefixlint.analyzer.libraries.models.llm.replies import returns
from prefixlint.analyzer.origins import literals


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    if callee.name == "urllib.request.urlopen" and arguments.get(0).each(Record):
        return arguments.get(0)
    if callee.name.endswith((".request", ".stream")) and str(arguments.get(0, "method").constant).upper() == "POST":
        arguments = replace(arguments, positional=arguments.positional[1:])
    elif not callee.name.endswith((".post", "request.Request")):
        return None
    url = arguments.get(0, "url")
    if not any(part.rstrip("/").endswith("/messages") for part in [*url.strings, *literals(origins_of(url))]):
        return None
    fields = body_fields(union(arguments.get(1, name) for name in ("json", "data", "content", "body")))
    outgoing = Outgoing(arguments.node, "http", {**fields, "extra_headers": arguments.keyword("headers")})
    outgoing.default_headers = UNSET if "headers" in arguments.named else None
    if "messages" not in fields or "model" not in fields or any(map(is_other_vendor, outgoing.models)):
        return None
    reply = send(machine, outgoing)
    if "cast_to" in arguments.named:  # The SDK's own `post`.
        return just(reply.message())
    body = machine.unknown(arguments.node, name="body")
    body.payload = copies.deep(machine, just(reply.message()), arguments.node, "plain")
    return just(reply.record(json=returns(body.payload), read=returns(just(body)), text=just(body)))


def body_fields(body: Value) -> dict[str, Value]:
    """The fields of a request body, given as a dict or as JSON text."""
    body = union([body, *(unknown.payload for unknown in body.each(Unknown) if unknown.payload)])
    return {str(key): field(body, key) for record in body.each(Record) for key, _ in record.entries()}
