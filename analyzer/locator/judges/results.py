"""Converts located parts and their verdicts from `ast` nodes to the lowered nodes of rules, reports and fixes."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from prefixlint.analyzer.contract.models import model
from prefixlint.analyzer.faults import reported_as_error
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.lowering import lowered
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.tree import module_of
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.locator import outline
from prefixlint.analyzer.locator.entry_points import Conversations
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges import bystanders
from prefixlint.analyzer.locator.judges.model_code import has_one_model, model_in_scope
from prefixlint.analyzer.locator.judges.parts import judge
from prefixlint.analyzer.locator.judges.refusals import Refusal, find_refusals
from prefixlint.analyzer.locator.judges.subjects import subject_of
from prefixlint.analyzer.locator.judges.thinking import replay_of
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict
from prefixlint.analyzer.locator.parts import Parts, is_made_on_the_spot, locate
from prefixlint.analyzer.locator.request_files import RequestMethods
from prefixlint.analyzer.model import TRY_RUN, Judgement, Located, Place, Refused, Site

MOST_TRACED = 18
"""The most functions that a history can pass through and still be traced from an entry point."""
ONE_SHOT = "one-shot", "its messages are made for this one request, so it has no prefix to edit"


class Judged(NamedTuple):
    """All that is found in a program without a trace."""

    located: tuple[Located, ...]
    refused: tuple[Refused, ...]
    functions: Conversations


def judge_program(
    program: Program, files: Mapping[str, RequestMethods], among: set[str], target_model: str | None
) -> Judged:
    project, found, refused = program.project, [], []
    functions = Conversations(set(), set())
    with reported_as_error(project.errors, min(files or among)):
        for parts in locate(program, files):
            path = module_of(parts.history.requests[0].node).path
            with reported_as_error(project.errors, path):
                found += [_located(project, parts, target_model)] if path in among else []
                functions.carriers.update(map(tree.top_level, parts.history.sends))
                functions.turns.update(map(tree.top_level, _turns(parts)))
        refused += [_refused(project, refusal) for refusal in find_refusals(program, files, target_model)]
    return Judged(tuple(found), tuple(filter(None, refused)), functions)


def _turns(parts: Parts) -> list[ast.AST]:
    turns = parts.system.turns
    return [*turns.tool_loops, *(send for send in parts.history.sends if turns.grows(tree.scope_of(send)))]


def _refused(project: Project, refusal: Refusal) -> Refused | None:
    node, request = lowered(project, refusal.node), lowered(project, refusal.sender.node)
    if not node or not request:
        return None
    written = [value.node for value in (*refusal.route, *refusal.models) if isinstance(value.node, ast.AST)]
    paths = frozenset(module_of(found).path for found in written)
    source, key = model_in_scope(refusal) or (None, "")
    code = lowered(project, source) if source else None
    return Refused(refusal.kind, node, request, refusal.model, paths, has_one_model(refusal), code, key)


def _located(project: Project, parts: Parts, target_model: str | None) -> Located:
    history, adapter, verdicts = parts.history, parts.adapter, judge(parts)
    made = parts.via or history.requests
    sent = [request.node for request in made if request.node in history.sends] or [request.node for request in made]
    is_partial = history.flow.symbols.is_cut_short
    is_traceable = len(history.functions - _self_contained(history)) <= MOST_TRACED and (
        not is_partial or _is_local(history)
    )
    why = "no trace came to it" if is_traceable else "it passes through too many functions to be traced whole"
    why += ", and its farthest sources were left out" * (history.is_cut_short or is_partial)
    is_open = history.sends or (is_partial and not is_made_on_the_spot(history))
    status = ("unfollowed", f"{why}, so its parts were judged one by one; {TRY_RUN}") if is_open else ONE_SHOT
    requests = [node for call in sent if (node := lowered(project, call))]
    return Located(
        sites=tuple(Site(request, *status) for request in requests),
        is_traceable=is_traceable,
        is_routed=all(request.is_routed for request in made),
        is_kept=bool(history.holders or history.loads),
        is_loaded=bool(history.loads),
        texts=tuple(dict.fromkeys(_texts(parts))),
        judgements=tuple(_judgements(project, parts, verdicts)) if requests else (),
        passes=_spans(history.functions),
        converters=_lines(bystanders.converters(history)),
        appends=_lines(bystanders.appends(history)),
        thinking=lowered(project, adapter.thinking) if verdicts and adapter.thinking else None,
        caching=adapter.caching,
        models=tuple(map(model, [target_model] if target_model else adapter.models)),
        senders=frozenset(module_of(send).path for send in history.sends),
        outline=tuple((part, _place(node, text)) for part, node, text in outline.of(parts)),
    )


def _self_contained(history: History) -> set[ast.AST]:
    """Returns the functions that each hold a whole conversation. Many in one file do not make one long history."""
    return (
        set()
        if history.holders
        else {tree.scope_of(request.node) for request in history.requests} - _receiving_functions(history)
    )


def _receiving_functions(history: History) -> set[ast.AST]:
    """Returns the functions that receive the message list as a parameter."""
    return {tree.scope_of(given) for given in history.given if isinstance(given, ast.arg) and given in history.lists}


def _is_local(history: History) -> bool:
    """Whether the history begins and ends in the file that makes its requests."""
    home = module_of(history.requests[0].node)
    are_called = (
        history.calls.callers(taker) for taker in _receiving_functions(history) if isinstance(taker, tree.Def)
    )
    return all(module_of(function) is home for function in history.functions) and all(are_called)


def _texts(parts: Parts) -> Iterator[Place]:
    for node in (read.value.node for prompt in (parts.system, parts.tools) for read in prompt.reads):
        if isinstance(node, ast.Constant | ast.JoinedStr | ast.Dict):
            yield from (
                _place(constant, text)
                for constant in tree.within(node, ast.Constant)
                if (text := tree.text_of(constant))
            )


def _lines(statements: Iterable[ast.AST]) -> frozenset[tuple[str, int]]:
    return frozenset((module_of(statement).path, tree.start(statement)[0]) for statement in statements)


def _place(node: ast.AST, text: str) -> Place:
    return Place(module_of(node).path, tree.start(node)[0], text)


def _judgements(project: Project, parts: Parts, verdicts: list[Verdict]) -> Iterable[Judgement]:
    is_dropped = any(verdict.kind is Kind.DROPPED and not verdict.doubt for verdict in verdicts)
    for verdict in verdicts:
        related = tuple((node, text) for place, text in verdict.related if (node := lowered(project, place)))
        subject = subject_of(parts, verdict)
        replay = replay_of(parts, subject.lists)
        if node := lowered(project, verdict.node):
            yield Judgement(
                verdict.kind.value,
                node,
                verdict.what,
                related,
                _behind(parts, verdict),
                verdict.is_clock,
                verdict.doubt,
                verdict.is_traceable,
                thinking=lowered(project, replay.thinking) if replay.thinking else None,
                is_text_only=not replay.thinking and (replay.is_text_only or is_dropped),
                calls=tuple(filter(None, (lowered(project, send) for send in subject.sends))),
                assumes=(*verdict.assumes, *replay.assumes),
            )


def _behind(parts: Parts, verdict: Verdict) -> frozenset[tuple[str, int, int]]:
    prompt = {Kind.VOLATILE: parts.system, Kind.REASSIGNED: parts.system, Kind.TOOLS: parts.tools}.get(verdict.kind)
    return _spans(prompt.behind(verdict.node) if prompt else ())


def _spans(scopes: Iterable[ast.AST]) -> frozenset[tuple[str, int, int]]:
    functions = (scope for scope in scopes if isinstance(scope, tree.Def))
    return frozenset(
        (module_of(function).path, function.lineno, function.end_lineno or function.lineno) for function in functions
    )
