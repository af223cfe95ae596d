"""boto3's Bedrock runtime: `converse` and `invoke_model`."""

from prefixlint.analyzer.interpreter.semantics import copies
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import UNSET, Record, Unknown, Value, const, just
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import field
from prefixlint.analyzer.libraries.catalog import request_calls
from prefixlint.analyzer.libraries.models.llm.http import body_fields
from prefixlint.analyzer.libraries.models.llm.outgoing import Outgoing, send
from prefixlint.analyzer.libraries.models.llm.replies import Reply, returns

BLOCK_KEYS = {"thinking": "reasoningContent", "redacted_thinking": "reasoningContent", "tool_use": "toolUse"}


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    method, named, node = callee.name.rpartition(".")[2], arguments.named, arguments.node
    is_converse = request_calls.CONVERSE.search(callee.name)
    if "modelId" not in named or not (is_converse or method.startswith("invoke_model")):
        return None
    if is_converse:
        fields = {**named, "tools": field(named.get("toolConfig", UNSET), "tools")}
        fields["extra_body"] = named.get("additionalModelRequestFields", UNSET)
    else:
        fields = body_fields(named.get("body", UNSET))
    api = "converse" if is_converse else "boto3"
    outgoing = Outgoing(node, api, {**fields, "model": named["modelId"]}, platform="bedrock")
    if not outgoing.is_for_claude(machine):
        return None
    reply = send(machine, outgoing)
    if api == "converse":
        blocks = [_block(machine, reply, block) for block in reply.of_type("text", *BLOCK_KEYS)]
        message = machine.record(node, role=const("assistant"), content=reply.some(blocks))
        return just(reply.record("dict", output=just(machine.record(node, message=just(message)))))
    body = machine.unknown(node, name="body")
    body.payload = copies.deep(machine, just(reply.message()), node, "plain")
    return just(reply.record("dict", body=just(reply.record(read=returns(just(body))))))


def _block(machine: Machine, reply: Reply, block: Record) -> Record:
    key = BLOCK_KEYS.get(block.get("type").constant)
    converted = machine.record(block.node, **{key: just(reply.record("dict"))} if key else {"text": block.get("text")})
    converted.position = block.position
    return converted
