"""Builds the conversations of one trace from its requests."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from prefixlint.analyzer.contract.models import is_other_vendor, model
from prefixlint.analyzer.interpreter.compare import histories, links, prompts, replays
from prefixlint.analyzer.interpreter.compare.stripping import is_stripped_with
from prefixlint.analyzer.model import Conversation, Edit, Request, Trace, Use


def conversations(trace: Trace, target_model: str | None) -> Iterator[Conversation]:
    steps = links.steps(trace.requests)
    first_sent: dict[object, int] = {}
    for request in trace.requests:
        for message in request.messages:
            first_sent.setdefault(message.identity, request.tick)
    groups = links.groups(trace.requests, steps)
    group_of = {request: at for at, group in enumerate(groups) for request in group}
    steps_of: list[list[links.Step]] = [[] for _ in groups]
    for step in steps:
        steps_of[group_of[step[0]]].append(step)
    uses: dict[object, list[Use]] = {}
    for use in trace.uses:
        uses.setdefault(use.message, []).append(use)
    first_blocks = defaultdict(list)
    for node, tick in trace.first_blocks:
        first_blocks[tick].append(node)
    for group, own in zip(groups, steps_of, strict=True):
        identities = dict.fromkeys(message.identity for request in group for message in request.messages)
        edits = _edits(own, first_sent, trace.forgotten)
        yield Conversation(
            requests=tuple(group),
            steps=tuple(own),
            edits=tuple(_with_echo(edit, trace) for edit in edits if target_model or not _is_by_model(edit)),
            uses=tuple(use for identity in identities for use in uses.get(identity, ())),
            models={request: tuple(map(model, _names(request, target_model))) for request in group},
            reads_transformations=trace.reads_transformations,
            first_blocks=tuple((node, request) for request in group for node in first_blocks[request.tick]),
            is_upgrade=bool(target_model),
            holders=frozenset(holder for holder, message in trace.holders if message in identities),
            executed=trace.executed,
        )


def _with_echo(edit: Edit, trace: Trace) -> Edit:
    sources = {message.foreign for message in edit.request.messages}
    stored = next((node for source, node in trace.echoed if source in sources), None)
    return replace(edit, thinking=stored) if stored and not edit.thinking else edit


def _is_by_model(edit: Edit) -> bool:
    """Whether the edit is to `system` or `tools` across different models, which may each have their own."""
    before, after = edit.before, edit.request
    if not before or not edit.kind.startswith(("system", "tools")) or before.is_model_open or after.is_model_open:
        return False
    return bool(before.models and after.models) and set(before.models).isdisjoint(after.models)


def _names(request: Request, target_model: str | None) -> list[str]:
    return [target_model] if target_model else [name for name in request.models if not is_other_vendor(name)] or [""]


def _edits(steps: Sequence[links.Step], first_sent: dict[object, int], forgotten: Container[object]) -> Iterator[Edit]:
    continued = {(before.node, before.stack) for before, _ in steps}
    summaries = {request.tick for step in steps for request in step if "compaction" in request.features}
    resent: dict[Request, set[object]] = defaultdict(set)
    for before, after in steps:
        resent[before].update(message.identity for message in after.messages)
    for before, after in (step for step in steps if links.is_possible(*step)):
        is_side_call = (after.node, after.stack) not in continued
        # What the server has summarized on demand may be replaced by its summary.
        is_summarized = any(
            tick >= before.tick and tick in summaries for message in after.messages for tick in message.replies
        )
        in_history = list(histories.edits(before, after, first_sent, forgotten))
        if is_summarized:
            in_history = [edit for edit in in_history if edit.kind == "summarized"]
        for edit in [*prompts.edits(before, after), *in_history]:
            if edit.message and edit.message.identity in resent[before] and _is_lost(edit, after):
                continue  # It is stored, since another request that continues this one has it.
            if is_stripped_with(edit):
                continue
            # A side call breaks nothing unless it replays thinking or counts on the cache.
            if not is_side_call or edit.thinking or after.caching or _is_swap(edit):
                yield edit
        yield from replays.edits(before, after) if not after.caught else ()


def _is_swap(edit: Edit) -> bool:
    """Whether the whole history is sent under another system prompt. That fails once thinking is stored."""
    return edit.kind == "system-replaced" and not any(message.cuts for message in edit.request.messages)


def _is_lost(edit: Edit, after: Request) -> bool:
    is_absent = edit.message is not None and all(
        message.identity is not edit.message.identity for message in after.messages
    )
    return is_absent and edit.kind in ("dropped", "stored-otherwise")
