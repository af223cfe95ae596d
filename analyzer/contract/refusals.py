"""What the API refuses in a single request, with its error messages.

The stand-in server answers with these refusals, and `audit` and `check` predict them.
"""

from collections.abc import Callable, Collection, Iterator
from itertools import groupby
from typing import NamedTuple

from prefixlint.analyzer.contract import wire
from prefixlint.analyzer.contract.models import Model, betas_for, takes_prefill
from prefixlint.analyzer.contract.wire import Json

PAUSES = ("server_tool_use", "mcp_tool_use", "compaction")
"""A reply that ends in one of these blocks, or in a server tool's result, may be sent last without being a prefill."""
BUDGET, DISABLED, FORCED_TOOL, PREFILL = "budget", "disabled", "forced-tool", "prefill"
UNKNOWN_BLOCK = "unknown-block"
"""The one kind that the API does not refuse: the program itself raises on a reply with thinking."""
PARAMETERS: dict[str, tuple[Callable[[Model], bool], str]] = {
    BUDGET: (
        lambda model: model.checks,
        '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".',
    ),
    DISABLED: (lambda model: model.always_thinks, '"thinking.type.disabled" is not supported for this model.'),
    FORCED_TOOL: (lambda model: model.checks, 'tool_choice: type "tool" and "any" are not supported for this model.'),
    PREFILL: (lambda model: not takes_prefill(model), "This model does not support assistant message prefill."),
}
"""The parameters that are refused whatever the history, each with a test for the model and the error message."""


def refuses(model: Model, kind: str) -> bool:
    return PARAMETERS[kind][0](model)


class Refusal(NamedTuple):
    rule: str
    path: str
    words: str


def of(body: Json, betas: Collection[str] | None, model: Model) -> Iterator[Refusal]:
    """Yields each reason for which the API would refuse this request. `betas` is None if they are not known."""
    yield from (Refusal("system-misplaced", f"messages.{at}", why) for at, why in _misplaced(body, model))
    for beta in _missing_betas(body, betas) if betas is not None else ():
        yield Refusal("beta-missing", "headers", f"Extra inputs are not permitted without the beta `{beta}`")
    yield from _results_without_calls(body)
    yield from _unknown_tools(body)
    yield from (Refusal("request-refused", path, why) for path, why in _parameters(body, model))


def _misplaced(body: Json, model: Model) -> Iterator[tuple[int, str]]:
    messages = body["messages"]
    turns = [at for at, message in enumerate(messages) if message["role"] != "system"]
    for at, message in enumerate(messages):
        if message["role"] != "system" or not message["content"]:
            continue
        before = next((messages[index] for index in reversed(turns) if index < at), None)
        after = next((messages[index] for index in turns if index > at), None)
        if before is None:
            yield at, "use the top-level 'system' parameter for the initial system prompt"
        elif not model.system_role:
            yield at, "role 'system' is not supported on this model"
        elif before["role"] == "assistant" and not _last_type(before).endswith("_tool_result"):
            yield at, "role 'system' must follow a 'user' message"
        elif after and after["role"] == "user":
            yield at, "role 'system' must precede an 'assistant' message or end the array"
        elif message.get("clear_at") == "next_user_message" and not _is_bare_text(message):
            yield at, "a turn-scoped system message supports text blocks only, with no `cache_control` or effort"


def _last_type(message: Json) -> str:
    return "".join(block["type"] for block in wire.blocks(message["content"])[-1:])


def _is_bare_text(message: Json) -> bool:
    given = message["content"] if isinstance(message["content"], list) else []
    return not message.get("output_config") and all(
        block["type"] == "text" and not block.get("cache_control") for block in given
    )


def _missing_betas(body: Json, betas: Collection[str]) -> list[str]:
    features = {key for message in body["messages"] for key in ("clear_at", "output_config") if message.get(key)}
    for block in wire.all_blocks(body):
        if block["type"] in ("tool_addition", "tool_removal"):
            features.add("tool_definition" if "definition" in block["tool"] else block["type"])
    features |= {edit["type"] for edit in (body.get("context_management") or {}).get("edits", [])}
    features |= {key for key in ("compaction", "thread") if body.get(key)}
    features |= {"block_binding"} & set(body.get("thinking") or {})
    return sorted(
        {options[0] for feature in features if (options := betas_for(feature)) and not set(options) & set(betas)}
    )


def _results_without_calls(body: Json) -> Iterator[Refusal]:
    """Yields the first tool result with no call in the assistant turn before it. Same-role neighbours are one turn."""
    calls: set[str] = set()
    spoken = ((at, message) for at, message in enumerate(body["messages"]) if message["role"] != "system")
    for role, turn in groupby(spoken, lambda pair: pair[1]["role"]):
        found = [
            (at, block) for at, message in turn if isinstance(message["content"], list) for block in message["content"]
        ]
        if role == "assistant":
            calls = {block.get("id") for _, block in found if block["type"] == "tool_use"}
        for at, block in found:
            if block["type"] == "tool_result" and block.get("tool_use_id") not in calls:
                words = "unexpected `tool_use_id` found in `tool_result` blocks: its `tool_use` is not ahead of it"
                yield Refusal("history-truncated", f"messages.{at}", words)
                return


def _unknown_tools(body: Json) -> Iterator[Refusal]:
    known = {wire.tool_key(tool) for tool in body.get("tools") or ()}
    for tool in (block["tool"] for block in wire.all_blocks(body) if block["type"] == "tool_addition"):
        if "definition" in tool:
            known.add(wire.tool_key(tool["definition"]))
        elif tool.get("type") == "tool_reference" and tool.get("name") not in known:
            yield Refusal(
                "tools-changed", "tools", f"tool_reference_unresolved: `{tool.get('name')}` is not in `tools`"
            )


def _parameters(body: Json, model: Model) -> Iterator[tuple[str, str]]:
    thinking, last = (body.get("thinking") or {}).get("type"), body["messages"][-1]
    is_resumed = _last_type(last) in PAUSES or _last_type(last).endswith("_tool_result")
    is_resumed = is_resumed or any(body.get(key) for key in ("compaction", "resumption", "fallback_credit_token"))
    used = {
        PREFILL: "the last message" * (last["role"] == "assistant" and not is_resumed),
        BUDGET: "thinking" * (thinking == "enabled"),
        DISABLED: "thinking" * (thinking == "disabled"),
        FORCED_TOOL: "tool_choice" * ((body.get("tool_choice") or {}).get("type") in ("any", "tool")),
    }
    yield from ((path, PARAMETERS[kind][1]) for kind, path in used.items() if path and refuses(model, kind))
    if thinking in ("disabled", "between_tools") and wire.binding(body):
        yield "thinking", f'`thinking.block_binding` cannot be set with "thinking.type.{thinking}".'
