"""Works out how the code that sets a refused parameter can tell which model its request goes to."""

import ast

from prefixlint.analyzer.contract.models import model
from prefixlint.analyzer.contract.refusals import PARAMETERS, refuses
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.types import Field, is_self
from prefixlint.analyzer.frontend.facts.variables import Variable, mentions, parameter, value_given, variable_of
from prefixlint.analyzer.locator.flow import Value
from prefixlint.analyzer.locator.judges.refusals import Refusal
from prefixlint.analyzer.locator.parameters import route_to


def has_one_model(refusal: Refusal) -> bool:
    """Whether the model is a constant that also refuses the parameter, and that no setting or caller can replace."""
    nodes = [node for node, _ in _sole_sources(refusal)]
    is_open = any(
        isinstance(node, ast.arg | Field) or tree.last_name(node) in ("get", "getenv")
        for node in nodes
        if not isinstance(node, Variable)
    )
    name = tree.text_of(nodes[-1]) if nodes and isinstance(nodes[-1], ast.AST) else None
    return not is_open and name is not None and refusal.kind in PARAMETERS and refuses(model(name), refusal.kind)


def model_in_scope(refusal: Refusal) -> tuple[ast.expr, str] | None:
    """Returns an expression that holds the model at the refused parameter, and the key to read from it, if any."""
    for node, path in _sole_sources(refusal):
        if not isinstance(node, ast.expr) or path not in ((), ("model",)):
            continue
        is_beside = tree.statement_of(node) is tree.statement_of(refusal.node)
        if is_beside and not path and (isinstance(node, ast.Constant) or _is_plain_read(node)):
            return node, ""
        if isinstance(node, ast.Name) and _is_settled(node, refusal.node, is_dict=bool(path)):
            return node, "model" * len(path)
        is_field = isinstance(node, ast.Attribute) and is_self(node.value) and not path
        if is_field and tree.class_of(node) is tree.class_of(refusal.node) and _has_self(refusal.node):
            return node, ""
    return None


def _sole_sources(refusal: Refusal) -> list[Value]:
    """Returns the model's data flow backward from the request, for as long as each value has only one source."""
    sources: dict[Value | None, list[Value]] = {}
    for end in (value for value in refusal.models if not value.path):  # The other routes lead to no value.
        for value in route_to(refusal.models, end):
            known = sources.setdefault(refusal.models[value], [])
            known += [value] * (value not in known)
    found = sources.get(None, [])[:1]
    while found and len(sources.get(found[-1], ())) == 1:
        found += sources[found[-1]]
    return found


def _is_plain_read(node: ast.expr) -> bool:
    return all(tree.last_name(call) in ("get", "getenv") for call in tree.within(node, ast.Call))


def _is_settled(name: ast.Name, place: ast.AST, is_dict: bool) -> bool:
    """Whether the variable is in scope at `place`, is set only once, and is set before `place` runs."""
    variable = variable_of(name)
    stores = [mention for mention in mentions(variable) if tree.is_stored(mention)]
    if not tree.contains(variable.scope, place) or isinstance(variable.scope, ast.ClassDef):
        return False
    if variable.scope is not tree.scope_of(place) and (tree.scope_of(place), name.id) in tree.module_of(place).bound:
        return False
    if not stores:  # A parameter, or an import.
        return not is_dict and (parameter(variable) is not None or isinstance(variable.scope, ast.Module))
    statement = tree.statement_of(stores[0])
    is_ahead = tree.start(statement) < tree.start(tree.statement_of(place)) and tree.contains(
        tree.parent(statement) or statement, place
    )
    is_display = tree.entry(value_given(stores[0]) or statement, "model") is not None
    return len(stores) == 1 and not parameter(variable) and is_ahead and is_display >= is_dict


def _has_self(place: ast.AST) -> bool:
    """Whether `place` is in a method other than a constructor, where the field might not be set yet."""
    function = tree.scope_of(place)
    is_method = isinstance(function, tree.Def) and any(given.arg == "self" for given in function.args.args[:1])
    return is_method and not tree.is_in_constructor(place)
