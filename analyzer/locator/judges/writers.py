"""Finds writes, during a history's lifetime, to a field or a global that `system` or `tools` is read from."""

import ast
import os
from collections.abc import Iterator
from itertools import takewhile

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import Def, brief, parent, scope_of
from prefixlint.analyzer.frontend.facts.types import Field, classes, is_self
from prefixlint.analyzer.frontend.facts.variables import Variable, reaching, uses_of, value_given, values_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.verdict import PARTS, Kind, Verdict
from prefixlint.analyzer.locator.judges.volatile import entry_of
from prefixlint.analyzer.locator.messages import role_of
from prefixlint.analyzer.locator.prompts import Prompt, Read
from prefixlint.analyzer.locator.turns import Timing
from prefixlint.analyzer.model import UNPROVEN


def judge(prompt: Prompt, kind: Kind) -> Iterator[Verdict]:
    turns = prompt.turns
    # Only the first write that a builder reads is reported. Writes in the tool loop, the most certain, come first.
    for write in sorted(prompt.writes, key=lambda write: not turns.runs_within(write, turns.tool_loops)):
        read = prompt.writes[write]
        place = read.value.node
        sites = sorted(
            turns.later_sites(write), key=lambda site: (-turns.timing(site), _distance(site, write), tree.order(site))
        )
        if not isinstance(place, Field | Variable) or _is_rebuilt_alike(prompt, read, write):
            continue
        if turns.timing(sites[0]) is Timing.EVENT and _is_filled_once(prompt, read, write):
            continue
        is_any_key = bool(read.value.path) and tree.last_name(tree.call_with(write)) == "update"
        is_dropped = tree.is_empty(value_given(write)) and _is_cache(prompt, read)
        if is_any_key or is_dropped or _changes_nothing(write) or (kind is Kind.REASSIGNED and not _may_be_text(write)):
            continue
        if kind is Kind.REASSIGNED and read.is_fresh and _is_ingredient(prompt, read):
            entry, builder = entry_of(prompt, read)
            what = f"`{brief(entry)}` reads `{place.name}`, which changes between requests, into the system prompt"
            doubt = "" if _is_set_by_turns(prompt, entry, write) else UNPROVEN
            yield Verdict(Kind.VOLATILE, entry, what, ((write, "it is changed here"),), ("data", builder), doubt=doubt)
        else:
            yield _at_write(prompt, kind, read, write, sites)


def _distance(site: ast.AST, write: ast.AST) -> int:
    """Counts the folders up from the write to the site. A fix belongs in a package, not in an example that uses it."""
    folders = (os.path.dirname(tree.module_of(node).path) for node in (site, write))
    return os.path.relpath(*folders).count("..")


def _is_set_by_turns(prompt: Prompt, entry: ast.AST, write: ast.AST) -> bool:
    """Whether the tool loop runs the write, as through a tool, and the write is not the builder filling a cache."""
    calls = prompt.flow.calls
    builders = (callee for callee, _ in calls.callees(entry)) if isinstance(entry, ast.Call) else ()
    return prompt.turns.runs_within(write, prompt.turns.tool_loops) and scope_of(write) not in calls.reached(
        builders, 2
    )


def _at_write(prompt: Prompt, kind: Kind, read: Read, write: ast.AST, sites: list[ast.AST]) -> Verdict:
    """Builds the verdict for a write. A setter stores whatever it is passed, so its caller is the line to change."""
    is_given = any(isinstance(operand, ast.arg) and not is_self(operand) for operand in operands_of(write))
    node = sites[0] if is_given else write
    others = (site for site in dict.fromkeys((*sites[:4], write)) if site is not node)
    related = tuple((other, "it is stored here" if other is write else "and here") for other in others)
    what = f"`{brief(tree.statement_of(node))}` changes {PARTS[kind]} while the history lives on"
    assumes = (assumptions.BETWEEN_TURNS,) * (prompt.turns.timing(sites[0]) is Timing.EVENT)
    is_shown = _is_the_prompt(prompt, read, write) if kind is Kind.REASSIGNED else _changes_tools(prompt, write, sites)
    return Verdict(
        kind, node, what, related, _reader(prompt, read), doubt="" if is_shown else UNPROVEN, assumes=assumes
    )


def _is_the_prompt(prompt: Prompt, read: Read, write: ast.AST) -> bool:
    """Whether the written value is text that is sent unchanged, not an object or a setting that a builder might use."""
    route = [step.value.node for step in prompt.route(read)]
    calls = (node for node in route if isinstance(node, ast.Call) and not prompt.flow.calls.callees(node))
    is_direct = all(tree.last_name(call) in ("join", "strip", "get", "getattr") for call in calls)
    value = value_given(write)
    is_object = value is None or bool(classes(prompt.flow.typing.of(value))) or tree.is_empty(value)
    is_object |= isinstance(value, ast.ListComp)
    return is_direct and not is_object


def _changes_tools(prompt: Prompt, write: ast.AST, sites: list[ast.AST]) -> bool:
    """Whether the write is known to change the tools. Adding tools before every turn usually rebuilds the same list."""
    turns, value = prompt.turns, value_given(write)
    if isinstance(write, ast.Attribute):  # An object that is passed in may have the same tools as the previous one.
        return not (isinstance(value, ast.Name) and classes(prompt.flow.typing.of(value)) and not _is_a_list(value))
    return any(turns.is_occasional(site) or turns.runs_within(site, turns.tool_loops) for site in sites)


def _is_a_list(name: ast.Name) -> bool:
    annotations = (getattr(target, "annotation", None) for target in reaching(name))
    return not all(isinstance(annotation, ast.Name | ast.Attribute) for annotation in annotations)


def replaced_rows(system: Prompt) -> Iterator[Verdict]:
    """Finds writes to the first message of a history, where that message is the system prompt."""
    for write in system.rows:
        sites = sorted(system.turns.later_sites(write), key=tree.order)
        if not all(map(system.turns.is_on_the_way, sites)):
            what = f"`{brief(tree.statement_of(sites[0]))}` replaces the system prompt of a history that lives on"
            yield Verdict(Kind.REASSIGNED, sites[0], what, tuple((site, "and here") for site in sites[1:4]))


def added_rows(system: Prompt) -> Iterator[Verdict]:
    """Finds system messages appended to a history, where the adapter joins them all into the system prompt."""
    history = system.history
    kept = system.turns.lineage.messages_in(history.holders) if _joins_rows(history) else []
    for row in (row for row in kept if not history.is_in_message_loop(row)):
        appends = [call for call in map(tree.call_with, uses_of(row)) if call and tree.last_name(call) == "append"]
        is_added = any(
            history.is_held(alias)
            for call in appends
            for alias in history.aliases_at.get(tree.receiver_of(call) or call, ())
        )
        for call in (
            (appends if role_of(row) == "system" else _calls_with_system_role(history, row)) if is_added else ()
        ):
            if system.turns.timing(call) and not tree.is_lazy(row):
                what = f"`{brief(call)}` adds a system message, which the adapter joins to the system prompt"
                yield Verdict(Kind.REASSIGNED, call, what, cause=tree.class_of(call))


def _calls_with_system_role(history: History, row: ast.AST) -> list[ast.Call]:
    """Returns calls such as `add("system", text)`, to a helper that builds a message of any role."""
    role = tree.entry(row, "role")
    passed = (
        pair
        for given in (reaching(role) if isinstance(role, ast.Name) else ())
        for pair in history.flow.arguments(Value(given))
    )
    return [call for call, value in passed if isinstance(value.node, ast.AST) and tree.text_of(value.node) == "system"]


def _joins_rows(history: History) -> bool:
    """Whether a loop on the way to the request collects the text of every system message."""
    files = {tree.module_of(request.node) for request in history.requests}
    texts = (node for node in history.items if tree.key_of(node) == "content" and tree.module_of(node) in files)
    tests = (test for text in texts if _is_gathered(text) for test in tree.tests_around(text))
    return any("system" in map(str.lower, words_in(test)) for test in tests)


def _is_gathered(text: ast.AST) -> bool:
    statement = tree.statement_of(text)
    is_appended = isinstance(statement, ast.Expr) and tree.last_name(statement.value) in ("append", "extend")
    is_message = any(role_of(outer) is not None for outer in tree.around(text))
    is_listed = isinstance(parent(text), tree.Comprehension) and tree.last_name(parent(parent(text) or text)) != "next"
    return not is_message and (is_appended or is_listed or isinstance(statement, ast.AugAssign))


def _is_ingredient(prompt: Prompt, read: Read) -> bool:
    """Whether the value is interpolated into the prompt's text, rather than being the whole prompt."""
    route = takewhile(lambda step: step.entered_by or not isinstance(step.value.node, ast.arg), prompt.route(read))
    for node in (step.value.node for step in route if isinstance(step.value.node, ast.AST)):
        outer = parent(node)
        is_hole = isinstance(outer, ast.JoinedStr) and outer.values[0] is not node
        is_behind = isinstance(outer, ast.BinOp | ast.AugAssign) and getattr(outer, "left", None) is not node
        if is_hole or (is_behind and tree.is_loaded(node)) or tree.last_name(tree.call_with(node)) == "format":
            return True
    return False


def _may_be_text(write: ast.AST) -> bool:
    value = value_given(write)
    is_object = isinstance(value, ast.Call) and tree.last_name(value)[:1].isupper()
    is_count = isinstance(parent(write), ast.AugAssign) and tree.number_of(value) is not None
    is_count |= (
        isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add) and tree.number_of(value.right) is not None
    )
    return not (is_object or is_count or (isinstance(value, ast.Constant) and value.value is None))


def _is_cache(prompt: Prompt, read: Read) -> bool:
    """Whether other code fills the field again when it finds it empty."""
    return any(tree.is_lazy(write) for write in _writes(prompt, read) if not tree.is_empty(value_given(write)))


def _changes_nothing(write: ast.AST) -> bool:
    """Whether the write is `x = cast(T, x)`, which is for the type checker, or `x = saved`, which restores a value."""
    value = value_given(write)
    is_cast = isinstance(value, ast.Call) and tree.last_name(value) == "cast" and tree.same(value.args[-1], write)
    is_restored = isinstance(value, ast.Name) and all(tree.same(saved, write) for saved in values_of(value))
    return is_cast or is_restored


def _reader(prompt: Prompt, read: Read) -> object:
    """Returns the cause to group verdicts by: the builder that reads the field, or else the field itself.

    A function that builds `system` or `tools` from many fields is one thing to change.
    """
    user = prompt.reads[read].user
    node = user.value.node if user else None
    return scope_of(node) if isinstance(node, ast.AST) and not prompt.turns.send_in(scope_of(node)) else read.value.node


def _writes(prompt: Prompt, read: Read) -> list[ast.AST]:
    return [source.node for source, _ in prompt.flow.steps(read.value) if isinstance(source.node, ast.AST)]


def _is_filled_once(prompt: Prompt, read: Read, write: ast.AST) -> bool:
    """Whether the write is only setup: the field starts empty, is filled from one place and never loses an item."""
    writes = _writes(prompt, read)
    first = [store for store in writes if not isinstance(scope_of(store), Def) or tree.is_in_constructor(store)]
    later = {scope_of(store) for store in writes if store not in first and prompt.turns.timing(store)}
    place = read.value.node
    uses = prompt.history.lifetimes.aliases.uses(place) if isinstance(place, Field | Variable) else []
    starts_empty = all(_is_blank(value_given(store)) for store in first)
    has_one_source = len(later) < 2 and len(prompt.turns.later_sites(write)) < 2
    function = scope_of(write)
    callers = prompt.flow.calls.callers(function) if isinstance(function, Def) else []
    is_reload = any(not prompt.turns.timing(caller.call) for caller in callers)
    return starts_empty and has_one_source and not is_reload and not any(map(_is_taken_from, uses))


def _is_blank(value: ast.expr | None) -> bool:
    is_flag = isinstance(value, ast.Constant) and value.value is False
    return value is None or (tree.is_empty(value) and not is_flag) or tree.last_name(value) in ("field", "Field")


def _is_taken_from(use: ast.AST) -> bool:
    is_deleted = isinstance(getattr(parent(use), "ctx", None), ast.Del)
    return is_deleted or tree.last_name(tree.method_call(use)) in ("remove", "pop", "discard")


def _is_rebuilt_alike(prompt: Prompt, read: Read, write: ast.AST) -> bool:
    """Whether each turn sets the field afresh before it sends. Such a field changes only if its inputs do."""
    turns = prompt.turns
    plain = (
        store
        for store in _writes(prompt, read)
        if tree.is_stored(store) and not isinstance(parent(store), ast.AugAssign)
    )
    is_set_afresh = any(sites and all(map(turns.is_on_the_way, sites)) for sites in map(turns.later_sites, plain))
    is_once_a_turn = not any(tree.loops_around(site) for site in turns.later_sites(write)) or tree.is_stored(write)
    is_local_object = read.value.node in prompt.made_anew
    return (
        (is_set_afresh or is_local_object)
        and is_once_a_turn
        and all(map(turns.is_on_the_way, turns.later_sites(write)))
    )
