"""Whether signed thinking survives conversion between a project's messages and the API's, which sets the severity."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.conditions import conditions
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.tree import Comprehension, Function, module_of, parent, scope_of
from prefixlint.analyzer.frontend.facts.types import classes, is_self, own_targets
from prefixlint.analyzer.frontend.facts.variables import values_of
from prefixlint.analyzer.frontend.facts.words import word_of, words_in
from prefixlint.analyzer.locator.histories import History
from prefixlint.analyzer.locator.messages import role_of
from prefixlint.analyzer.locator.vendors import vendor_of

SIGNED = frozenset({"signature", "thinking_blocks", "redacted_thinking", "reasoning_details", "reasoningContent"})
SIGNED |= {
    f"{prefix}{kind}ThinkingBlock{suffix}"
    for prefix in ("", "Beta", "Anthropic")
    for kind in ("", "Redacted")
    for suffix in ("", "Param")
}
THINKS = re.compile("think|reasoning", re.I)
HELPER_DEPTH = 4
CACHING = frozenset({"cache_control", "cachePoint", "AnthropicPromptCachingMiddleware"})
DUMPS = frozenset({"model_dump", "to_dict", "dict", "list", "cast", "deepcopy"})


@dataclass(frozen=True)
class Adapter:
    whole: tuple[ast.AST, ...]
    """The messages that hold a whole, unfiltered reply."""
    signed: ast.AST | None
    """Where a signature is read from a reply, if requests send it back, or else where LangGraph is given a reply."""
    names_signature: bool
    """Whether any code that the messages pass through handles signatures, which it may keep in ways not seen here."""
    names_thinking: bool
    """Whether that code tests if a block is a thinking block."""
    strip: ast.AST | None
    """A test that filters the thinking blocks out of every request."""
    caching: bool
    has_tool_loop: bool
    models: tuple[str, ...]
    """The model names that the requests spell out. An empty string stands for a model that is chosen elsewhere."""

    @property
    def thinking(self) -> ast.AST | None:
        """A place where thinking enters a history that goes through this adapter, if there is one."""
        return next(iter(self.whole), self.signed)


def adapter_of(history: History) -> Adapter:
    code = list(_code(history))
    words = {word for scope in code for word in words_in(scope)}
    models = tuple(dict.fromkeys(name for request in history.requests for name in _models(history, request.node)))
    has_tool_loop = not words.isdisjoint(
        ("tool_result", "tool_call_id", "toolResult", "ToolResultBlockParam", "tool_calls")
    )
    carried = [node for scope in code if not SIGNED.isdisjoint(words_in(scope)) for node in _signatures(scope)]
    taken = [node for node in carried if _is_taken_from_reply(history, node)]
    signed = taken[0] if taken and _sends_signatures(history, carried) else next(_graph_replies(history), None)
    compared = (
        test for scope in code if not THINKING.isdisjoint(words_in(scope)) for test in tree.within(scope, ast.Compare)
    )
    names_thinking = any(not THINKING.isdisjoint(map(tree.text_of, tree.walk(test))) for test in compared)
    whole = tuple(whole_replies(history))
    return Adapter(
        whole,
        signed,
        bool(carried),
        names_thinking,
        next(_strips(history), None),
        not CACHING.isdisjoint(words),
        has_tool_loop,
        models,
    )


def _code(history: History) -> Iterator[ast.AST]:
    """The modules of the requests, the functions that the messages pass through, and those that receive a message."""
    yield from dict.fromkeys(module_of(request.node).tree for request in history.requests)
    scopes = {*history.functions, *(scope_of(alias.node) for alias in history.aliases if alias.depth)}
    yield from sorted((scope for scope in scopes if isinstance(scope, Function)), key=tree.order)


def _signatures(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes that pass a thinking signature on. Conditions and signatures of other kinds are left out."""
    for node in tree.walk(scope):
        if word_of(node) in SIGNED and (not isinstance(node, ast.Name) or "Block" in node.id) and not _is_tested(node):
            yield from [node] if any(map(THINKS.search, words_in(scope_of(node)))) else ()


def _is_taken_from_reply(history: History, node: ast.AST) -> bool:
    """Whether the node names a library's block type, or reads a signature outside a loop over the history."""
    read = node if isinstance(node, ast.Attribute) else parent(node) or node
    if isinstance(node, ast.Name):
        return bool(history.flow.symbols.external_name(node))
    is_read = tree.key_of(read) is not None and tree.is_loaded(read) and not is_self(getattr(read, "value", read))
    return (is_read or tree.text_of(node) in THINKING) and not history.is_in_message_loop(node)


def _is_tested(node: ast.AST) -> bool:
    tests = (getattr(outer, "ifs", None) or [getattr(outer, "test", None)] for outer in tree.around(node))
    return any(test and tree.contains(test, node) for group in tests for test in group)


def _sends_signatures(history: History, carried: list[ast.AST]) -> bool:
    """Whether signatures reach the request. A converter that rebuilds each reply must put them back in."""
    built = [node for node, states in history.messages.items() if not any(state.is_stored for state in states)]
    replies = [node for node in built if role_of(node) == "assistant" and history.is_in_message_loop(node)]
    functions = history.calls.reached({scope_of(reply) for reply in replies}, HELPER_DEPTH)
    is_in_block = any(tree.text_of(tree.entry(parent(node) or node, "type")) in THINKING for node in carried)
    return not replies or is_in_block or any(scope_of(node) in functions for node in carried)


def _strips(history: History) -> Iterator[ast.AST]:
    """The unconditional filters of thinking blocks in the functions that build messages and in their helpers."""
    builders = {scope_of(message) for message in history.messages if not history.flow.vendors.is_foreign(message)}
    for function in sorted(history.calls.reached(builders, 1), key=tree.order):
        tests = (test for test in tree.within(function, ast.Compare) if _leaves_out_thinking(history, test))
        yield from (test for test in tests if _always_runs(history, test))


def _leaves_out_thinking(history: History, test: ast.Compare) -> bool:
    if not any("thinking" in words_in(value) for value in history.flow.constants(test.comparators[0])):
        return False
    branch = tree.statement_of(test)
    if isinstance(test.ops[0], ast.NotIn | ast.NotEq):
        return isinstance(parent(test), ast.comprehension)
    return isinstance(branch, ast.If) and branch.test is test and isinstance(branch.body[0], ast.Continue | ast.Pass)


def _always_runs(history: History, node: ast.AST, depth: int = 2) -> bool:
    """Whether the node runs on the way to a request, under conditions that only test the kind of message or block."""
    tests = (condition.test for condition in conditions(node))
    if not all(not words_in(test).isdisjoint(("role", "type", "isinstance", "content")) for test in tests):
        return False
    function = scope_of(node)
    callers = history.calls.callers(function) if isinstance(function, tree.Def) and depth else []
    is_kept = any(state.is_stored for state in history.lists.get(node, ()))
    is_on_the_way = not is_kept and any(tree.contains(function, send) for send in history.sends)
    return is_on_the_way or not depth or any(_always_runs(history, caller.call, depth - 1) for caller in callers)


def _graph_replies(history: History) -> Iterator[ast.AST]:
    """The replies that a LangGraph node returns as `{"messages": [reply]}`, which the graph stores unchanged."""
    for send in history.sends:
        updates = (tree.entry(result, "messages") for result in tree.results_of(scope_of(send)))
        replies = (reply for update in updates if isinstance(update, ast.List) for reply in update.elts)
        yield from (reply for reply in replies if send in values_of(reply))


def whole_replies(history: History) -> Iterator[ast.AST]:
    requests = {request.node for request in history.requests}
    for node in (message for message in history.messages if not _is_from_other_adapter(history, message)):
        contents = _contents(node) if role_of(node) == "assistant" else []
        dumped = tree.receiver_of(node) if isinstance(node, ast.Call) else None
        values = values_of(dumped or node) if isinstance(node, ast.expr) else []
        is_choice = any(map(_is_choice, values)) and any(request.is_routed for request in history.requests)
        if node in requests or is_choice or any(_is_whole(history, content) for content in contents):
            yield node


def _is_from_other_adapter(history: History, reply: ast.AST) -> bool:
    """Whether another vendor's adapter keeps the reply, in a format that does not fit these requests."""
    if module_of(reply) is module_of(history.requests[0].node):
        return False
    is_gateway = all(request.is_routed and not request.is_guessed for request in history.requests)
    return vendor_of(reply) == "claude" and is_gateway or history.flow.vendors.is_named_for_other(reply)


def _contents(reply: ast.AST) -> list[ast.expr]:
    """The expressions that may hold a reply's blocks: `content`, or a list comprehension passed under any name."""
    blocks = (
        [argument for argument in tree.arguments_of(reply) if isinstance(argument, ast.ListComp)]
        if isinstance(reply, ast.Call)
        else []
    )
    return [*filter(None, [tree.entry(reply, "content")]), *blocks]


def _is_choice(node: ast.expr) -> bool:
    """Whether the node is `response.choices[0].message`, in which LiteLLM and the gateways keep the thinking."""
    owners = values_of(node.value) if isinstance(node, ast.Attribute | ast.Subscript) else []
    return tree.key_of(node) == "message" and any("choices" in words_in(owner) for owner in owners)


def is_opaque(history: History, reply: ast.AST) -> bool:
    """Whether the reply's content is a list of blocks that other code built."""
    content = tree.entry(reply, "content")
    values = values_of(content) if content else []
    return any(
        tree.key_of(value) == "content"
        and not any(inner in history.items for inner in tree.walk(value))
        and "choices" not in words_in(value)
        and _declares_list(history, value)
        for value in values
    )


def _declares_list(history: History, content: ast.expr) -> bool:
    fields = history.flow.typing.fields(content.value, "content") if isinstance(content, ast.Attribute) else []
    holders = (parent(target) for field in fields if field.owner for target in own_targets(field.owner, "content"))
    return any(
        isinstance(statement, ast.AnnAssign) and "list" in ast.unparse(statement.annotation).lower()
        for statement in holders
    )


def _is_whole(history: History, content: ast.expr, depth: int = 3) -> bool:
    """Whether the content has every block of a reply."""
    for value in values_of(content) if depth else ():
        if isinstance(value, ast.Attribute | ast.Subscript | ast.Call) and tree.key_of(value) == "content":
            return not _is_text(history, value)
        if isinstance(value, Comprehension) and not value.generators[0].ifs:
            return _is_whole(history, value.generators[0].iter, depth - 1)
        if (
            isinstance(value, ast.Call)
            and any(_is_whole(history, argument, depth - 1) for argument in value.args)
            and _keeps_all(history, value)
        ):
            return True
        if tree.is_empty(value) and any(takes_any_block(operand) for operand in operands_of(content)):
            return True
        if isinstance(value, ast.Name):
            given = (
                argument
                for step, _ in history.flow.steps(history.flow.whole(value))
                for _, argument in history.flow.arguments(step)
            )
            return any(
                isinstance(argument.node, ast.expr) and _is_whole(history, argument.node, depth - 1)
                for argument in given
            )
    return False


def _is_text(history: History, content: ast.expr) -> bool:
    """Whether `content` is read from a stored message or another object that is not a reply from Claude."""
    owner = getattr(content, "value", None) or (tree.receiver_of(content) if isinstance(content, ast.Call) else None)
    return owner is not None and (owner in history.items or not _is_claude_reply(history, owner))


def _is_claude_reply(history: History, owner: ast.expr, depth: int = HELPER_DEPTH) -> bool:
    """Whether the object may be a reply from Claude: not a dict, an instance of a project class or an OpenAI choice."""
    if classes(history.flow.typing.of(owner)) or "choices" in words_in(owner):
        return False
    values = [value for value in values_of(owner) if value is not owner]
    callees = [callee for callee, _ in history.calls.callees(owner)] if isinstance(owner, ast.Call) else []
    values += [result for callee in callees for result in tree.results_of(callee) if not tree.is_empty(result)]
    if isinstance(owner, ast.Dict) or any(isinstance(callee, ast.ClassDef) for callee in callees):
        return False
    return not values or not depth or any(_is_claude_reply(history, value, depth - 1) for value in values)


def _keeps_all(history: History, call: ast.Call) -> bool:
    helpers = [callee for callee, _ in history.calls.callees(call)]
    return any(map(takes_any_block, (node for helper in helpers for node in tree.walk(helper)))) or (
        not helpers and tree.last_name(call) in DUMPS
    )


def takes_any_block(node: ast.AST) -> bool:
    """Whether the node is a loop variable that is appended or dumped, with no test for `text` or `tool_use`."""
    loops = (
        [outer for outer in tree.around(node) if isinstance(outer, tree.For | Comprehension)]
        if isinstance(node, ast.Name)
        else []
    )
    targets = (clause.target for loop in loops[:1] for clause in getattr(loop, "generators", [loop]))
    if not any(tree.same(target, node) for target in targets) or not tree.is_loaded(node):
        return False
    is_kept = tree.last_name(tree.method_call(node)) in DUMPS or tree.last_name(parent(node)) in ("append", *DUMPS)
    inner, tests = node, []
    for outer in tree.around(node):
        tests += [outer.test] if isinstance(outer, ast.If) and inner in outer.body else []
        inner = outer
    guards = (guard for guard in tree.guards_before(node) if tree.contains(loops[0], guard))
    tests += [guard for guard in guards if isinstance(guard, ast.Compare) and isinstance(guard.ops[0], ast.NotEq)]
    tests += [test for clause in getattr(loops[0], "generators", ()) for test in clause.ifs]
    return is_kept and all({"text", "tool_use"}.isdisjoint(words_in(test)) for test in tests)


def _models(history: History, request: ast.AST) -> list[str]:
    model = tree.entry(request, "model")
    values = history.flow.constants(model) if model else []
    return [tree.text_of(value) or "" for value in values] or [""]
