"""Finds histories by what they hold, where no flow leads from a request: through events, plug-ins or a store."""

import ast
import re
from collections.abc import Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.dependence import operands_of
from prefixlint.analyzer.frontend.facts.module import Module
from prefixlint.analyzer.frontend.facts.tree import Def, parent
from prefixlint.analyzer.frontend.facts.types import is_self, own_targets
from prefixlint.analyzer.frontend.facts.variables import Variable, mentions
from prefixlint.analyzer.frontend.facts.words import words_in
from prefixlint.analyzer.frontend.memo import remembered
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.messages import MessageFlow, role_of
from prefixlint.analyzer.locator.vendors import vendor_of

MESSAGE_LIST = re.compile(r"(?i:list|sequence)\[[\w.'\"]*Message\w*['\"]?\]")


def find(flow: MessageFlow, located: set[ast.AST]) -> Iterator[Value]:
    """The holders and passes in functions that are not among those located."""
    modules = flow.symbols.naming("role") + flow.symbols.naming("Message")
    for module in dict.fromkeys(modules):
        functions = (one for group in module.definitions.values() for one in group if isinstance(one, Def))
        for function in (one for one in functions if one not in located and vendor_of(one) != "other"):
            yield from _results(flow, function)
            yield from _holders(flow, module, function)


def _results(flow: MessageFlow, function: Def) -> Iterator[Value]:
    """A pass takes messages and gives messages back, which a caller puts in their place."""
    given = [one for one in tree.parameters(function) if _holds_messages(one)]
    exits = tree.results_of(function) if given and not _gives_other_records(flow, function) else []
    if exits and (_is_plug_in(function) or any(_replaces_argument(one.call) for one in flow.calls.callers(function))):
        for result in exits:
            yield Value(result.elts[0] if isinstance(result, ast.Tuple) and result.elts else result)


def _gives_other_records(flow: MessageFlow, function: Def) -> bool:
    """Whether it is declared to give a list of some class that has neither a role nor the name of a message."""
    element = function.returns.slice if isinstance(function.returns, ast.Subscript) else None
    declared = [cls for cls in (flow.symbols.resolve(element) if element else ()) if isinstance(cls, ast.ClassDef)]
    bases = [base for cls in declared for base in flow.symbols.ancestry(cls)]
    return bool(bases) and not any(own_targets(base, "role") or "Message" in base.name for base in bases)


def _is_plug_in(function: Def) -> bool:
    """A factory gives it out, and it is declared to take one list of messages and to give another."""
    is_pass = len(function.args.args) == 1 and function.returns and MESSAGE_LIST.search(ast.unparse(function.returns))
    outer = tree.scope_of(function)
    return bool(is_pass) and isinstance(outer, Def) and function.name in map(tree.last_name, tree.results_of(outer))


def _holds_messages(given: ast.arg) -> bool:
    if given.annotation and MESSAGE_LIST.search(ast.unparse(given.annotation)):
        return True
    roles = _roles(tree.scope_of(given))
    uses = set(mentions(Variable(tree.scope_of(given), given.arg))) if roles else set()
    return not is_self(given) and any(not uses.isdisjoint(operands_of(one)[:12]) for one in roles)


@remembered
def _roles(function: ast.AST) -> list[ast.expr]:
    module = tree.module_of(function)
    named = (*module.strings.get("role", ()), *module.attributes.get("role", ()))
    if not any(tree.contains(function, one) for one in named):
        return []
    return [one for one in tree.within(function, ast.expr) if tree.key_of(one) == "role"]


def _replaces_argument(call: ast.Call) -> bool:
    """`x = f(x)`, or a result that goes into a field."""
    statement = tree.statement_of(call)
    targets = [one for target in getattr(statement, "targets", ()) for one in getattr(target, "elts", [target])]
    given = {ast.unparse(one) for one in tree.arguments_of(call)}
    return any(isinstance(one, ast.Attribute) or ast.unparse(one).removesuffix("[:]") in given for one in targets)


def _holders(flow: MessageFlow, module: Module, function: Def) -> Iterator[Value]:
    """A field of its own class that a method appends messages to."""
    appends = (one for one in module.calls.get(function, ()) if tree.last_name(one) == "append" and one.args)
    for call in appends:
        target = tree.receiver_of(call)
        if isinstance(target, ast.Attribute) and is_self(target.value):
            has_messages = _is_declared(target) or role_of(call.args[0]) is not None
            fields = flow.typing.fields(target.value, target.attr)
            yield from map(Value, fields) if has_messages and _is_read_whole(flow, target) else ()


def _is_declared(field: ast.Attribute) -> bool:
    cls = tree.class_of(field)
    statements = map(parent, own_targets(cls, field.attr) if cls else ())
    annotations = (one.annotation for one in statements if isinstance(one, ast.AnnAssign))
    return any(MESSAGE_LIST.search(ast.unparse(one)) for one in annotations)


def _is_read_whole(flow: MessageFlow, target: ast.Attribute) -> bool:
    """A list that is only shown, or turned into text, is never given out."""
    statements = (tree.statement_of(use) for use in flow.typing.uses(target) if tree.is_loaded(use))
    return any(isinstance(one, ast.Return) and not words_in(one) & {"join", "len"} for one in statements)
