"""Finds histories by their contents, where events, plug-ins or a store hide the data flow to a request."""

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
from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.messages import MessageFlow, role_of
from prefixlint.analyzer.locator.vendors import vendor_of

MESSAGE_LIST = re.compile(r"(?i:list|sequence)\[[\w.'\"]*Message\w*['\"]?\]")


def find(flow: MessageFlow, located: set[ast.AST]) -> Iterator[Value]:
    """The holders, and the results of passes, in the functions that are not in `located`."""
    modules = flow.symbols.naming("role") + flow.symbols.naming("Message")
    for module in dict.fromkeys(modules):
        functions = (
            definition for group in module.definitions.values() for definition in group if isinstance(definition, Def)
        )
        for function in (
            function for function in functions if function not in located and vendor_of(function) != "other"
        ):
            yield from _results(flow, function)
            yield from _holders(flow, module, function)


def _results(flow: MessageFlow, function: Def) -> Iterator[Value]:
    """The function's results, if it is a pass: it takes messages and returns messages that replace them."""
    given = [parameter for parameter in tree.parameters(function) if _holds_messages(parameter)]
    exits = tree.results_of(function) if given and not _gives_other_records(flow, function) else []
    if exits and (
        _is_plug_in(function) or any(_replaces_argument(invocation.call) for invocation in flow.calls.callers(function))
    ):
        for result in exits:
            yield Value(result.elts[0] if isinstance(result, ast.Tuple) and result.elts else result)


def _gives_other_records(flow: MessageFlow, function: Def) -> bool:
    """Whether the function is declared to return a list of a class with no `role` and no `Message` in its name."""
    element = function.returns.slice if isinstance(function.returns, ast.Subscript) else None
    declared = [cls for cls in (flow.symbols.resolve(element) if element else ()) if isinstance(cls, ast.ClassDef)]
    bases = [base for cls in declared for base in flow.symbols.ancestry(cls)]
    return bool(bases) and not any(own_targets(base, "role") or "Message" in base.name for base in bases)


def _is_plug_in(function: Def) -> bool:
    """Whether a factory returns the function, which takes one argument and is declared to return a list of messages."""
    is_pass = len(function.args.args) == 1 and function.returns and MESSAGE_LIST.search(ast.unparse(function.returns))
    outer = tree.scope_of(function)
    return bool(is_pass) and isinstance(outer, Def) and function.name in map(tree.last_name, tree.results_of(outer))


def _holds_messages(given: ast.arg) -> bool:
    if given.annotation and MESSAGE_LIST.search(ast.unparse(given.annotation)):
        return True
    roles = _roles(tree.scope_of(given))
    uses = set(mentions(Variable(tree.scope_of(given), given.arg))) if roles else set()
    return not is_self(given) and any(not uses.isdisjoint(operands_of(role)[:12]) for role in roles)


@memoized
def _roles(function: ast.AST) -> list[ast.expr]:
    module = tree.module_of(function)
    named = (*module.strings.get("role", ()), *module.attributes.get("role", ()))
    if not any(tree.contains(function, mention) for mention in named):
        return []
    return [node for node in tree.within(function, ast.expr) if tree.key_of(node) == "role"]


def _replaces_argument(call: ast.Call) -> bool:
    """Whether the call's result replaces an argument, as in `x = f(x)`, or is stored in a field."""
    statement = tree.statement_of(call)
    targets = [element for target in getattr(statement, "targets", ()) for element in getattr(target, "elts", [target])]
    given = {ast.unparse(argument) for argument in tree.arguments_of(call)}
    return any(
        isinstance(target, ast.Attribute) or ast.unparse(target).removesuffix("[:]") in given for target in targets
    )


def _holders(flow: MessageFlow, module: Module, function: Def) -> Iterator[Value]:
    """The fields of `self` that the method appends messages to, and that some function returns."""
    appends = (call for call in module.calls.get(function, ()) if tree.last_name(call) == "append" and call.args)
    for call in appends:
        target = tree.receiver_of(call)
        if isinstance(target, ast.Attribute) and is_self(target.value):
            has_messages = _is_declared(target) or role_of(call.args[0]) is not None
            fields = flow.typing.fields(target.value, target.attr)
            yield from map(Value, fields) if has_messages and _is_read_whole(flow, target) else ()


def _is_declared(field: ast.Attribute) -> bool:
    cls = tree.class_of(field)
    statements = map(parent, own_targets(cls, field.attr) if cls else ())
    annotations = (statement.annotation for statement in statements if isinstance(statement, ast.AnnAssign))
    return any(MESSAGE_LIST.search(ast.unparse(annotation)) for annotation in annotations)


def _is_read_whole(flow: MessageFlow, target: ast.Attribute) -> bool:
    """Whether some function returns the field's list, other than as joined text or a length."""
    statements = (tree.statement_of(use) for use in flow.typing.uses(target) if tree.is_loaded(use))
    return any(
        isinstance(statement, ast.Return) and not words_in(statement) & {"join", "len"} for statement in statements
    )
