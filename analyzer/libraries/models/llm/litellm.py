"""LiteLLM: `completion`, `acompletion` and `Router`. any-llm has a `completion` of the same shape."""

from prefixlint.analyzer.interpreter.semantics import lists
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import UNSET, Unknown, Value, union
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import elements, field
from prefixlint.analyzer.libraries.catalog import request_calls
from prefixlint.analyzer.libraries.models.llm.completions import completion
from prefixlint.analyzer.libraries.models.llm.outgoing import ADDED_BY_LITELLM, Outgoing, hoist_system, send
from prefixlint.analyzer.model import Cut


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    # At a request site, a client whose construction was not seen is taken for the library that the file uses.
    is_unseen = (
        callee in machine.seen.sites
        and callee.name.startswith("?")
        and request_calls.UNSEEN_ROUTER.search(callee.name)
        and {"model", "messages"} <= arguments.named.keys()
    )
    if not request_calls.LITELLM.search(callee.name) and not is_unseen:
        return _helper(machine, callee.name, arguments) if callee.name.startswith("litellm.") else None
    node = arguments.node
    model = _routed(callee, arguments.get(0, "model"))
    fields = {**arguments.named, "model": model, "messages": arguments.get(1, "messages")}
    outgoing = Outgoing(node, "litellm", fields, is_open=bool(arguments.open), default_headers=None)
    outgoing.adds_betas = ADDED_BY_LITELLM
    if not outgoing.is_for_claude(machine):
        return None
    return completion(machine, send(machine, hoist_system(machine, outgoing)))


def _helper(machine: Machine, name: str, arguments: Arguments) -> Value | None:
    node = arguments.node
    if name.endswith(".trim_messages"):
        history = lists.flatten(machine, arguments.get(0, "messages"), node)
        return machine.listing(node, lists.marked(history.items, Cut("tail", node, machine.tick())))
    if name.endswith(".stream_chunk_builder"):
        whole = field(union(item.value for item in elements(arguments.get(0, "chunks"))), "whole")
        return whole if whole.atoms else None
    return None


def _routed(router: Unknown, alias: Value) -> Value:
    """The models that a `Router` has under this name; all of them, if the name is not known."""
    deployments = [item.value for item in elements(router.settings.get("model_list", UNSET))]
    named = [
        deployment for deployment in deployments if set(field(deployment, "model_name").strings) & set(alias.strings)
    ]
    routed = union(field(deployment, "litellm_params", "model") for deployment in named or deployments)
    return routed if routed.atoms else alias
