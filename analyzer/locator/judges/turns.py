"""Finds messages that a turn sends with the history but does not store in it."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.tree import Function, brief, parent, scope_of
from prefixlint.analyzer.frontend.facts.variables import assigned, mentions, reaching, uses_of, values_of, variable_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.locator.flow import Move, Value
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.judges import siblings
from prefixlint.analyzer.locator.judges.verdict import Kind, Verdict
from prefixlint.analyzer.locator.messages import role_of
from prefixlint.analyzer.locator.prompts import Prompt

RESULTS = frozenset({"tool_result", "tool_call_id", "tool_use_id", "toolResult"})


def ephemeral(tools: Prompt, system: Prompt) -> Iterator[Verdict]:
    history = tools.history
    for node, states in history.messages.items():
        if role_of(node) in (None, "assistant", "tool") or any(state.is_stored for state in states):
            continue
        route = [step.value.node for step in history.route(states[0])]
        place = next((step for step in route if isinstance(step, ast.AST) and tree.is_element(step)), None)
        send = next((step for step in route if isinstance(step, ast.AST) and tools.turns.send_in(scope_of(step))), None)
        if (
            place
            and send
            and _joins_copy(history, place, node)
            and _is_unsaved(system, node, place)
            and _is_turn(tools, send, place)
        ):
            what = f"`{brief(node)}` is sent behind the history but not stored with it, so the next request lacks it"
            yield Verdict(
                Kind.EPHEMERAL,
                place if scope_of(place) is not scope_of(node) or not isinstance(parent(place), ast.List) else node,
                what,
            )


def appended_lists(tools: Prompt) -> Iterator[Verdict]:
    """Finds whole lists of new messages that are appended to a copy of the history."""
    history = tools.history
    for node, states in history.lists.items():
        outer = parent(node)
        if any(state.is_stored for state in states) or not isinstance(node, ast.Name | ast.Call):
            continue
        copy = tree.receiver_of(outer) if isinstance(outer, ast.Call) and tree.last_name(outer) == "extend" else None
        is_behind = isinstance(copy, ast.Name) and node is not copy and _is_copy(history, copy, node)
        is_behind = is_behind or (
            isinstance(outer, ast.BinOp) and outer.right is node and history.lifetimes.outlives(Value(outer.left))
        )
        made = [value for value in values_of(node) if isinstance(value, ast.Call)]
        is_new = made and not any(argument in history.lists for value in made for argument in value.args)
        homes = history.lifetimes.homes(Value(node))
        is_kept = any(history.lifetimes.is_holder(home) or isinstance(home.node, ast.arg) for home in homes)
        is_used = isinstance(node, ast.Name) and any(
            _is_handed_on(history, mention)
            for mention in mentions(variable_of(node))
            if mention is not node and tree.is_loaded(mention)
        )
        is_head_kept = any(
            history.lifetimes.is_holder(home) or isinstance(home.node, ast.arg)
            for home in history.lifetimes.homes(Value(copy or getattr(outer, "left", node)))
        )
        if is_behind and is_new and is_head_kept and not is_kept and not is_used and not tree.loops_around(node)[1:]:
            yield Verdict(
                Kind.EPHEMERAL,
                node,
                f"`{brief(node)}` is sent behind the history but not stored with it, so the next request lacks it",
            )


def _joins_copy(history: History, place: ast.AST, message: ast.AST) -> bool:
    """Whether the message follows those of a history, in a list that is built for one request or one turn."""
    if any(
        part in history.sequences
        for node in (place, message)
        for loop in tree.iterables_around(node)
        for part in tree.walk(loop)
    ):
        return False
    if isinstance(scope_of(scope_of(place)), Function):
        return False
    outer = parent(place)
    if isinstance(outer, ast.Call) and isinstance(copy := tree.receiver_of(outer), ast.Name):
        is_front = tree.last_name(outer) == "insert" and (tree.number_of(outer.args[0]) or 0) >= 0
        return not is_front and _is_copy(history, copy, place)
    if not isinstance(outer, ast.List):
        return False
    earlier = [
        element.value
        for element in outer.elts
        if isinstance(element, ast.Starred) and tree.start(element) < tree.start(place)
    ]
    for use in uses_of(outer):
        joined = parent(use)
        if isinstance(joined, ast.BinOp) and joined.right is use:
            earlier.append(joined.left)
        copy = (
            joined.target
            if isinstance(joined, ast.AugAssign)
            else tree.receiver_of(joined)
            if isinstance(joined, ast.Call)
            else None
        )
        if isinstance(copy, ast.Name) and _is_copy(history, copy, use):
            return True
    return any(history.lifetimes.lasts(head, Value(head)) and not _feeds_back(history, head, place) for head in earlier)


def _feeds_back(history: History, earlier: ast.expr, place: ast.AST) -> bool:
    """Whether the joined list flows back into itself. `messages = messages + [new]` in a loop is an append."""
    return bool(tree.loops_around(place)) and any(
        source.node is place for source in history.flow.local_closure(Value(earlier))
    )


def _is_copy(history: History, name: ast.Name, place: ast.AST) -> bool:
    targets = reaching(name)
    values = [source[0] for target in targets if (source := assigned(target))]
    is_alias = any(history.is_held(alias) for alias in history.aliases if alias.node is name)
    if (is_alias and len(targets) < 2) or not values:
        return False
    if any(not tree.share_loop(target, place) for target in targets) and tree.loops_around(place):
        return False
    is_returned_to = any(history.lifetimes.is_loaded(Value(value)) for value in values)
    return not is_returned_to and history.lifetimes.lasts(name, Value(name))


def _is_unsaved(system: Prompt, message: ast.AST, place: ast.AST) -> bool:
    """Whether the program puts its own text into the message, and passes the result to nothing else."""
    content = tree.entry(message, "content") or (
        message.args[-1] if isinstance(message, ast.Call) and message.args else None
    )
    if content is None or not RESULTS.isdisjoint(words_in(message)):
        return False
    for name in (part for part in (content, place) if isinstance(part, ast.Name)):
        others = (mention for mention in mentions(variable_of(name)) if mention is not name and tree.is_loaded(mention))
        if any(_is_handed_on(system.history, use) for use in others):
            return False
    nodes = _text_sources(system, content)
    if any(not RESULTS.isdisjoint(words_in(node)) for node in nodes if isinstance(node, ast.Dict | ast.Call)):
        return False
    is_worded = any(len((tree.text_of(node) or "").split()) > 1 for node in nodes)
    is_joined = any(isinstance(node, ast.JoinedStr) and len(node.values) > 2 for node in nodes)
    is_optional = any(
        isinstance(parent(test), ast.If | ast.IfExp)
        and any(tree.same(inner, part) for inner in tree.walk(test) for part in nodes[:8] if isinstance(part, ast.Name))
        for test in tree.tests_around(message)
    )
    is_each_round = any(
        loop in system.turns.lasting_loops(send)
        for send in system.history.sends
        for use in uses_of(parent(place) or place)
        for loop in tree.loops_around(use)
        if tree.contains(loop, send)
    )
    return (
        is_worded
        or is_joined
        or (is_optional and (is_each_round or not any(isinstance(node, ast.arg) for node in nodes)))
    )


def _text_sources(system: Prompt, content: ast.expr) -> list[ast.AST]:
    """Returns the nodes that the content comes from, in its function and in the callees that compute it."""
    own = list(system.flow.local_closure(Value(content)))
    entered = [source for value in own for source, move in system.flow.steps(value) if move is not Move.LOCAL]
    found = [
        *own,
        *system.flow.local_closure(
            *(
                source
                for source in entered
                if isinstance(source.node, ast.AST) or isinstance(source.node[0], ast.Module)
            )
        ),
    ]
    return [
        source.node
        for source in found
        if isinstance(source.node, ast.AST) and (not isinstance(source.node, ast.arg) or source in own)
    ]


def _is_handed_on(history: History, use: ast.Name) -> bool:
    call = tree.call_with(use)
    is_looked_at = tree.last_name(call) in ("len", "isinstance", "print", "debug", "info", "str")
    return (call is not None and not is_looked_at) or isinstance(
        parent(use), ast.Dict | ast.Return | ast.Tuple | ast.List
    )


def _is_turn(tools: Prompt, node: ast.AST, place: ast.AST) -> bool:
    """Whether the request continues the conversation, unlike a side call, whose reply is never sent back."""
    function, turns = scope_of(node), tools.turns
    if _replaces_history(tools.history, function):
        return False
    later = (send for send in tools.history.sends if tree.start(tree.statement_of(node)) <= tree.start(send))
    sends = [send for send in later if scope_of(send) is function]
    is_bare = bool(sends) and all(_offers_no_tools(tools, call) for call in sends) and siblings.are_offered(tools)
    if is_bare and not turns.grows(function):
        return False
    is_looping = any(not turns.tool_loops.isdisjoint(tree.loops_around(send)) for send in sends)
    branches = filter(None, map(parent, tree.tests_around(place)))
    is_optional = any(not any(tree.contains(branch, send) for send in sends) for branch in branches)
    callers = tools.flow.calls.callers(function) if isinstance(function, Function) else []
    is_called_in_turn = any(not turns.tool_loops.isdisjoint(tree.loops_around(caller.call)) for caller in callers)
    is_main_call = is_called_in_turn and not any(tree.tests_around(callers[0].call)) if callers else False
    return is_looping or is_optional or is_main_call or turns.grows(function)


def _offers_no_tools(tools: Prompt, send: ast.AST) -> bool:
    return send in tools.passed and all(
        tree.is_empty(value.node) for value in tools.passed[send] if isinstance(value.node, ast.AST)
    )


def _replaces_history(history: History, function: ast.AST) -> bool:
    """Whether the function builds a new start for the stored history, as a summariser does."""
    made = (
        message for message, states in history.messages.items() if scope_of(message) is function and states[0].is_stored
    )
    return any(
        role_of(message) in ("user", "")
        and isinstance(parent(message), ast.List)
        and not tree.call_with(parent(message) or message)
        for message in made
    )
