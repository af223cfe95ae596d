"""Works out which of the histories that share an adapter a verdict is about, and the calls that send it."""

import ast
from collections.abc import Iterable
from typing import NamedTuple

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.judges.verdict import PARTS, Kind, Verdict
from prefixlint.analyzer.locator.parts import Parts
from prefixlint.analyzer.locator.prompts import Prompt, Read


class Subject(NamedTuple):
    lists: list[Value]
    """The lists whose messages were made before the edit and are sent after it."""
    sends: list[ast.AST]
    """The calls that take the history to a request, outermost first."""


def subject_of(parts: Parts, verdict: Verdict) -> Subject:
    history, lineage = parts.history, parts.lineage
    if verdict.kind not in PARTS:
        found = _in_history(parts, verdict)
    elif call := _send_around(parts, verdict):
        own = _in_prompt(parts, verdict)
        found = own if own.lists and call is not verdict.node else Subject(history.sends[call], [call])
    else:
        found = _in_prompt(parts, verdict)
    everything = (value for send in history.sends for value in lineage.lasting(send))
    return (
        found
        if found.lists
        else found._replace(lists=[*history.holders, *map(Value, history.loads)] or list(everything))
    )


def starts_afresh(parts: Parts, verdict: Verdict) -> bool:
    """Whether a new prompt or new tools reach only calls whose history is created after the change."""
    lists, sends = _in_prompt(parts, verdict)
    return bool(sends) and not lists and not _send_around(parts, verdict)


def _send_around(parts: Parts, verdict: Verdict) -> ast.AST | None:
    return next((node for node in (verdict.node, *tree.around(verdict.node)) if node in parts.history.sends), None)


def _in_history(parts: Parts, verdict: Verdict) -> Subject:
    history, lineage = parts.history, parts.lineage
    lists = lineage.lists_at(verdict.node)
    states = (
        state for value in lists if isinstance(value.node, ast.AST) for state in history.lists.get(value.node, ())
    )
    route = (state.value.node for state in history.route(next(states, None)))
    sends = _sends_among(parts, (tree.call_with(node) for node in route if isinstance(node, ast.AST)))
    if verdict.kind is Kind.EPHEMERAL:  # The reply must be kept until a request lacks the message.
        first = lineage.first_sends(verdict.node)
        return Subject([value for send in first for value in lineage.lasting(send)] or lists, sends or first[:1])
    return Subject(lists, sends)


def _in_prompt(parts: Parts, verdict: Verdict) -> Subject:
    places = [verdict.node, *(node for node, _ in verdict.related)]
    prompt = parts.tools if verdict.kind is Kind.TOOLS else parts.system
    written = [prompt.writes[node] for node in places if node in prompt.writes]
    reads = written or [read for read in prompt.reads if read.is_fresh and read.value.node in places]
    lists = [value for read in reads for value in _outlasting(parts, prompt, read, verdict.node if written else None)]
    anchors = (prompt.reads[step].anchor for read in reads[:1] for step in prompt.route(read))
    return Subject(lists, _sends_among(parts, anchors))


def _outlasting(parts: Parts, prompt: Prompt, read: Read, write: ast.AST | None) -> Iterable[Value]:
    """Returns the lists that survive from one run of a builder, or of a write, to the next."""
    for step in prompt.route(read):
        send, node = prompt.reads[step].anchor, step.value.node
        if send in parts.history.sends and isinstance(node, ast.AST) and tree.scope_of(node) is tree.scope_of(send):
            is_each_round = write is None or prompt.turns.runs_within(write, tree.loops_around(send))
            return parts.lineage.lasting(send, node if is_each_round else tree.scope_of(send))
    return ()


def _sends_among(parts: Parts, nodes: Iterable[ast.AST | None]) -> list[ast.AST]:
    return [node for node in dict.fromkeys(nodes) if node and node in parts.history.sends]
