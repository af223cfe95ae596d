"""Finds the requests to Claude, and the expressions that give each its messages, system prompt and tools."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from prefixlint.analyzer.contract.models import is_other_vendor
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.module import Module, children
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.tree import parent
from prefixlint.analyzer.frontend.facts.types import is_self, own_targets
from prefixlint.analyzer.frontend.facts.variables import assigned, mentions, values_of, variable_of
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.project import CLAUDE as NAMES_CLAUDE
from prefixlint.analyzer.libraries.catalog import request_calls
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.request_files import RequestMethods
from prefixlint.analyzer.locator.vendors import CLAUDE, Vendors, vendor_of

NO_REQUEST = re.compile(r"count_tokens|token_counter|completions\.|partial$|ollama|threads\.")
ON_A_CLIENT = (request_calls.UNSEEN_ROUTER, request_calls.CHAT_COMPLETIONS, request_calls.CONVERSE)
PARTS = {"messages": ("messages",), "system": ("system",), "tools": ("tools", "toolConfig")}


@dataclass(frozen=True, eq=False)
class Request:
    node: ast.expr
    """The call, or a body that was not seen being sent."""
    messages: tuple[Value, ...]
    system: tuple[Value, ...] = ()
    tools: tuple[Value, ...] = ()
    is_routed: bool = True
    """Whether the request goes through a library that serves many vendors."""
    is_override: bool = False
    """Whether the request only replaces parts of one that a framework has made."""
    body: ast.expr | None = None
    """The call, the dict or the variable that holds the request's parameters."""
    is_guessed: bool = False
    """Whether the node is taken for a request only because of the names of its arguments."""


def find_requests(program: Program, files: Mapping[str, RequestMethods]) -> list[Request]:
    modules = (program.symbols.module(path) for path in sorted(files) if not program.project.is_test(path))
    found = (request for module in modules if module for request in _calls(program, module, files[module.path]))
    return [request for request in found if not _names_other_model(request.node)]


def _calls(program: Program, module: Module, sought: RequestMethods) -> Iterator[Request]:
    for call in (call for group in module.calls.values() for call in group):
        has_messages = any(keyword.arg in (None, "messages") for keyword in call.keywords)
        if has_messages and any(_sends(program, callee, sought) for callee in (call.func, *call.args[:2])):
            yield _request(call, call)
        elif body := _posted(call):
            yield _request(call, body)
        elif _is_positional_request(program, call, sought):
            yield replace(_request(call, call), messages=(Value(call.args[1]),))


def _is_positional_request(program: Program, call: ast.Call, sought: RequestMethods) -> bool:
    """Whether it is a library's call like `completion(model, messages)`, and may go to Claude."""
    if len(call.args) < 2 or tree.last_name(call) not in sought.of_libraries:
        return False
    return any(map(_is_routed, _spellings(program, call.func))) and not _is_other_model(call.args[0])


def _is_routed(name: str) -> bool:
    return any(call.search(name) for call in request_calls.MODEL_THEN_MESSAGES)


def _posted(call: ast.Call) -> ast.expr | None:
    """The JSON body, if the call is an HTTP POST to `/v1/messages`."""
    url = call.args[0] if call.args and tree.last_name(call) == "post" else None
    is_ours = url is not None and any(word.endswith("/v1/messages") for word in words_in(url))
    body = tree.entry(call, "json") if is_ours else None
    return body if isinstance(body, ast.Name | ast.Dict) else None


def _sends(program: Program, callee: ast.expr, sought: RequestMethods) -> bool:
    if isinstance(callee, ast.Call) and len(callee.args) == 1:  # A decorator that is applied by hand.
        return _sends(program, callee.args[0], sought)
    if not isinstance(callee, ast.Name | ast.Attribute):
        return False
    if isinstance(callee, ast.Attribute) and callee.attr not in sought.methods:
        return False
    for name in _spellings(program, callee):
        is_sought = name.rpartition(".")[2] in sought.of_libraries and any(call.search(name) for call in ON_A_CLIENT)
        if request_calls.is_sdk_turn(name) or _is_routed(name) or (is_sought and not program.calls.targets(callee)):
            return True
    return False


def _spellings(program: Program, node: ast.expr, depth: int = 0) -> Iterator[str]:
    """The dotted names that the node may stand for, with variables and fields replaced by their assigned values."""
    yield program.symbols.external_name(node) or tree.dotted(node)
    given: list[ast.expr] = []
    if isinstance(node, ast.IfExp | ast.BoolOp):
        given = [node.body, node.orelse] if isinstance(node, ast.IfExp) else node.values
    elif isinstance(node, ast.Name):
        given = [value for value in values_of(node) if value is not node]
    elif isinstance(node, ast.Attribute):
        yield from (f"{owner}.{node.attr}" for owner in _spellings(program, node.value, depth))
        cls = tree.class_of(node) if is_self(node.value) else None
        given = [source[0] for target in (own_targets(cls, node.attr) if cls else ()) if (source := assigned(target))]
    for value in given if depth < 3 else ():
        yield from _spellings(program, value, depth + 1) if not isinstance(value, ast.Call) else ()


def _request(node: ast.expr, source: ast.expr) -> Request:
    """Builds the request at `node` from `source`: a call, a dict display, or the variable that holds one."""

    def values(keys: tuple[str, ...]) -> tuple[Value, ...]:
        if not isinstance(source, ast.Call):
            return tuple(Value(source, (key,)) for key in keys)
        given = tuple(Value(argument) for key in keys if (argument := tree.entry(source, key)))
        return given or tuple(
            Value(keyword.value, (key,)) for keyword in source.keywords if not keyword.arg for key in keys
        )

    messages, system, tools = map(values, PARTS.values())
    callee = (
        node.func.args[0] if isinstance(node, ast.Call) and isinstance(node.func, ast.Call) and node.func.args else node
    )
    is_direct = request_calls.is_sdk_turn(tree.dotted(callee)) or tree.last_name(node) == "post"
    return Request(node, messages, system, tools, is_routed=not is_direct, body=source)


def _names_other_model(node: ast.expr) -> bool:
    return _is_other_model(tree.entry(node, "model"))


def _is_other_model(model: ast.expr | None) -> bool:
    names = [tree.text_of(value) for value in values_of(model)] if model else []
    return bool(names) and all(name and is_other_vendor(name) for name in names)


def find_bodies(program: Program) -> Iterator[Request]:
    """The dicts and library calls that have `messages` and a model in code for Claude, however they are then sent."""
    for module in program.symbols.naming("messages", among=set(program.project.files.matching(NAMES_CLAUDE))):
        keys = (*module.strings.get("messages", ()), *module.keywords.get("messages", ()))
        for body in (holder for holder in map(parent, keys) if isinstance(holder, ast.Dict | ast.Call)):
            has_model = any(tree.entry(body, key) for key in ("model", "max_tokens", "anthropic_version"))
            is_own = isinstance(body, ast.Call) and program.calls.callees(body)
            if has_model and not is_own and tree.entry(body, "messages") and _is_for_claude(body):
                yield replace(_request(body, _last_use(body)), is_guessed=True)


def _is_for_claude(body: ast.expr) -> bool:
    if NO_REQUEST.search(tree.dotted(body)) or _names_other_model(body):
        return False
    return vendor_of(body) == "claude" or (
        not vendor_of(body) and _names_claude(tree.class_of(body) or tree.module_of(body).tree)
    )


@memoized
def _names_claude(scope: ast.AST) -> bool:
    # Gathering all the words of a large module is slow, and one statement usually settles the question.
    words = (word for part in children(scope) for word in words_in(part))
    return any(" " not in word and CLAUDE.search(word) for word in words)


def _last_use(body: ast.expr) -> ast.expr:
    """The last mention of the body's variable, or else the body, since keys are often added after it is made."""
    holder = parent(body)
    targets = holder.targets if isinstance(holder, ast.Assign) else [getattr(holder, "target", None)]
    is_dict = isinstance(body, ast.Dict) or tree.last_name(body) == "dict"
    return mentions(variable_of(targets[0]))[-1] if is_dict and isinstance(targets[0], ast.Name) else body


def find_handovers(program: Program, vendors: Vendors) -> Iterator[Request]:
    """The calls that pass `messages` and another part of a request, for use where no request leads to a history."""
    for module in program.symbols.naming("messages") if program.project.files.matching(NAMES_CLAUDE) else ():
        for call in (
            holder for holder in map(parent, module.keywords.get("messages", ())) if isinstance(holder, ast.Call)
        ):
            has_part = any(tree.entry(call, key) for key in ("model", "tools", "system", "system_prompt"))
            is_other = vendor_of(call) == "other" or vendors.is_foreign(call) or _names_other_model(call)
            if has_part and not is_other and not NO_REQUEST.search(tree.dotted(call)):
                yield replace(_request(call, call), is_guessed=True)
