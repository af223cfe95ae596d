"""Follows one parameter of a request, such as its model, back to the places where its value is written out."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.types import Field, is_self
from prefixlint.analyzer.frontend.facts.variables import Path, Variable, mentions
from prefixlint.analyzer.libraries.catalog import request_calls
from prefixlint.analyzer.locator.flow import Flow, Move, Step, Value
from prefixlint.analyzer.locator.requests import Request
from prefixlint.analyzer.locator.vendors import Vendors

LONGEST_PATH = 5
MOST_VISITED = 2_000
MODEL_KEYS = ("model", "model_name", "model_id", "modelId")
FRAMEWORK_MODEL = re.compile(
    r"^langchain\w*\..*(ChatAnthropic\w*|ChatBedrock\w*|init_chat_model)$"
    r"|^pydantic_ai\.(agent\.)?Agent$|^strands\..*(Anthropic|Bedrock)Model$"
)
FRAMEWORK_METHODS = ("bind_tools", "bind", "invoke", "ainvoke", "stream", "astream")
SAME_VALUE = frozenset(
    {"lower", "strip", "removeprefix", "json", "parse", "get_final_message", "model_dump", "to_dict", "dict"}
    | set(FRAMEWORK_METHODS[:2])
)
"""Methods whose result stands for their receiver."""
Routes = dict[Value, Value | None]
"""Each value that was reached, mapped to the value that it flows into."""


@dataclass(frozen=True, eq=False)
class Sender:
    """A request, or a call that gives a framework's requests their parameters."""

    node: ast.expr
    body: ast.expr
    """The call or the dict that has the parameters."""
    models: tuple[Value, ...]
    messages: tuple[Value, ...] = ()


def find_senders(program: Program, flow: "ParameterFlow", requests: Iterable[Request]) -> Iterator[Sender]:
    for request in requests:
        body = request.body or request.node
        yield Sender(request.node, body, _models(body), request.messages)
    paths = program.project.files.matching(rb"langchain|pydantic_ai|strands|partial\(\s*[\w.]*\.messages\.")
    modules = (program.symbols.module(path) for path in paths if not program.project.is_test(path))
    for call in (call for module in modules if module for calls in module.calls.values() for call in calls):
        is_partial = tree.last_name(call) == "partial" and any(
            request_calls.is_sdk_turn(tree.dotted(given)) for given in call.args
        )
        if is_partial or is_framework_model(program, call):
            yield Sender(call, call, _models(call))
        elif tree.last_name(call) in FRAMEWORK_METHODS and (receiver := tree.receiver_of(call)):
            made = (value.node for value in flow.routes([Value(receiver)]))
            makers = [node for node in made if isinstance(node, ast.Call) and is_framework_model(program, node)]
            if makers:
                models = tuple(model for maker in makers for model in _models(maker))
                yield Sender(call, call, models, tuple(map(Value, call.args[: "bind" not in tree.last_name(call)])))


def is_framework_model(program: Program, call: ast.Call) -> bool:
    return bool(FRAMEWORK_MODEL.search(program.symbols.external_name(call.func)))


def _models(body: ast.expr) -> tuple[Value, ...]:
    named = tuple(value for key in MODEL_KEYS for value in given_at(body, (key,)))
    return named or tuple(map(Value, body.args[:1] if isinstance(body, ast.Call) else ()))


def given_at(body: ast.AST, path: Path) -> list[Value]:
    """What a dict holds under these keys, or what a call's keywords do."""
    if not isinstance(body, ast.Call):
        return [Value(body, path)]
    named = [Value(given.value, path[1:]) for given in body.keywords if given.arg == path[0]]
    return named or [Value(given.value, path) for given in body.keywords if not given.arg]


class ParameterFlow(Flow):
    """Follows a value backward for as long as it is unchanged, and only through code for which `may_run` holds."""

    reads_tables = True

    def __init__(self, program: Program, vendors: Vendors, may_run: Callable[[ast.AST], bool] = lambda _: True) -> None:
        super().__init__(program, vendors)
        self.may_run = may_run

    def simplify(self, value: Value) -> Value | None:
        is_ruled_out = isinstance(value.node, ast.AST) and not self.may_run(value.node)
        return None if len(value.path) > LONGEST_PATH or is_ruled_out else value

    def find_steps(self, node: ast.AST | Field | Variable, path: Path) -> Iterator[Step]:
        yield from super().find_steps(node, path)
        if isinstance(node, ast.arg) and (default := tree.default_of(node)):
            yield Value(default, path), Move.LOCAL

    def writes(self, use: ast.AST, path: Path) -> Iterator[Value]:
        for alias in (use, *(self.lent_as(use) if path else ())):
            yield from super().writes(alias, path)

    def lent_as(self, argument: ast.AST) -> list[ast.Name]:
        """The reads of the parameter that receives this argument."""
        receivers = self.calls.receivers(argument) if tree.call_with(argument) else ()
        variables = (Variable(tree.scope_of(given), given.arg) for given in receivers if isinstance(given, ast.arg))
        return [mention for variable in variables for mention in mentions(variable) if tree.is_loaded(mention)]

    def attribute(self, node: ast.AST, receiver: ast.expr, name: str, path: Path) -> Iterator[Step]:
        yield from super().attribute(node, receiver, name, path)
        if not is_self(receiver) and not self.symbols.external_name(receiver):
            yield Value(receiver, (name, *path)), Move.LOCAL

    def operands(self, node: ast.AST, path: Path) -> Iterator[Value]:
        if isinstance(node, ast.JoinedStr) and not path:  # A vendor's prefix ahead of a model.
            yield from (Value(part.value) for part in node.values[-1:] if isinstance(part, ast.FormattedValue))
        if not isinstance(node, ast.Call):
            return
        name, receiver = tree.last_name(node), tree.receiver_of(node)
        yield from given_at(node, path) if path else ()
        if name in SAME_VALUE and receiver:
            yield Value(receiver, path)
        elif name in ("str", "dumps", "loads", "asdict", "getenv", "get", "Field"):
            yield from (Value(given, path) for given in node.args[name.startswith("get") :])
            yield from (Value(given.value, path) for given in node.keywords if given.arg == "default")

    def routes(self, starts: Iterable[Value], most: int = MOST_VISITED) -> Routes:
        """Walks back from `starts`. Within a function entered by a call, a parameter does not lead to other callers."""
        found: Routes = dict.fromkeys(filter(None, map(self.simplify, starts)))
        queue = [(value, False) for value in found]
        seen = set(queue)
        for value, is_inside in queue:
            if len(seen) >= most:
                break
            steps = [
                (source, is_inside if move is Move.LOCAL else move is Move.CALL) for source, move in self.steps(value)
            ]
            steps += [(source, False) for _, source in self.arguments(value)] if not is_inside else []
            for step in (step for step in steps if step not in seen):
                found.setdefault(step[0], value)
                seen.add(step)
                queue.append(step)
        return found


def route_to(routes: Routes, end: Value) -> list[Value]:
    """The chain of values from where `end` is written to where it is used."""
    found = [end]
    while (following := routes[found[-1]]) is not None:
        found.append(following)
    return found
