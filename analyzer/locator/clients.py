"""Finds where a library's clients are built, and which of them a request is made on."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from prefixlint.analyzer.frontend import guarding
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.lowering import lifted
from prefixlint.analyzer.frontend.facts.module import Module
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.symbols import External
from prefixlint.analyzer.frontend.facts.tree import Def, Function, module_of, parent, scope_of
from prefixlint.analyzer.frontend.facts.types import Field, is_self
from prefixlint.analyzer.frontend.facts.variables import Path, Variable, mentions, variable_of
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.locator.flow import LOOKUPS, Flow, Move, Step, Value

RESOURCES = frozenset(
    {"beta", "messages", "with_raw_response", "with_streaming_response", "with_options", "with_middleware", "copy"}
    | {"create", "stream", "parse", "count_tokens", "tool_runner", "thread", "post", "request", "build_request"}
)
"""The attributes on the way from a client to its request."""
MOST_STEPS = 400


def references(program: Program, modules: Iterable[Module], package: str, names: Iterable[str]) -> Iterator[ast.expr]:
    """Each reference in the modules to these members of a package, also under an alias that another file imports."""
    wanted = list(names)
    pending = [(module, name) for module in modules for name in wanted]
    for module, name in pending:
        aliases = [
            alias for alias, origins in module.imports.items() if any(origin.member == name for origin in origins)
        ]
        for alias in (alias for alias in aliases if alias != name):
            importers = (other for other in program.symbols.naming(alias) if (other, alias) not in pending)
            pending += [(other, alias) for other in importers]
        for node in (*module.names.get(name, ()), *module.attributes.get(name, ())):
            if tree.is_loaded(node) and _is_from(program, node, package, wanted):
                yield node


def _is_from(program: Program, node: ast.expr, package: str, names: list[str]) -> bool:
    """Whether the node is one of the package's `names`. A lazily loaded package is recognised by spelling alone."""
    if symbols := program.symbols.resolve(node):
        outside = (symbol.name for symbol in symbols if isinstance(symbol, External))
        stars = [f"{origin.module}." for origin in module_of(node).imports.get("*", ())]
        spellings = (star * ("." not in name) + name for name in outside for star in ("", *stars))
        return any(name.startswith(f"{package}.") and name.rpartition(".")[2] in names for name in spellings)
    if not isinstance(node, ast.Attribute):
        return False
    holder = node.value.id if isinstance(node.value, ast.Name) else tree.last_name(node.value)
    return package in f"{holder}.{node.attr}".lower()


def constructions(program: Program, classes: Iterable[ast.expr]) -> Iterator[ast.Call]:
    """The calls that instantiate these classes, also where a class is first held as a value or subclassed."""
    pending: list[ast.AST] = list(classes)
    for use in islice(pending, len(pending) + MOST_STEPS):
        if call := tree.call_of(use):
            yield call
        else:
            pending += [other for other in _onward(program, use) if other not in pending]


def _onward(program: Program, use: ast.AST) -> Iterator[ast.AST]:
    holder, lookup = parent(use), tree.method_call(use)
    is_table = isinstance(holder, ast.Subscript) and holder.value is use
    if holder and (is_table or isinstance(holder, ast.IfExp | ast.BoolOp | ast.Dict | ast.List | ast.Tuple)):
        yield holder
    elif lookup and tree.last_name(lookup) in LOOKUPS:
        yield lookup
    elif isinstance(holder, ast.Assign | ast.AnnAssign) and holder.value is use:
        targets = holder.targets if isinstance(holder, ast.Assign) else [holder.target]
        yield from (read for target in targets for read in _reads(program, target))
    elif isinstance(holder, ast.ClassDef) and use in holder.bases:
        yield from program.symbols.references(holder)
    elif isinstance(holder, ast.Return) and isinstance(function := scope_of(holder), Def):
        yield from (invocation.call for invocation in program.calls.callers(function))
    elif isinstance(holder, ast.arguments):
        defaulted = (
            given for given in (*holder.posonlyargs, *holder.args, *holder.kwonlyargs) if tree.default_of(given) is use
        )
        yield from (read for given in defaulted for read in _reads(program, given))
    elif call := tree.call_with(use):
        yield from [call] if tree.last_name(call) in ("partial", *LOOKUPS) else ()
        yield from (read for receiver in program.calls.receivers(use) for read in _reads(program, receiver))


def _reads(program: Program, target: ast.AST | Field) -> Iterator[ast.AST]:
    for place in _places(program, target):
        if isinstance(place, Field):
            yield from filter(tree.is_loaded, program.typing.accesses(place))
        else:
            is_local = isinstance(place.scope, Function)
            yield from filter(tree.is_loaded, mentions(place) if is_local else program.symbols.references(place))


def _places(program: Program, target: ast.AST | Field) -> Sequence[Field | Variable]:
    match target:
        case Field():
            return [target]
        case ast.arg(arg=name):
            return [Variable(scope_of(target), name)]
        case ast.Attribute(value=owner, attr=name):
            return program.typing.fields(owner, name)
        case ast.Name(id=name):
            scope = variable_of(target).scope
            return program.typing.field(scope, name) if isinstance(scope, ast.ClassDef) else [Variable(scope, name)]
        case ast.Tuple(elts=elements):
            return [place for element in elements for place in _places(program, element)]
    return []


def is_guard_call(program: Program, node: ast.AST | None, function: str = guarding.FOR_CLIENT) -> bool:
    return isinstance(node, ast.Call) and guarding.means(program.symbols.external_name(node.func), function)


def wraps_client(program: Program, call: Node) -> bool:
    """Whether the call is `guard(client)`."""
    is_possible = len(call.kids) == 2 and call.source.places(guarding.MODULE)
    return bool(is_possible) and is_guard_call(program, lifted(program.project, call))


class ClientFlow(Flow):
    """Follows the method of a request back to its client."""

    reads_tables = True

    def find_steps(self, node: ast.AST | Field | Variable, path: Path) -> Iterator[Step]:
        if (
            isinstance(node, ast.Attribute)
            and node.attr in RESOURCES
            and tree.is_loaded(node)
            and not is_self(node.value)
        ):
            return iter([(Value(node.value, path), Move.LOCAL)])
        return super().find_steps(node, path)

    def operands(self, node: ast.AST, path: Path) -> Iterable[Value]:
        """Looks through a call to its first argument, since a library that traces or patches a client returns it."""
        if not isinstance(node, ast.Call) or path:
            return []
        return map(Value, [*node.args[:1], *[node.func] * (tree.last_name(node) in RESOURCES)])

    def sources(self, method: ast.expr, built: Iterable[ast.Call]) -> list[ast.Call]:
        """The calls in `built` that may make the method's client, and the guard calls at which the walk stops."""
        pending, ends, found = [Value(method)], set(built), []
        for value in islice(pending, MOST_STEPS):
            if isinstance(value.node, ast.Call) and (value.node in ends or is_guard_call(self.program, value.node)):
                found.append(value.node)
                continue
            earlier = [*(other for other, _ in self.steps(value)), *(other for _, other in self.arguments(value))]
            pending += [other for other in dict.fromkeys(earlier) if other not in pending]
        return found if len(pending) <= MOST_STEPS else []
