"""Finds clocks, stored data and user input that are read into a prompt again for each request."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import brief, module_of, parent, scope_of
from prefixlint.analyzer.frontend.facts.variables import reaching, values_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.libraries.catalog.volatility import ALWAYS_NEW
from prefixlint.analyzer.locator.judges.losses import MARKERS
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict
from prefixlint.analyzer.locator.prompts import Prompt, Read
from prefixlint.analyzer.locator.sources import reads_clock, source_kind
from prefixlint.analyzer.model import UNPROVEN

FILE_WRITE = frozenset({"write", "write_text", "writelines", "dump"})
FILE_NAME = re.compile(r"[\w./-]+\.\w{2,5}")
NOT_SAVED = "that is, unless the prompt is saved with the history"
TAKES_A_KEY = frozenset({"open", "len", "Path", "ZoneInfo", "timezone"})


def in_system(system: Prompt) -> Iterator[Verdict]:
    for read, call, kind in _sources(system):
        entry, builder = entry_of(system, read)
        if kind in ALWAYS_NEW:
            calls = (call, *_calls_entered(system, read))
            route = [step.value.node for step in system.route(read)]
            node = next((outer for outer in calls if not _is_only_returned(system, outer, route)), call)
            related = ((call, "it is read here"),) * (node is not call)
            what = f"`{brief(node)}` is read anew into the system prompt"
            yield Verdict(Kind.VOLATILE, node, what, related, cause=("clock", builder), is_clock=kind == "clock")
        elif kind in ("database", "network") or _is_written_too(system, read, call, kind):
            what = f"`{brief(entry)}` reads stored data anew into the system prompt"
            doubt = "" if not system.reads[read].fields and _reads_workspace(system, call, kind) else UNPROVEN
            yield Verdict(Kind.VOLATILE, entry, what, ((call, "it is read here"),), ("data", builder), doubt=doubt)
    for call, builder in _calls_with_history(system):
        what = f"`{brief(call)}` puts something that depends on the history into the system prompt"
        yield Verdict(Kind.VOLATILE, call, what, cause=("data", builder))
    for call in _clocks_at_start(system):
        what = f"`{brief(call)}` is read anew into the system prompt when a stored history is taken up again"
        yield Verdict(Kind.VOLATILE, call, what, cause="clock at start", doubt=NOT_SAVED, is_traceable=False)
    for use in _uses_of_input(system):
        what = f"`{brief(use)}` puts something that depends on the user's message into the system prompt"
        yield Verdict(Kind.VOLATILE, use, what, cause=("data", scope_of(use)))


def in_tools(tools: Prompt) -> Iterator[Verdict]:
    for use in _uses_of_input(tools):
        yield Verdict(Kind.TOOLS, use, f"`{brief(use)}` picks the tools by the user's message")


def _sources(prompt: Prompt) -> Iterator[tuple[Read, ast.Call, str]]:
    for read in (read for read in prompt.reads if read.is_fresh and prompt.reads[read].fields <= 1):
        call = read.value.node
        if isinstance(call, ast.Call) and not prompt.flow.calls.callees(call):
            kind = source_kind(prompt.flow.symbols, call)
            yield from [(read, call, kind)] if kind and not _is_only_a_key(prompt, read) else ()


def _uses_of_input(prompt: Prompt) -> Iterator[ast.AST]:
    for read in (
        read for read in prompt.reads if read.is_fresh and not read.entered_by and not prompt.reads[read].fields
    ):
        given = read.value.node
        if isinstance(given, ast.arg) and given in prompt.turns.inputs and prompt.turns.is_asked_again(given):
            nodes = [step.value.node for step in prompt.route(read) if not step.entered_by]
            yield from [node for node in nodes if isinstance(node, ast.Call | ast.JoinedStr)][:1]
    yield from _calls_with_input(prompt)


def _calls_with_input(prompt: Prompt) -> Iterator[ast.Call]:
    """Yields the builder calls that take the user's input. A builder counts even if only its conditions read it."""
    turns = prompt.turns
    for read in (
        read for read in prompt.reads if read.is_fresh and not read.entered_by and not prompt.reads[read].fields
    ):
        call = read.value.node
        if isinstance(call, ast.Call) and not read.value.path and call not in prompt.history.given:
            names = (argument for argument in tree.arguments_of(call) if isinstance(argument, ast.Name))
            inputs = [target for name in names for target in reaching(name) if target in turns.inputs]
            if any(map(turns.is_asked_again, inputs)) and not turns.is_sending(call):
                yield call


def _calls_with_history(prompt: Prompt) -> Iterator[tuple[ast.Call, ast.AST]]:
    """Yields each call of a builder that measures or quotes the history, with that builder.

    A builder that looks for system messages only extracts them, and does not count.
    """
    history, found = prompt.history, set[object]()
    for read in (read for read in prompt.reads if read.is_fresh and not prompt.reads[read].fields):
        call = read.value.node
        callers = _calls_entered(prompt, read) if isinstance(call, ast.Call) else []
        if not isinstance(call, ast.Call) or read.value.path or len(callers) > 1 or not found.isdisjoint(callers):
            continue
        is_given = call not in history.given and any(given in history.sequences for given in tree.arguments_of(call))
        builders = [callee for callee, _ in history.calls.callees(call) if is_given and _writes_text(callee)]
        words = {word.lower() for scope in history.calls.reached(builders, 1) for word in words_in(scope)}
        if builders and words.isdisjoint(("system", "systemmessage", *MARKERS)) and not prompt.turns.is_sending(call):
            found.add(call)
            yield call, builders[0]


def _writes_text(function: ast.AST) -> bool:
    results = (value for result in tree.results_of(function) for value in values_of(result))
    return any(isinstance(result, ast.JoinedStr) or tree.last_name(result) in ("join", "format") for result in results)


def _reads_workspace(prompt: Prompt, call: ast.Call, kind: str) -> bool:
    """Whether the call reads the workspace, which an agent's tools change. A row or a file may be a fixed setting."""
    return kind == "listing" or prompt.flow.symbols.external_name(call.func).startswith("subprocess.")


def _clocks_at_start(prompt: Prompt) -> Iterator[ast.Call]:
    """Yields the clocks that are read once per object or process, which a stored history outlives."""
    reads = [read for read in prompt.reads if prompt.history.loads and prompt.reads[read].fields <= 2]
    calls = {read: call for read in reads if isinstance(call := read.value.node, ast.Call)}
    clocks = {read: call for read, call in calls.items() if reads_clock(prompt.flow.symbols, call)}
    if not any(read.is_fresh for read in clocks):
        yield from (call for read, call in clocks.items() if _is_formatted(prompt, read))


def _is_formatted(prompt: Prompt, clock: Read) -> bool:
    """Whether the function that reads the clock puts it into an f-string."""
    own = takewhile(lambda step: step.entered_by is clock.entered_by, prompt.route(clock))
    return any(isinstance(step.value.node, ast.JoinedStr) for step in own)


def _is_only_a_key(prompt: Prompt, read: Read) -> bool:
    """Whether the value is only a key and does not end up in the text, like a date that names the file to read."""
    steps = pairwise(step.value.node for step in prompt.route(read))
    calls = ((inner, outer) for inner, outer in steps if isinstance(outer, ast.Call))
    return any(tree.last_name(call) in TAKES_A_KEY and inner in call.args for inner, call in calls)


def _is_only_returned(prompt: Prompt, call: ast.AST, route: Sequence[object]) -> bool:
    """Whether a helper like `utc_now` only returns the value, perhaps formatted. Its caller is the line to change."""
    steps = [node for node in route if isinstance(node, ast.AST) and scope_of(node) is scope_of(call)]
    takers = filter(None, map(tree.call_with, steps))
    is_put_in = any(_is_joined(node) or isinstance(parent(node), ast.Dict) for node in steps)
    is_put_in |= any(taker.keywords or prompt.flow.calls.callees(taker) for taker in takers)
    return not is_put_in and any(isinstance(parent(node), ast.Return) for node in steps)


def _is_written_too(prompt: Prompt, read: Read, call: ast.Call, kind: str) -> bool:
    """Whether the program may also write what it reads. Files it only reads, like templates, are assumed constant."""
    if kind == "listing":
        return bool(prompt.flow.program.project.files.matching(rb"\.write(?:_text|_bytes)?\("))
    given = operands_of(call, *_calls_entered(prompt, read))
    names = {text for operand in given if (text := tree.text_of(operand)) and FILE_NAME.fullmatch(text)}
    paths = {path for name in names for path in prompt.flow.program.project.files.matching(re.escape(name).encode())}
    modules = filter(None, [module_of(call), *map(prompt.flow.symbols.module, sorted(paths))])
    return any(
        tree.call_of(method) for module in modules for name in FILE_WRITE for method in module.attributes.get(name, ())
    )


def _calls_entered(prompt: Prompt, read: Read) -> list[ast.AST]:
    """Returns the calls whose result contains the value, innermost first."""
    found: list[ast.AST] = []
    places = (step for step in prompt.route(read) if not isinstance(step.value.node, ast.AST))
    for start in filter(None, (read, *(prompt.reads[place].user for place in places))):
        entry = start.entered_by
        while entry and isinstance(entry.value.node, ast.AST):
            found.append(entry.value.node)
            entry = entry.entered_by
    return found


def entry_of(prompt: Prompt, read: Read) -> tuple[ast.AST, ast.AST]:
    """Returns the node whose value is joined into the prompt, and the outermost function that it comes through."""
    nodes = [step.value.node for step in prompt.route(read) if isinstance(step.value.node, ast.AST)]
    calls = [node for node in (nodes[0], *_calls_entered(prompt, read)) if not _only_carries(prompt, node)] or nodes[:1]
    for call in reversed(calls):
        after = nodes[nodes.index(call) :] if call in nodes else []
        if any(_is_joined(node) for node in after if scope_of(node) is scope_of(call)):
            return call, scope_of(calls[-1])
    return calls[-1], scope_of(calls[-1])


def _only_carries(prompt: Prompt, call: ast.AST) -> bool:
    """Whether the call only carries the prompt along with the history, like an adapter that builds the request."""
    return call in prompt.history.given and any(
        state.value.node is call and state.value.path for state in prompt.history.states
    )


def _is_joined(node: ast.AST) -> bool:
    outer = parent(node)
    call = tree.call_with(node)
    is_added = call is not None and isinstance(parent(call), ast.Expr)
    is_rendered = tree.last_name(call) in ("format", "join", "render")
    return is_added or is_rendered or isinstance(outer, ast.FormattedValue | ast.BinOp | ast.AugAssign)
