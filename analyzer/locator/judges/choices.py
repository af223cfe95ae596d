"""Finds a `system` or `tools` that depends on how far the conversation has come, or on the user's latest message."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import brief, parent
from prefixlint.analyzer.frontend.facts.variables import mentions, reaching, value_given, variable_of
from prefixlint.analyzer.locator.flow import ADDING, MERGING, REMOVING
from prefixlint.analyzer.locator.judges.variation import cause_of
from prefixlint.analyzer.locator.judges.verdict import PARTS, Kind, Verdict
from prefixlint.analyzer.locator.prompts import Prompt, Read
from prefixlint.analyzer.locator.sources import reads_clock
from prefixlint.analyzer.model import UNPROVEN

CHANGERS = ADDING | MERGING | REMOVING


def chosen(prompt: Prompt, kind: Kind) -> Iterator[Verdict]:
    asked: set[tuple[ast.AST, object]] = set()
    for read in [read for read in prompt.reads if read.is_fresh and not prompt.reads[read].fields]:
        node = read.value.node
        if not isinstance(node, ast.AST) or not _may_be_picked(node):
            continue
        key = node, read.entered_by and read.entered_by.value.node
        tests = _deciding(node, prompt.reads[read].anchor) if key not in asked else []
        if cause := cause_of(prompt, read, tests):
            place = _test_that_varies(prompt, read, tests) if _is_returned_as_given(node) else node
            what = f"`{brief(tree.statement_of(node) if place is node else place)}` changes {PARTS[kind]} {cause.how}"
            # So much text can reach a prompt that a test in a helper does not, by itself, prove that it changes.
            is_sure = not isinstance(node, ast.Name) if cause.is_mode else kind is Kind.TOOLS or not read.entered_by
            doubt = cause.doubt if is_sure else UNPROVEN
            # Doubtful verdicts share one cause, so only the first, which is nearest to the request, is reported.
            yield Verdict(kind, place, what, ((cause.node, "it is decided here"),), doubt or cause.node, doubt=doubt)
        asked.add(key)


def _is_returned_as_given(node: ast.AST) -> bool:
    """Whether a variable or a constant is simply returned. The line to change is then the test that leads to it."""
    return isinstance(node, ast.Name | ast.Constant) and isinstance(tree.statement_of(node), ast.Return)


def _test_that_varies(prompt: Prompt, read: Read, tests: list[ast.expr]) -> ast.expr:
    return next((test for test in tests if cause_of(prompt, read, [test])), tests[0])


def _may_be_picked(node: ast.AST) -> bool:
    """Whether the node can be prompt content: not a count, a cache marker, a tuple or a lazily initialized value."""
    is_other = tree.number_of(value_given(node)) is not None or isinstance(node, ast.Tuple)
    return not (is_other or tree.key_of(node) == "cache_control" or tree.is_lazy(node))


def overridden(prompt: Prompt, kind: Kind) -> Iterator[Verdict]:
    """Finds middleware that overrides `system` or `tools` according to the thread's state or the clock."""
    for request in (request for request in prompt.history.requests if request.is_override):
        call = request.node
        given = [value.node for value in prompt.passed.get(call, ()) if isinstance(value.node, ast.AST)]
        if given and (cause := _state_read(prompt, [*given, *tree.controls(call)])):
            what = f"`{brief(call)}` changes {PARTS[kind]} as the conversation goes on"
            yield Verdict(kind, call, what, ((cause, "it is decided here"),))


def _state_read(prompt: Prompt, roots: list[ast.AST], depth: int = 2) -> ast.AST | None:
    for node in operands_of(*roots, with_controls=True):
        if tree.key_of(node) in ("state", "messages") or reads_clock(prompt.flow.symbols, node):
            return node
        callees = prompt.flow.calls.callees(node) if depth and isinstance(node, ast.Call) else []
        results = [result for callee, _ in callees for result in tree.results_of(callee)]
        if results and _state_read(
            prompt, [*results, *(test for result in results for test in tree.controls(result))], depth - 1
        ):
            return node
    return None


def rebuilt(prompt: Prompt, kind: Kind) -> Iterator[Verdict]:
    """Finds a builder that runs in each round of the tool loop, on data from before the loop that the loop changes."""
    for read in (
        read for read in prompt.reads if read.is_fresh and not read.entered_by and not prompt.reads[read].fields
    ):
        call = read.value.node
        if isinstance(call, ast.Call) and not read.value.path and call not in prompt.history.given:
            loop = next((loop for loop in tree.loops_around(call) if loop in prompt.turns.tool_loops), None)
            given = (
                name
                for name in tree.arguments_of(call)
                if isinstance(name, ast.Name) and name not in prompt.history.known
            )
            if (
                loop
                and prompt.flow.calls.callees(call)
                and (changes := [use for name in given for use in _changes(prompt, name, loop)])
            ):
                what = f"`{brief(call)}` builds {PARTS[kind]} again from data that the loop changes"
                is_shown = any(is_sure for _, is_sure in changes) or _is_built_before(call, loop)
                yield Verdict(
                    kind, call, what, ((changes[0][0], "it is changed here"),), doubt="" if is_shown else UNPROVEN
                )


def _changes(prompt: Prompt, given: ast.Name, loop: ast.AST) -> Iterator[tuple[ast.AST, bool]]:
    """Yields each use in the loop that may change a variable from outside it, and whether the change is certain.

    A use that only passes the variable to a call is not certain.
    """
    if all(tree.contains(loop, target) for target in reaching(given)):
        return
    if any(map(_is_set, reaching(given))):
        yield given, True
    for use in (use for use in mentions(variable_of(given)) if use is not given and tree.contains(loop, use)):
        is_changed = tree.is_stored(use) or tree.last_name(tree.method_call(use)) in CHANGERS
        if is_changed or tree.call_with(use):
            yield use, is_changed


def _is_set(target: ast.AST) -> bool:
    """Whether the variable is a set. A set that each round reads again is assumed to be added to through an alias."""
    annotation = getattr(target if isinstance(target, ast.arg) else parent(target), "annotation", None)
    return "set" in (tree.last_name(value_given(target)), tree.last_name(getattr(annotation, "value", annotation)))


def _is_built_before(call: ast.Call, loop: ast.AST) -> bool:
    """Whether the same call is also made outside the loop. Code that rebuilds a value expects it to change."""
    others = tree.module_of(call).calls[tree.scope_of(call)]
    return any(tree.same(other, call) and not tree.contains(loop, other) for other in others)


def accumulated(prompt: Prompt, kind: Kind) -> Iterator[Verdict]:
    """Finds a variable that is initialized before the loop that sends it, and added to or removed from inside."""
    nodes = (read.value.node for read in prompt.reads if read.is_fresh and not read.entered_by)
    for name in filter(None, (_added_to(node) for node in nodes if isinstance(node, ast.AST))):
        loops = [loop for loop in tree.loops_around(name) if loop in prompt.turns.tool_loops]
        starts = [target for target in reaching(name) if not isinstance(parent(target), ast.AugAssign)]
        is_count = kind is Kind.TOOLS and tree.number_of(value_given(name)) is not None
        if loops and starts and not is_count and not any(tree.contains(loops[0], start) for start in starts):
            yield Verdict(kind, name, f"`{brief(tree.statement_of(name))}` changes {PARTS[kind]} as the loop goes on")


def replaced_in_loop(prompt: Prompt, kind: Kind) -> Iterator[Verdict]:
    """Finds a variable that is set before the loop that sends it, and conditionally reassigned inside."""
    targets = (
        read.value.node for read in prompt.reads if read.is_fresh and not read.entered_by and not read.value.path
    )
    for name in (target for target in targets if isinstance(target, ast.Name) and tree.is_stored(target)):
        loop = next(filter(prompt.turns.is_in_turn, tree.loops_around(name)), None)
        if loop is None or tree.is_lazy(name) or isinstance(parent(name), ast.AugAssign | ast.For | ast.comprehension):
            continue
        stores = [mention for mention in mentions(variable_of(name)) if tree.is_stored(mention)]
        first = next((store for store in stores if not tree.contains(loop, store)), None)
        is_carried = any(first in reaching(use) and name in reaching(use) for use in _reads_in(prompt, name, loop))
        is_at_times = any(
            isinstance(parent(test), ast.If) and tree.contains(loop, test) for test in tree.tests_around(name)
        )
        if first and is_carried and is_at_times and prompt.turns.timing(name):
            what = f"`{brief(tree.statement_of(name))}` replaces {PARTS[kind]} as the loop goes on"
            yield Verdict(kind, name, what, ((first, "it was first set here"),))


def _reads_in(prompt: Prompt, name: ast.Name, loop: ast.AST) -> Iterator[ast.Name]:
    """Yields the uses of a variable in the loop as an argument of a call that leads to a request."""
    for use in (mention for mention in mentions(variable_of(name)) if tree.contains(loop, mention)):
        yield from [use] if (call := tree.call_with(use)) and prompt.turns.is_sending(call) else ()


def _added_to(node: ast.AST) -> ast.Name | None:
    """Returns the variable that `node` is added to or removed from, or `node` itself if it is the target of `+=`."""
    call = tree.call_with(node)
    is_augmented = tree.is_stored(node) and isinstance(parent(node), ast.AugAssign)
    name = tree.receiver_of(call) if call and tree.last_name(call) in ("append", "extend", *REMOVING) else None
    found = node if is_augmented else name
    return found if isinstance(found, ast.Name) else None


def _deciding(node: ast.AST, send: ast.AST | None) -> list[ast.expr]:
    """Returns the tests that decide whether a value is included, or the key that selects it.

    An `if` that only checks whether the value itself is empty is left out.
    """
    if isinstance(node, ast.IfExp):
        return [node.test]
    if isinstance(node, tree.Comprehension):
        return node.generators[0].ifs
    if isinstance(node, ast.Subscript) and tree.is_loaded(node) and not isinstance(node.slice, ast.Slice):
        return [node.slice]
    if isinstance(node, ast.Call) and tree.last_name(node) == "get" and isinstance(tree.receiver_of(node), ast.Name):
        return node.args[:1]
    result = parent(node) if isinstance(parent(node), ast.Tuple) else node
    is_arm = isinstance(parent(result or node), ast.Return)
    if not (is_arm or tree.is_stored(node) or tree.last_name(tree.call_with(node)) in ("append", "extend")):
        return []
    branches = (outer for outer in map(parent, tree.tests_around(node)) if isinstance(outer, ast.If))
    tests = [branch.test for branch in branches if not tree.contains(branch, send)]
    own = {name.id for name in tree.within(value_given(node) or node, ast.Name)}
    return [test for test in tests[:2] if not (isinstance(test, ast.Name) and test.id in own)]
