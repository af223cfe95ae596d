"""Locates the parts of every conversation in a project."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import PurePosixPath

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.tree import module_of
from prefixlint.analyzer.locator import langchain, typed
from prefixlint.analyzer.locator.adapters import Adapter, adapter_of
from prefixlint.analyzer.locator.aliases import Aliases
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.lifetimes import Lifetimes
from prefixlint.analyzer.locator.lineage import Lineage
from prefixlint.analyzer.locator.messages import MessageFlow
from prefixlint.analyzer.locator.prompts import Prompt
from prefixlint.analyzer.locator.request_files import RequestMethods
from prefixlint.analyzer.locator.requests import Request, find_bodies, find_handovers, find_requests
from prefixlint.analyzer.locator.rows import row_writes, system_rows
from prefixlint.analyzer.locator.side_calls import SideCalls
from prefixlint.analyzer.locator.text import TextFlow, ToolFlow
from prefixlint.analyzer.locator.turns import Turns
from prefixlint.analyzer.locator.vendors import CLAUDE, Vendors

SYSTEM_KEYS = ("system", "system_prompt")
"""Keywords by which the system prompt is found again, where an adapter copies its arguments by reflection."""


@dataclass(frozen=True, eq=False)
class Parts:
    """The parts of the conversations that go through the requests of one file."""

    history: History
    system: Prompt
    tools: Prompt
    adapter: Adapter
    via: list[Request] | None = None
    """The requests that the history is assumed to go through, where no data flow shows that."""

    is_guessed: bool = False
    """Whether the requests only look like requests, in a project whose real ones are known."""

    @property
    def lineage(self) -> Lineage:
        return self.system.turns.lineage

    @cached_property
    def side_calls(self) -> SideCalls:
        return SideCalls(self.system.turns, self.system.flow)


def locate(program: Program, files: Mapping[str, RequestMethods]) -> list[Parts]:
    requests = find_requests(program, files)
    if any("ainvoke" in sought.methods for sought in files.values()) or program.project.files.matching(
        rb"AgentMiddleware"
    ):
        requests += langchain.find_requests(program)
    vendors = Vendors(program.project, [request.node for request in requests])
    flow = MessageFlow(program, vendors)
    lifetimes = Lifetimes(flow, Aliases(flow))
    found = _histories(requests, lifetimes)
    seen: set[object] = {request.node for request in requests} | {
        state.value.node for history in found for state in history.states
    }
    found += _histories([request for request in find_bodies(program) if request.node not in seen], lifetimes)
    if not any(history.holders or history.loads for history in found):
        seen |= {call for history in found for call in history.sends}
        found += _histories(
            [request for request in find_handovers(program, vendors) if request.node not in seen], lifetimes
        )
    for request, results in langchain.find_graph_passes(program, requests):
        found.append(History([request], lifetimes, results))
    text, tools = TextFlow(program, vendors), ToolFlow(program, vendors)
    located = [_parts(history, text, tools) for history in found if history.states]
    located = [replace(parts, is_guessed=_is_guessed(parts.history, found)) for parts in located]
    located += _beyond_dispatch(located, lifetimes, text, tools)
    located += list(_by_type(located, lifetimes, text, tools))
    single = (
        history
        for history in found
        if not history.states and (program.symbols.is_cut_short or is_made_on_the_spot(history))
    )
    return [*located, *(_parts(history, text, tools) for history in single)]


def is_made_on_the_spot(history: History) -> bool:
    """Whether each request's messages are a list display of dict displays, with nothing unpacked into the list."""
    bodies = (tree.entry(request.node, "json") or request.node for request in history.requests)
    lists = [tree.entry(body, "messages") for body in bodies]
    return all(
        isinstance(messages, ast.List) and all(isinstance(item, ast.Dict) for item in messages.elts)
        for messages in lists
    )


def _beyond_dispatch(located: list[Parts], lifetimes: Lifetimes, text: TextFlow, tools: ToolFlow) -> list[Parts]:
    """The parts of calls to a dispatcher, such as a chain of middleware, that data flow cannot be followed through."""
    main = max(located, key=lambda parts: len(parts.history.states), default=None)
    if main is None:
        return []
    sends = {call for parts in located for call in parts.history.sends}
    flow = lifetimes.flow
    calls = [
        request
        for request in find_handovers(flow.program, flow.vendors)
        if request.node not in sends and _has_prompt(request)
    ]
    found = (history for history in _histories(calls, lifetimes) if history.sends and history.holders)
    return [replace(_parts(history, text, tools), adapter=main.adapter, via=main.history.requests) for history in found]


def _is_guessed(history: History, others: list[History]) -> bool:
    """Whether the requests may be lookalikes, such as a saved session, while another history surely goes to Claude."""
    return not _is_for_claude(history.requests[0]) and any(
        other.sends and _is_for_claude(other.requests[0]) for other in others
    )


def _is_for_claude(request: Request) -> bool:
    module = module_of(request.node)
    is_named = bool(CLAUDE.search(PurePosixPath(module.path).name)) or "anthropic_version" in module.strings
    return is_named or not request.is_guessed


def _has_prompt(request: Request) -> bool:
    is_open = isinstance(request.node, ast.Call) and any(not keyword.arg for keyword in request.node.keywords)
    return is_open or any(tree.entry(request.node, key) for key in ("tools", *SYSTEM_KEYS))


def _by_type(located: list[Parts], lifetimes: Lifetimes, text: TextFlow, tools: ToolFlow) -> Iterator[Parts]:
    """The histories that no data flow reached, which are assumed to go through the requests of the largest history."""
    main = max(located, key=lambda parts: len(parts.history.states), default=None)
    if main is None:
        return
    seeds = list(typed.find(lifetimes.flow, {function for parts in located for function in parts.history.functions}))
    if seeds:
        history = History(main.history.requests[:1], lifetimes, seeds)
        yield replace(_parts(history, text, tools), adapter=main.adapter)


def _histories(requests: list[Request], lifetimes: Lifetimes) -> list[History]:
    ordered = sorted(requests, key=lambda request: module_of(request.node).path)
    return [History(list(group), lifetimes) for _, group in groupby(ordered, lambda request: module_of(request.node))]


def _parts(history: History, text: TextFlow, tool_flow: ToolFlow) -> Parts:
    turns = Turns(history)
    system, tools = Prompt(text, history, turns), Prompt(tool_flow, history, turns)
    for request in (request for request in history.requests if request.node in history.sends):
        system.add_sent(request.node, request.system)
        tools.add_sent(request.node, request.tools)
    for call in history.sends:
        system.add(call, (Value(argument) for key in SYSTEM_KEYS if (argument := tree.entry(call, key))))
        if offered := tree.entry(call, "tools"):
            tools.add_sent(call, [Value(offered)])
    for node, anchor in system_rows(history, turns):
        system.add(anchor, [Value(node)])
    for write, value in dict(row_writes(history)).items():
        system.rows.append(write)
        system.add(None, [Value(value)] if turns.timing(write) else [])
    system.walk()
    tools.walk()
    return Parts(history, system, tools, adapter_of(history))
