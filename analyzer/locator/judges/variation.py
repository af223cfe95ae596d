"""Decides whether the inputs of a test or a key differ from one request on a history to the next."""

import ast
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import parent
from prefixlint.analyzer.frontend.facts.types import is_self
from prefixlint.analyzer.frontend.facts.variables import assigned, mentions, variable_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.prompts import Prompt, Read
from prefixlint.analyzer.model import UNPROVEN

MOST_TESTS = 40
"""How many expressions are examined: the tests, and the arguments and helpers' results that they lead to."""


class Cause(NamedTuple):
    node: ast.AST
    how: str = "as the conversation goes on"
    doubt: str = ""
    is_mode: bool = False
    """Whether the cause is a field that is set later, and that is compared with a string or used as a table's key."""


def cause_of(prompt: Prompt, read: Read, tests: list[ast.expr]) -> Cause | None:
    """Returns the most certain reason why the tests vary, following variables, parameters and helpers."""
    causes = filter(None, (_varies(prompt, node) for node in _inputs_of(prompt, read, tests)))
    cause = min(causes, key=lambda cause: bool(cause.doubt), default=None)
    is_set = cause is not None and isinstance(cause.node, ast.Attribute) and tree.is_stored(cause.node)
    is_mode = is_set and all(_names_mode(test) or _picks_entry(prompt, test) for test in tests)
    return cause._replace(doubt="", is_mode=True) if cause and is_mode else cause


def _names_mode(test: ast.expr) -> bool:
    is_equality = isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq | ast.NotEq)
    return is_equality and isinstance(test, ast.Compare) and bool(tree.text_of(test.comparators[0]))


def _picks_entry(prompt: Prompt, key: ast.expr) -> bool:
    """Whether the key is a field that selects from a dict literal."""
    lookup = parent(key)
    table = tree.receiver_of(lookup) if isinstance(lookup, ast.Call) else getattr(lookup, "value", None)
    displays = prompt.flow.constants(table) if table and isinstance(key, ast.Attribute) else []
    return any(isinstance(display, ast.Dict) and len(display.keys) > 1 for display in displays)


def _inputs_of(prompt: Prompt, read: Read, tests: list[ast.expr]) -> Iterator[ast.AST]:
    history = prompt.history
    queue: list[tuple[ast.AST, Read | None, bool]] = [(test, read.entered_by, False) for test in tests]
    for test, entry, is_in_helper in islice(queue, MOST_TESTS):
        for node in operands_of(test, stop=history.known):
            yield node
            for call, value in (
                prompt.flow.arguments(Value(node)) if isinstance(node, ast.arg) and not is_in_helper else ()
            ):
                is_own = call is entry.value.node if entry else call in history.sends
                if is_own and isinstance(value.node, ast.expr) and not value.path:
                    queue.append((value.node, entry.entered_by if entry else None, False))
            is_helper = isinstance(node, ast.Call) and not is_in_helper and node not in history.sends
            for callee, _ in history.calls.callees(node) if is_helper and isinstance(node, ast.Call) else ():
                queue += [
                    (part, None, True)
                    for result in tree.results_of(callee)
                    for part in (result, *tree.tests_around(result))
                ]


def _varies(prompt: Prompt, node: ast.AST) -> Cause | None:
    turns = prompt.turns
    if node in turns.inputs:
        return Cause(node, "by what the user says") if turns.is_asked_again(node) else None
    if isinstance(node, ast.Attribute) and tree.is_loaded(node) and not tree.call_of(node):
        return _written_field(prompt, node)
    if isinstance(node, ast.arg):
        return Cause(node) if _is_mode(prompt, node) else None
    is_in_loop = not turns.tool_loops.isdisjoint(tree.loops_around(node))
    return Cause(node) if _measures_history(prompt, node) or (is_in_loop and _is_counter(node)) else None


def _measures_history(prompt: Prompt, node: ast.AST) -> bool:
    if not isinstance(node, ast.Call) or not node.args:
        return False
    name, first, sequences = tree.last_name(node), node.args[0], prompt.history.sequences
    is_counted = name == "len" and isinstance(parent(node), ast.Compare) and first in sequences
    is_searched = name == "any" and isinstance(first, ast.GeneratorExp) and first.generators[0].iter in sequences
    return (is_counted or (is_searched and "system" not in words_in(node))) and prompt.turns.is_asked_again(node)


def _written_field(prompt: Prompt, read: ast.Attribute) -> Cause | None:
    """Returns a later write to the field. One in the tool loop is a proven change; any other may be only a setting."""
    turns, flow = prompt.turns, prompt.flow
    places = flow.fields(read.value, read.attr) if read not in prompt.history.known else []
    judged = {written.value.node for written in prompt.writes.values()}
    sources = (source.node for place in places if place not in judged for source, _ in flow.steps(Value(place)))
    writes = [
        node for node in sources if isinstance(node, ast.AST) and not flow.is_initial(node) and turns.later_sites(node)
    ]
    between = (write for write in writes if turns.is_occasional(write))
    in_loop = next((write for write in between if turns.runs_within(write, turns.tool_loops)), None)
    return Cause(in_loop) if in_loop else Cause(writes[0], doubt=UNPROVEN) if writes else None


def _is_mode(prompt: Prompt, given: ast.arg) -> bool:
    """Whether the methods of the object that keeps the history pass different constants for this parameter."""
    function = tree.scope_of(given)
    if tree.class_of(function) is None or not prompt.turns.is_asked_again(given):
        return False
    own = (
        passed.node for call, passed in prompt.flow.arguments(Value(given)) if is_self(tree.receiver_of(call) or call)
    )
    values = [node for node in own if isinstance(node, ast.Constant | ast.Attribute)]
    return len({ast.unparse(value) for value in values if tree.text_of(value) or _is_member(prompt, value)}) > 1


def _is_member(prompt: Prompt, value: ast.expr) -> bool:
    """Whether the value is a member of an enumeration, or of another class that holds constants."""
    owners = prompt.flow.symbols.resolve(value.value) if isinstance(value, ast.Attribute) else []
    return any(isinstance(owner, ast.ClassDef) for owner in owners)


def _is_counter(target: ast.AST) -> bool:
    """Whether the target is a round counter, or a flag that one round sets for the next."""
    source = assigned(target) if isinstance(target, ast.Name | ast.Attribute) and tree.is_stored(target) else None
    if source is None:
        return False
    value, path = source
    if path:
        return tree.last_name(value) in ("range", "count")
    if isinstance(parent(target), ast.AugAssign):
        return tree.number_of(value) is not None
    targets = filter(tree.is_stored, mentions(variable_of(target))) if isinstance(target, ast.Name) else ()
    is_set_each_round = isinstance(target, ast.Name) and all(tree.share_loop(store, target) for store in targets)
    return isinstance(value, ast.Constant) and isinstance(value.value, bool) and not is_set_each_round
