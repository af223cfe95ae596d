"""Finds what a model refuses in a request whatever the history, by following each parameter back to its source."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from prefixlint.analyzer.contract import refusals
from prefixlint.analyzer.contract.models import CLAUDE, MODEL_ID, Model, is_other_vendor, model
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.variables import Path, mentions, variable_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.libraries.catalog import request_calls
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.judges import converters
from prefixlint.analyzer.locator.judges.picking import ModelConditions
from prefixlint.analyzer.locator.judges.prefills import LastMessageFlow
from prefixlint.analyzer.locator.parameters import ParameterFlow, Routes, Sender, find_senders, given_at, route_to
from prefixlint.analyzer.locator.request_files import RequestMethods
from prefixlint.analyzer.locator.requests import find_bodies, find_requests
from prefixlint.analyzer.locator.vendors import Vendors

PASSED_THROUGH: tuple[Path, ...] = (
    (),
    ("extra_body",),
    ("model_kwargs",),
    ("additionalModelRequestFields",),
    ("params",),
)
THINKING_PATHS = (
    *((*outer, "thinking", "type") for outer in (*PASSED_THROUGH, ("additional_request_fields",))),
    ("model_settings", "anthropic_thinking", "type"),
)
CHOICE_PATHS = tuple((*outer, "tool_choice", *inner) for outer in PASSED_THROUGH for inner in ((), ("type",)))
CONVERSE_CHOICE_PATHS = (("toolConfig", "toolChoice", "any"), ("toolConfig", "toolChoice", "tool"))
THINKING_KINDS = {"enabled": refusals.BUDGET, "disabled": refusals.DISABLED}
FORCING = ("any", "tool", "required", "function")
MANY_VENDORS = re.compile(r"completions\.\w+$|init_chat_model$|Agent$|Bedrock\w*$|converse\w*$")
"""Calls that count only if a Claude model is named. A LiteLLM call counts unless another vendor's model is named."""
MENDS_THINKING = re.compile(r"a?completion(_with_retries)?$")
"""LiteLLM turns a budget into adaptive thinking, and leaves `disabled` out, for a model that refuses them."""


@dataclass(frozen=True)
class Refusal:
    kind: str
    node: ast.AST
    sender: Sender
    model: Model
    route: list[Value]
    """The data flow from the node to the request."""
    models: Routes
    """Where the request's model comes from."""


def find_refusals(program: Program, files: Mapping[str, RequestMethods], target_model: str | None) -> Iterator[Refusal]:
    if not target_model and not _names_strict_model(program):
        return
    judges = _judges(program, files, target_model)
    for judge in judges:
        yield from judge.refusals()
    thinkers: dict[object, SenderJudge] = {judge.sender.node: judge for judge in judges if judge.thinks}
    for failure, route in converters.raising(program, judges[0].flow) if thinkers else ():
        if asker := thinkers.get(route[0].node):
            yield asker.refusal(refusals.UNKNOWN_BLOCK, failure, route[::-1])


def _judges(program: Program, files: Mapping[str, RequestMethods], target_model: str | None) -> list["SenderJudge"]:
    """Returns a judge for each request that goes to a known Claude model."""
    requests = find_requests(program, files)
    calls: list[ast.AST] = [request.node for request in requests]
    requests += [body for body in find_bodies(program) if body.node not in calls]
    flow = ParameterFlow(program, Vendors(program.project, calls))
    senders = (sender for sender in find_senders(program, flow, requests) if not flow.vendors.is_foreign(sender.node))
    return [judge for sender in senders if (judge := SenderJudge(flow, sender, target_model)).models]


def _names_strict_model(program: Program) -> bool:
    """Whether the program names a model that refuses anything. Most do not, and this text search is quick."""
    texts = (program.project.files[path] for path in program.project.files.matching(rb"claude-\w"))
    names = {name.decode() for text in texts for name in re.findall(rb"claude-[\w.-]+", text)}
    return any(refusals.refuses(model(name), refusals.PREFILL) for name in names if MODEL_ID.search(name))


class SenderJudge:
    def __init__(self, flow: ParameterFlow, sender: Sender, target_model: str | None) -> None:
        self.flow, self.sender = flow, sender
        self.model_routes = flow.routes(sender.models)
        texts = dict.fromkeys(text for value in self.model_routes if (text := _text(value)))
        named = [text for text in texts if MODEL_ID.search(text.lower())]
        # A provider's base class may hold every vendor's models, and only some of them reach the SDK.
        is_telling = len(texts) == 1 or not request_calls.is_sdk_turn(tree.dotted(sender.node))
        is_other = (is_telling and any(map(is_other_vendor, texts))) or MANY_VENDORS.search(tree.dotted(sender.node))
        is_claude = any(map(CLAUDE.search, texts)) or not is_other
        self.models = [model(name) for name in ([target_model] if target_model else named) if is_claude]
        """The models to judge for. Code that names several must work on them, so only what all refuse counts."""

    @cached_property
    def picking(self) -> ModelConditions:
        return ModelConditions(self.flow, self.model_routes, self.models[0].id)

    @property
    def thinks(self) -> bool:
        is_off = "disabled" in map(_text, self.flow.routes(self._at(THINKING_PATHS)))
        return all(judged.thinks and (judged.always_thinks or not is_off) for judged in self.models)

    def refusals(self) -> Iterator[Refusal]:
        # Evaluating conditions costs far more than following values, so it is done only if there is a refusal to clear.
        if not any(self._refused(self.flow, LastMessageFlow(self.flow.program, self.flow.vendors))):
            return
        given = self.flow.program, self.flow.vendors, self.picking.may_run
        for kind, route in self._refused(ParameterFlow(*given), LastMessageFlow(*given)):
            node = route[0].node
            if isinstance(node, ast.AST) and not self._is_replaced_by_model(route):
                yield self.refusal(kind, _whole_setting(node), route)

    def refusal(self, kind: str, node: ast.AST, route: list[Value]) -> Refusal:
        return Refusal(kind, node, self.sender, self.models[0], route, self.model_routes)

    def _at(self, paths: tuple[Path, ...]) -> list[Value]:
        return [value for path in paths for value in given_at(self.sender.body, path)]

    def _refused(self, flow: ParameterFlow, last: LastMessageFlow) -> Iterator[tuple[str, list[Value]]]:
        found = [*self._thinking(flow), *self._forced_tools(flow)]
        endings = last.routes(self.sender.messages)
        found += [(refusals.PREFILL, route_to(endings, value)) for value in endings if last.is_prefill(value)]
        yield from (
            (kind, route) for kind, route in found if all(refusals.refuses(judged, kind) for judged in self.models)
        )

    def _thinking(self, flow: ParameterFlow) -> Iterator[tuple[str, list[Value]]]:
        is_mended = MENDS_THINKING.search(tree.dotted(self.sender.node))
        routes = flow.routes(() if is_mended else self._at(THINKING_PATHS))
        # Code that can also ask for adaptive thinking keeps its budget for the models that need one.
        offers_adaptive = "adaptive" in map(_text, routes)
        for value in routes:
            kind = THINKING_KINDS.get(_text(value))
            if kind and not (kind == refusals.BUDGET and offers_adaptive):
                yield kind, route_to(routes, value)

    def _forced_tools(self, flow: ParameterFlow) -> Iterator[tuple[str, list[Value]]]:
        routes, takes_name = flow.routes(self._at(CHOICE_PATHS)), tree.last_name(self.sender.node) == "bind_tools"
        for value in routes:
            if _text(value) in FORCING or (takes_name and _text(value) not in ("", "auto", "none")):
                yield refusals.FORCED_TOOL, route_to(routes, value)
        routes = flow.routes(self._at(CONVERSE_CHOICE_PATHS))
        for value in routes:
            if isinstance(value.node, ast.Dict) and len(value.path) == 1 and tree.entry(value.node, str(value.path[0])):
                yield refusals.FORCED_TOOL, route_to(routes, value)

    def _is_replaced_by_model(self, route: list[Value]) -> bool:
        """Whether later code, for some models, overwrites or removes the entry that holds the value."""
        for holder, path in route:
            if isinstance(holder, ast.Name) and tree.is_loaded(holder):
                uses = mentions(variable_of(holder))
                later = (use for use in uses if use is holder or _is_between(route, use, holder))
                changes = (alias for use in later for alias in (use, *self.flow.lent_as(use)) if _changes(alias, path))
                if any(map(self.picking.may_be_picked, changes)):
                    return True
        return False


def _is_between(route: list[Value], use: ast.AST, reader: ast.AST) -> bool:
    """Whether `use` comes after the value has entered the function, and before `reader`."""
    steps = (step.node for step in route if isinstance(step.node, ast.AST))
    own = [node for node in steps if tree.scope_of(node) is tree.scope_of(reader)]
    is_on_route = tree.statement_of(use) in map(tree.statement_of, own)
    return not is_on_route and tree.start(own[0]) < tree.start(use) < tree.start(reader)


def _changes(use: ast.Name, path: Path) -> bool:
    is_written_into = not tree.is_loaded(tree.parent(use) or use)
    is_change = is_written_into or tree.last_name(tree.method_call(use)) in ("pop", "update", "append")
    return tree.is_stored(use) or (is_change and (not path or path[0] in words_in(tree.statement_of(use))))


def _text(value: Value) -> str:
    return tree.text_of(value.node) or "" if isinstance(value.node, ast.AST) and not value.path else ""


def _whole_setting(node: ast.AST) -> ast.AST:
    """Returns the enclosing dict or call if the node is its `type`, and otherwise the node."""
    outer = tree.call_with(node) or tree.parent(node)
    return outer if outer and tree.entry(outer, "type") is node else node
