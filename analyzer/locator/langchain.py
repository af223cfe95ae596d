"""Where a LangChain or LangGraph program's own code makes or alters a request."""

import ast
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.module import Module
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.tree import parent
from prefixlint.analyzer.frontend.facts.types import classes
from prefixlint.analyzer.frontend.facts.variables import parameter, variable_of
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.requests import Request

RUNNABLE = frozenset({"invoke", "ainvoke", "stream", "astream"})
HOOK_KEY = "llm_input_messages"
"""The key under which a `pre_model_hook` returns the messages to send."""
SYSTEM_KEYS = ("system_message", "system_prompt")


def find_requests(program: Program) -> Iterator[Request]:
    project = program.project
    paths = project.files.matching(rb"\.(?:a?invoke|a?stream|override)\b|@dynamic_prompt")
    for module in (program.symbols.module(path) for path in paths if not project.is_test(path)):
        yield from (*_runnables(program, module), *_middleware(module)) if module else ()


def _runnables(program: Program, module: Module) -> Iterator[Request]:
    """The `invoke` and `stream` calls. A model takes a list of messages, and an agent takes a dict that has one."""
    binds = filter(None, map(tree.call_of, module.attributes.get("bind_tools", ())))
    bound = tuple(Value(argument) for call in binds for argument in call.args[:1])
    for name in (member for method in sorted(RUNNABLE) for member in module.attributes.get(method, ())):
        call = tree.call_of(name)
        is_own = classes(program.typing.of(name.value))
        if call and call.args and not is_own and not isinstance(call.args[0], ast.Constant):
            yield Request(call, (Value(call.args[0]), Value(call.args[0], ("messages",))), tools=bound)


def _middleware(module: Module) -> Iterator[Request]:
    """The requests that agent middleware alters, with `request.override(...)` or `@dynamic_prompt`."""
    if "ModelRequest" not in module.imports and "AgentMiddleware" not in module.imports:
        return
    for call in filter(None, map(tree.call_of, module.attributes.get("override", ()))):
        messages, system, tools = (
            tuple(Value(argument) for key in keys if (argument := tree.entry(call, key)))
            for keys in (("messages",), SYSTEM_KEYS, ("tools",))
        )
        if (original := tree.receiver_of(call)) and (messages or system or tools):
            yield Request(call, messages or (Value(original, ("messages",)),), system, tools, is_override=True)
    for function in (function for function in module.exits if "dynamic_prompt" in tree.decorators(function)):
        given = tree.parameters(function)[:1] if isinstance(function, tree.Def) else []
        for result in tree.results_of(function):
            yield Request(result, tuple(Value(state, ("messages",)) for state in given), (Value(result),))


def find_graph_passes(program: Program, requests: list[Request]) -> Iterator[tuple[Request, list[Value]]]:
    """The results of LangGraph's prompt functions and pre-model hooks, with the request that stands for the graph."""
    graphs = [
        request
        for request in requests
        if tree.last_name(request.node) in RUNNABLE and not tree.entry(request.node, "messages")
    ]
    modules = program.symbols.naming("messages", b"[\"']") if graphs else []
    results = [
        Value(result) for module in modules for function in _passes(module) for result in tree.results_of(function)
    ]
    hooks = (parent(key) for module in modules for key in module.strings.get(HOOK_KEY, ()))
    results += [Value(hook, (HOOK_KEY,)) for hook in hooks if isinstance(hook, ast.Dict)]
    if results:
        yield graphs[0], results


def _passes(module: Module) -> Iterator[ast.AST]:
    reads = (holder for holder in map(parent, module.strings.get("messages", ())) if isinstance(holder, ast.Subscript))
    states = (read.value for read in reads if isinstance(read.value, ast.Name))
    for function in dict.fromkeys(tree.scope_of(state) for state in states if parameter(variable_of(state))):
        if "Message" in ast.unparse(getattr(function, "returns", None) or ast.Constant("")):
            yield function
