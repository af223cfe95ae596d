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
"""Under it, a `pre_model_hook` gives the messages to send."""
SYSTEM_KEYS = ("system_message", "system_prompt")


def find_requests(program: Program) -> Iterator[Request]:
    project = program.project
    paths = project.files.matching(rb"\.(?:a?invoke|a?stream|override)\b|@dynamic_prompt")
    for module in (program.symbols.module(one) for one in paths if not project.is_test(one)):
        yield from (*_runnables(program, module), *_middleware(module)) if module else ()


def _runnables(program: Program, module: Module) -> Iterator[Request]:
    """Models take a list of messages, and agents a dict that has one."""
    binds = filter(None, map(tree.call_of, module.attributes.get("bind_tools", ())))
    bound = tuple(Value(one) for call in binds for one in call.args[:1])
    for name in (one for method in sorted(RUNNABLE) for one in module.attributes.get(method, ())):
        call = tree.call_of(name)
        is_own = classes(program.typing.of(name.value))
        if call and call.args and not is_own and not isinstance(call.args[0], ast.Constant):
            yield Request(call, (Value(call.args[0]), Value(call.args[0], ("messages",))), tools=bound)


def _middleware(module: Module) -> Iterator[Request]:
    """It is handed each request on a thread, and hands on a changed one."""
    if "ModelRequest" not in module.imports and "AgentMiddleware" not in module.imports:
        return
    for call in filter(None, map(tree.call_of, module.attributes.get("override", ()))):
        messages, system, tools = (
            tuple(Value(one) for key in keys if (one := tree.entry(call, key)))
            for keys in (("messages",), SYSTEM_KEYS, ("tools",))
        )
        if (original := tree.receiver_of(call)) and (messages or system or tools):
            yield Request(call, messages or (Value(original, ("messages",)),), system, tools, is_override=True)
    for function in (one for one in module.exits if "dynamic_prompt" in tree.decorators(one)):
        given = tree.parameters(function)[:1] if isinstance(function, tree.Def) else []
        for result in tree.results_of(function):
            yield Request(result, tuple(Value(one, ("messages",)) for one in given), (Value(result),))


def find_graph_passes(program: Program, requests: list[Request]) -> Iterator[tuple[Request, list[Value]]]:
    """What LangGraph's prompt functions make of `state["messages"]`, with the request that stands for the graph."""
    graphs = [one for one in requests if tree.last_name(one.node) in RUNNABLE and not tree.entry(one.node, "messages")]
    modules = program.symbols.naming("messages", b"[\"']") if graphs else []
    results = [Value(result) for module in modules for one in _passes(module) for result in tree.results_of(one)]
    hooks = (parent(key) for module in modules for key in module.strings.get(HOOK_KEY, ()))
    results += [Value(hook, (HOOK_KEY,)) for hook in hooks if isinstance(hook, ast.Dict)]
    if results:
        yield graphs[0], results


def _passes(module: Module) -> Iterator[ast.AST]:
    reads = (one for one in map(parent, module.strings.get("messages", ())) if isinstance(one, ast.Subscript))
    states = (one.value for one in reads if isinstance(one.value, ast.Name))
    for function in dict.fromkeys(tree.scope_of(one) for one in states if parameter(variable_of(one))):
        if "Message" in ast.unparse(getattr(function, "returns", None) or ast.Constant("")):
            yield function
