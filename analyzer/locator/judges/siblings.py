"""Finds two calls that send one history with different tools or different system prompts."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.tree import brief, class_of, module_of, scope_of
from prefixlint.analyzer.frontend.facts.variables import parameter, values_of, variable_of
from prefixlint.analyzer.locator.flow import Move, Value
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges.stripping import is_sent_stripped
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict
from prefixlint.analyzer.locator.messages import MESSAGE, role_of
from prefixlint.analyzer.locator.prompts import Prompt
from prefixlint.analyzer.locator.turns import CALL_DEPTH

PROSE = 20
"""A string up to this length is taken for a key or a separator, unless it is the whole argument."""


def without_tools(tools: Prompt) -> Iterator[Verdict]:
    offers = {call: _leaves(tools, values) for call, values in tools.passed.items()}
    for call in (send for send, leaves in offers.items() if not leaves):
        main = next((send for send, leaves in offers.items() if leaves and _lacks_tools_of(tools, send, call)), None)
        if main and not is_sent_stripped(tools.history, call):
            what = f"`{brief(call)}` sends the history without the tools that it was sent with"
            related = ((main, "it is sent with tools here"),)
            yield Verdict(Kind.TOOLS, call, what, related, cause=(module_of(call), class_of(call)))


def are_offered(tools: Prompt) -> bool:
    """Whether any call passes tools, other than by forwarding a parameter."""
    leaves = (leaf for values in tools.passed.values() for leaf in _leaves(tools, values))
    return any(not isinstance(leaf, ast.arg) for leaf in leaves)


def _lacks_tools_of(tools: Prompt, main: ast.AST, call: ast.AST) -> bool:
    """Whether `call` sends the history of `main` without its tools.

    A call with `tools=None` is a closing call or a side call wherever it is. One that omits `tools` may not be.
    """
    if _passes_unseen(call):
        return False
    if tree.is_empty(tree.entry(call, "tools")):
        return _is_main(tools, main, call)
    is_later = scope_of(main) is scope_of(call) and tree.start(main) < tree.start(call)
    return _is_main(tools, main, call) and (is_later or not tools.turns.is_turn(call))


def _passes_unseen(call: ast.AST) -> bool:
    """Whether the call forwards a dict of arguments that its function received."""
    spread = (keyword.value for keyword in getattr(call, "keywords", ()) if not keyword.arg)
    given = (
        parameter(variable_of(argument))
        for argument in (*spread, *getattr(call, "args", ()))
        if isinstance(argument, ast.Name)
    )
    rest = getattr(getattr(scope_of(call), "args", None), "kwarg", None)
    return any(arg and (arg is rest or _is_declared_dict(arg)) for arg in given)


def _is_declared_dict(given: ast.arg) -> bool:
    return given.annotation is not None and ast.unparse(given.annotation).lower().startswith("dict")


def under_other_prompt(system: Prompt) -> Iterator[Verdict]:
    texts = {call: _leaves(system, values) for call, values in system.passed.items()}
    for call, own in texts.items():
        if any(isinstance(leaf, ast.arg) for leaf in own) or system.turns.is_turn(call):
            continue
        others = (send for send, leaves in texts.items() if leaves and own - leaves and _is_main(system, send, call))
        main = next(
            (other for other in others if system.turns.is_turn(other) or _runs_beside(system, other, call)), None
        )
        if main and not is_sent_stripped(system.history, call):
            given = (value.node for value in system.flow.local_closure(*system.passed[call]))
            new = (node for node in given if isinstance(node, ast.Constant) and node.value in own - texts[main])
            what = f"`{brief(call)}` sends the history under another system prompt"
            yield Verdict(Kind.REASSIGNED, next(new, call), what, ((main, "it was sent here"),))


def _runs_beside(prompt: Prompt, main: ast.AST, call: ast.AST) -> bool:
    """Whether the function that makes `main` also makes `call`, directly or through a helper."""
    helper = scope_of(call)
    callers = prompt.flow.calls.callers(helper) if isinstance(helper, tree.Def) else []
    return scope_of(main) in (helper, *(scope_of(caller.call) for caller in callers))


def _leaves(prompt: Prompt, values: list[Value]) -> set[object]:
    """Returns the fields, globals, parameters and texts that these values are built from."""
    found: set[object] = set()
    queue = [(value, True) for value in values]
    seen = set(queue)
    for value, is_own in queue:
        node, steps = value.node, prompt.flow.steps(value)
        if prompt.history.is_about_messages(value):
            continue
        if not isinstance(node, ast.AST) or (isinstance(node, ast.arg) and is_own):
            found.add(node)
            continue
        if len(tree.text_of(node) or "") > (0 if value in values else PROSE):
            found.add(tree.text_of(node))
        elif not value.path and isinstance(node, ast.List | ast.Call) and not steps and not tree.is_empty(node):
            found.add(ast.unparse(node))
        fresh = [(source, is_own and move is Move.LOCAL) for source, move in steps]
        if isinstance(node, ast.Call) and not value.path:
            fresh += [(Value(argument), is_own) for argument in tree.arguments_of(node)]
        queue += [pair for pair in fresh if pair not in seen]
        seen.update(fresh)
    return found


def _are_siblings(history: History, main: ast.AST, other: ast.AST) -> bool:
    """Whether both calls can run on one history, `other` after `main`, as separate requests."""
    if main is other or main not in history.sends or other not in history.sends or _are_alternatives(main, other):
        return False
    is_ahead = scope_of(main) is scope_of(other) and tree.start(other) < tree.start(main)
    return not _leads_to(history, other, main) and (not is_ahead or tree.share_loop(main, other))


def _leads_to(history: History, call: ast.AST, other: ast.AST) -> bool:
    """Whether both calls are steps of one request: `other` runs inside `call`, or builds a record that `call` takes."""
    if not isinstance(call, ast.Call) or not isinstance(other, ast.Call):
        return False
    is_request = any(request.node is other for request in history.requests)
    inside = history.calls.run_by([call], CALL_DEPTH if is_request else 0)
    given = {value for argument in tree.arguments_of(call) for value in values_of(argument)}
    is_record = other in given and any(map(history.flow.is_initial, tree.arguments_of(other)))
    return scope_of(other) in inside or is_record


def _is_main(prompt: Prompt, main: ast.AST, other: ast.AST) -> bool:
    history, first, second = prompt.history, class_of(main), class_of(other)
    if not _are_siblings(history, main, other):
        return False
    lasting = prompt.turns.lineage.lasting
    if any(map(history.lifetimes.is_holder, lasting(main) & lasting(other))) and _adds_question(prompt, other):
        return True
    if first and second:
        is_near = second in history.flow.symbols.ancestry(first)
    else:
        is_near = module_of(main) is module_of(other) or prompt.turns.is_turn(main)
    return is_near and not _roots(history, main).isdisjoint(_roots(history, other))


def _adds_question(prompt: Prompt, call: ast.AST) -> bool:
    """Whether the call adds a user message of its own to the history, as a summariser does, or passes empty `tools`."""
    own = prompt.history.flow.local_closure(*prompt.history.sends[call])
    is_asked = any(isinstance(value.node, ast.AST) and role_of(value.node) == "user" for value in own)
    return is_asked or tree.is_empty(tree.entry(call, "tools"))


def _are_alternatives(first: ast.AST, second: ast.AST) -> bool:
    """Whether the calls are in opposite branches of `if tools:`, or of another test outside a loop."""
    tests = (*tree.tests_around(second), *tree.guards_before(second), *tree.tests_around(first))
    tested = (node for test in tests for node in tree.walk(test))
    if scope_of(first) is scope_of(second) and any(tree.same(node, tree.entry(first, "tools")) for node in tested):
        return True
    branch = next(
        (outer for outer in tree.around(second) if isinstance(outer, ast.If) and tree.contains(outer, first)), None
    )
    arms = (
        {any(tree.contains(statement, call) for statement in branch.body) for call in (first, second)}
        if branch
        else set()
    )
    return branch is not None and len(arms) == 2 and not tree.loops_around(branch)


def _roots(history: History, call: ast.AST, depth: int = 3) -> set[object]:
    """Returns the variables and holders that a call's messages come from."""
    found: set[object] = set()
    for value in history.sends.get(call, ()):
        found.update(home.node for home in history.lifetimes.homes(value) if history.lifetimes.is_holder(home))
        for source in (source for source in history.flow.local_closure(value) if MESSAGE not in source.path):
            if isinstance(source.node, ast.arg) or (isinstance(source.node, ast.Name) and tree.is_stored(source.node)):
                found.add(source.node)
            for caller, _ in history.flow.arguments(source) if depth else ():
                found |= _roots(history, caller, depth - 1) if module_of(caller) is module_of(call) else set()
    return found
