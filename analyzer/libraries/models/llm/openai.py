"""The OpenAI SDK, modelled only where the model's name shows that a gateway passes the request to Claude."""

from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import UNSET, Unknown, Value
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import origins_of
from prefixlint.analyzer.libraries.catalog import request_calls
from prefixlint.analyzer.libraries.models.llm.completions import completion
from prefixlint.analyzer.libraries.models.llm.outgoing import Outgoing, hoist_system, send
from prefixlint.analyzer.origins import literals


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    is_openai = callee.name.startswith(("openai.", "?")) and request_calls.CHAT_COMPLETIONS.search(callee.name)
    if callee not in machine.seen.sites or not is_openai:
        return None
    outgoing = Outgoing(
        arguments.node, "openai", dict(arguments.named), is_open=bool(arguments.open), default_headers=None
    )
    if not outgoing.is_for_claude(machine):
        return None
    # Anthropic's own compatible endpoint does not return the thinking.
    address = literals(origins_of(callee.settings.get("base_url", UNSET)))
    return completion(
        machine,
        send(machine, hoist_system(machine, outgoing)),
        not any("api.anthropic.com" in part for part in address),
    )
