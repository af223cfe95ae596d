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
from prefixlint.analyzer.locator.request_files import Sought
from prefixlint.analyzer.locator.requests import Request, find_bodies, find_handovers, find_requests
from prefixlint.analyzer.locator.rows import row_writes, system_rows
from prefixlint.analyzer.locator.side_calls import SideCalls
from prefixlint.analyzer.locator.text import TextFlow, ToolFlow
from prefixlint.analyzer.locator.turns import Turns
from prefixlint.analyzer.locator.vendors import CLAUDE, Vendors

SYSTEM_KEYS = ("system", "system_prompt")
"""An adapter that copies its arguments by reflection loses the trail, which these keywords pick up again."""


@dataclass(frozen=True, eq=False)
class Parts:
    """Of the conversations that go through the requests of one file."""

    history: History
    system: Prompt
    tools: Prompt
    adapter: Adapter
    via: list[Request] | None = None
    """The requests that it is taken to go through, where no flow shows that."""

    is_guessed: bool = False
    """Whether its requests only look like requests, in a project whose real ones are known."""

    @property
    def lineage(self) -> Lineage:
        return self.system.turns.lineage

    @cached_property
    def side_calls(self) -> SideCalls:
        return SideCalls(self.system.turns, self.system.flow)


def locate(program: Program, files: Mapping[str, Sought]) -> list[Parts]:
    requests = find_requests(program, files)
    if any("ainvoke" in one.methods for one in files.values()) or program.project.files.matching(rb"AgentMiddleware"):
        requests += langchain.find_requests(program)
    vendors = Vendors(program.project, [one.node for one in requests])
    flow = MessageFlow(program, vendors)
    lifetimes = Lifetimes(flow, Aliases(flow))
    found = _histories(requests, lifetimes)
    seen: set[object] = {one.node for one in requests} | {state.value.node for one in found for state in one.states}
    found += _histories([one for one in find_bodies(program) if one.node not in seen], lifetimes)
    if not any(one.holders or one.loads for one in found):
        seen |= {call for one in found for call in one.sends}
        found += _histories([one for one in find_handovers(program, vendors) if one.node not in seen], lifetimes)
    for request, results in langchain.find_graph_passes(program, requests):
        found.append(History([request], lifetimes, results))
    text, tools = TextFlow(program, vendors), ToolFlow(program, vendors)
    located = [_parts(one, text, tools) for one in found if one.states]
    located = [replace(parts, is_guessed=_is_guessed(parts.history, found)) for parts in located]
    located += _beyond_dispatch(located, lifetimes, text, tools)
    located += list(_by_type(located, lifetimes, text, tools))
    single = (one for one in found if not one.states and (program.symbols.is_cut_short or is_made_on_the_spot(one)))
    return [*located, *(_parts(one, text, tools) for one in single)]


def is_made_on_the_spot(history: History) -> bool:
    """Whether each of its requests has a list display for its messages, with nothing unpacked into it."""
    bodies = (tree.entry(one.node, "json") or one.node for one in history.requests)
    lists = [tree.entry(one, "messages") for one in bodies]
    return all(isinstance(one, ast.List) and all(isinstance(item, ast.Dict) for item in one.elts) for one in lists)


def _beyond_dispatch(located: list[Parts], lifetimes: Lifetimes, text: TextFlow, tools: ToolFlow) -> list[Parts]:
    """The calls that hand a request's parts to a dispatcher, such as a chain of middleware, which no flow crosses."""
    main = max(located, key=lambda one: len(one.history.states), default=None)
    if main is None:
        return []
    sends = {call for one in located for call in one.history.sends}
    flow = lifetimes.flow
    calls = [one for one in find_handovers(flow.program, flow.vendors) if one.node not in sends and _has_prompt(one)]
    found = (one for one in _histories(calls, lifetimes) if one.sends and one.holders)
    return [replace(_parts(one, text, tools), adapter=main.adapter, via=main.history.requests) for one in found]


def _is_guessed(history: History, others: list[History]) -> bool:
    """A dict with a model and messages may as well be a saved session, or a body for some other service."""
    return not _is_for_claude(history.requests[0]) and any(
        other.sends and _is_for_claude(other.requests[0]) for other in others
    )


def _is_for_claude(request: Request) -> bool:
    module = module_of(request.node)
    is_named = bool(CLAUDE.search(PurePosixPath(module.path).name)) or "anthropic_version" in module.strings
    return is_named or not request.is_guessed


def _has_prompt(request: Request) -> bool:
    is_open = isinstance(request.node, ast.Call) and any(not one.arg for one in request.node.keywords)
    return is_open or any(tree.entry(request.node, key) for key in ("tools", *SYSTEM_KEYS))


def _by_type(located: list[Parts], lifetimes: Lifetimes, text: TextFlow, tools: ToolFlow) -> Iterator[Parts]:
    """What no flow reached is taken to go through the requests with the widest history."""
    main = max(located, key=lambda one: len(one.history.states), default=None)
    if main is None:
        return
    seeds = list(typed.find(lifetimes.flow, {function for one in located for function in one.history.functions}))
    if seeds:
        history = History(main.history.requests[:1], lifetimes, seeds)
        yield replace(_parts(history, text, tools), adapter=main.adapter)


def _histories(requests: list[Request], lifetimes: Lifetimes) -> list[History]:
    ordered = sorted(requests, key=lambda one: module_of(one.node).path)
    return [History(list(group), lifetimes) for _, group in groupby(ordered, lambda one: module_of(one.node))]


def _parts(history: History, text: TextFlow, tool_flow: ToolFlow) -> Parts:
    turns = Turns(history)
    system, tools = Prompt(text, history, turns), Prompt(tool_flow, history, turns)
    for request in (one for one in history.requests if one.node in history.sends):
        system.add_sent(request.node, request.system)
        tools.add_sent(request.node, request.tools)
    for call in history.sends:
        system.add(call, (Value(one) for key in SYSTEM_KEYS if (one := tree.entry(call, key))))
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
