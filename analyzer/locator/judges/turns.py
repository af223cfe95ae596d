"""What a turn sends must be what it stores, and it must store the reply whole."""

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
TOOL_USE = frozenset({"tool_use", "ToolUseBlock", "BetaToolUseBlock"})


def ephemeral(tools: Prompt, text: Prompt) -> Iterator[Verdict]:
    history = tools.history
    for node, states in history.messages.items():
        if role_of(node) in (None, "assistant", "tool") or any(one.is_stored for one in states):
            continue
        route = [one.value.node for one in history.route(states[0])]
        place = next((one for one in route if isinstance(one, ast.AST) and tree.is_element(one)), None)
        send = next((one for one in route if isinstance(one, ast.AST) and tools.turns.send_in(scope_of(one))), None)
        if (
            place
            and send
            and _joins_copy(history, place, node)
            and _is_unsaved(text, node, place)
            and _is_turn(tools, send, place)
        ):
            what = f"`{brief(node)}` is sent behind the history but not stored with it, so the next request lacks it"
            yield Verdict(
                Kind.EPHEMERAL,
                place if scope_of(place) is not scope_of(node) or not isinstance(parent(place), ast.List) else node,
                what,
            )


def appended_lists(tools: Prompt) -> Iterator[Verdict]:
    """Whole lists of new messages that are joined to a copy of the history."""
    history = tools.history
    for node, states in history.lists.items():
        holder = parent(node)
        if any(one.is_stored for one in states) or not isinstance(node, ast.Name | ast.Call):
            continue
        copy = tree.receiver_of(holder) if isinstance(holder, ast.Call) and tree.last_name(holder) == "extend" else None
        is_behind = isinstance(copy, ast.Name) and node is not copy and _is_copy(history, copy, node)
        is_behind = is_behind or (
            isinstance(holder, ast.BinOp) and holder.right is node and history.lifetimes.outlives(Value(holder.left))
        )
        made = [one for one in values_of(node) if isinstance(one, ast.Call)]
        is_new = made and not any(
            one in history.sequences
            for value in made
            for given in value.args
            for one in [given]
            if given in history.lists
        )
        homes = history.lifetimes.homes(Value(node))
        is_kept = any(history.lifetimes.is_holder(one) or isinstance(one.node, ast.arg) for one in homes)
        is_used = isinstance(node, ast.Name) and any(
            _is_handed_on(history, one)
            for one in mentions(variable_of(node))
            if one is not node and tree.is_loaded(one)
        )
        is_head_kept = any(
            history.lifetimes.is_holder(one) or isinstance(one.node, ast.arg)
            for one in history.lifetimes.homes(Value(copy or getattr(holder, "left", node)))
        )
        if is_behind and is_new and is_head_kept and not is_kept and not is_used and not tree.loops_around(node)[1:]:
            yield Verdict(
                Kind.EPHEMERAL,
                node,
                f"`{brief(node)}` is sent behind the history but not stored with it, so the next request lacks it",
            )


def _joins_copy(history: History, place: ast.AST, message: ast.AST) -> bool:
    """Whether it comes after the messages of a history, in a list that is made for one request or one turn."""
    if any(
        one in history.sequences
        for node in (place, message)
        for loop in tree.iterables_around(node)
        for one in tree.walk(loop)
    ):
        return False
    if isinstance(scope_of(scope_of(place)), Function):
        return False
    holder = parent(place)
    if isinstance(holder, ast.Call) and isinstance(copy := tree.receiver_of(holder), ast.Name):
        is_front = tree.last_name(holder) == "insert" and (tree.number_of(holder.args[0]) or 0) >= 0
        return not is_front and _is_copy(history, copy, place)
    if not isinstance(holder, ast.List):
        return False
    earlier = [one.value for one in holder.elts if isinstance(one, ast.Starred) and tree.start(one) < tree.start(place)]
    for use in uses_of(holder):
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
    return any(history.lifetimes.lasts(one, Value(one)) and not _feeds_back(history, one, place) for one in earlier)


def _feeds_back(history: History, earlier: ast.expr, place: ast.AST) -> bool:
    """`messages = messages + [new]` in a loop is an append."""
    return bool(tree.loops_around(place)) and any(
        one.node is place for one in history.flow.local_closure(Value(earlier))
    )


def _is_copy(history: History, name: ast.Name, place: ast.AST) -> bool:
    targets = reaching(name)
    values = [source[0] for one in targets if (source := assigned(one))]
    is_alias = any(history.is_held(one) for one in history.aliases if one.node is name)
    if (is_alias and len(targets) < 2) or not values:
        return False
    if any(not tree.share_loop(one, place) for one in targets) and tree.loops_around(place):
        return False
    is_returned_to = any(history.lifetimes.is_loaded(Value(one)) for one in values)
    return not is_returned_to and history.lifetimes.lasts(name, Value(name))


def _is_unsaved(text: Prompt, message: ast.AST, place: ast.AST) -> bool:
    """Whether the program puts words of its own into it, and hands the result to nothing else."""
    content = tree.entry(message, "content") or (
        message.args[-1] if isinstance(message, ast.Call) and message.args else None
    )
    if content is None or not RESULTS.isdisjoint(words_in(message)):
        return False
    for name in (one for one in (content, place) if isinstance(one, ast.Name)):
        others = (one for one in mentions(variable_of(name)) if one is not name and tree.is_loaded(one))
        if any(_is_handed_on(text.history, one) for one in others):
            return False
    nodes = _text_sources(text, content)
    if any(not RESULTS.isdisjoint(words_in(one)) for one in nodes if isinstance(one, ast.Dict | ast.Call)):
        return False
    is_worded = any(len((tree.text_of(one) or "").split()) > 1 for one in nodes)
    is_joined = any(isinstance(one, ast.JoinedStr) and len(one.values) > 2 for one in nodes)
    is_optional = any(
        isinstance(parent(one), ast.If | ast.IfExp)
        and any(tree.same(inner, part) for inner in tree.walk(one) for part in nodes[:8] if isinstance(part, ast.Name))
        for one in tree.tests_around(message)
    )
    is_each_round = any(
        loop in text.turns.lasting_loops(send)
        for send in text.history.sends
        for use in uses_of(parent(place) or place)
        for loop in tree.loops_around(use)
        if tree.contains(loop, send)
    )
    return (
        is_worded
        or is_joined
        or (is_optional and (is_each_round or not any(isinstance(one, ast.arg) for one in nodes)))
    )


def _text_sources(text: Prompt, content: ast.expr) -> list[ast.AST]:
    """Within its function, and in the functions that this calls for it."""
    own = list(text.flow.local_closure(Value(content)))
    entered = [one for value in own for one, move in text.flow.steps(value) if move is not Move.LOCAL]
    found = [
        *own,
        *text.flow.local_closure(
            *(one for one in entered if isinstance(one.node, ast.AST) or isinstance(one.node[0], ast.Module))
        ),
    ]
    return [
        one.node for one in found if isinstance(one.node, ast.AST) and (not isinstance(one.node, ast.arg) or one in own)
    ]


def _is_handed_on(history: History, use: ast.Name) -> bool:
    call = tree.call_with(use)
    is_looked_at = tree.last_name(call) in ("len", "isinstance", "print", "debug", "info", "str")
    return (call is not None and not is_looked_at) or isinstance(
        parent(use), ast.Dict | ast.Return | ast.Tuple | ast.List
    )


def _is_turn(tools: Prompt, node: ast.AST, place: ast.AST) -> bool:
    """A side call, such as one for a summary, branches off: its reply is never sent back."""
    function, turns = scope_of(node), tools.turns
    if _replaces_history(tools.history, function):
        return False
    later = (one for one in tools.history.sends if tree.start(tree.statement_of(node)) <= tree.start(one))
    sends = [one for one in later if scope_of(one) is function]
    is_bare = bool(sends) and all(_offers_no_tools(tools, call) for call in sends) and siblings.are_offered(tools)
    if is_bare and not turns.grows(function):
        return False
    is_looping = any(not turns.tool_loops.isdisjoint(tree.loops_around(one)) for one in sends)
    branches = filter(None, map(parent, tree.tests_around(place)))
    is_optional = any(not any(tree.contains(branch, one) for one in sends) for branch in branches)
    callers = tools.flow.calls.callers(function) if isinstance(function, Function) else []
    is_called_in_turn = any(not turns.tool_loops.isdisjoint(tree.loops_around(one.call)) for one in callers)
    is_main_call = is_called_in_turn and not any(tree.tests_around(callers[0].call)) if callers else False
    return is_looping or is_optional or is_main_call or turns.grows(function)


def _offers_no_tools(tools: Prompt, send: ast.AST) -> bool:
    return send in tools.passed and all(
        tree.is_empty(one.node) for one in tools.passed[send] if isinstance(one.node, ast.AST)
    )


def _replaces_history(history: History, function: ast.AST) -> bool:
    """Whether it makes a new start for the stored history, as a summariser does."""
    made = (one for one, states in history.messages.items() if scope_of(one) is function and states[0].is_stored)
    return any(
        role_of(one) in ("user", "") and isinstance(parent(one), ast.List) and not tree.call_with(parent(one) or one)
        for one in made
    )
