"""Which variable a name means, and which assignments can reach a use of it."""

import ast
from typing import NamedTuple

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.tree import Comprehension, For, Function, module_of, parent, scope_of
from prefixlint.analyzer.frontend.memo import memoized

Selector = str | int
"""One step of an access path: a key, a field's name, an index in a tuple, or `ANY`."""
Path = tuple[Selector, ...]
ANY = "*"


class Variable(NamedTuple):
    scope: ast.AST
    name: str


@memoized
def variable_of(name: ast.Name) -> Variable:
    return Variable(_comprehension_binding(name) or _scope_binding(name), name.id)


def _comprehension_binding(name: ast.Name) -> ast.AST | None:
    for outer in tree.around(name):
        if isinstance(outer, ast.stmt):
            break
        if isinstance(outer, Comprehension) and not tree.contains(outer.generators[0].iter, name):
            targets = (target.id for clause in outer.generators for target in tree.within(clause.target, ast.Name))
            if name.id in targets:
                return outer
    return None


def _scope_binding(name: ast.Name) -> ast.AST:
    module, scope = module_of(name), scope_of(name)
    while not isinstance(scope, ast.Module):
        is_visible = scope is scope_of(name) or not isinstance(scope, ast.ClassDef)
        if is_visible and (scope, name.id) in module.bound and (scope, name.id) not in module.outer:
            break
        scope = scope_of(scope)
    return scope


def parameter(variable: Variable) -> ast.arg | None:
    given = tree.parameters(variable.scope) if isinstance(variable.scope, Function) else []
    return next((param for param in given if param.arg == variable.name), None)


def mentions(variable: Variable) -> list[ast.Name]:
    """Every occurrence of a variable in its own module, in order."""
    known: dict[str, list[ast.Name]] = vars(variable.scope).setdefault("mentions", {})
    if variable.name not in known:
        names = module_of(variable.scope).names.get(variable.name, ())
        first, last = getattr(variable.scope, "lineno", 0), getattr(variable.scope, "end_lineno", float("inf"))
        near = (name for name in names if first <= name.lineno <= last)
        known[variable.name] = [name for name in near if variable_of(name) == variable]
    return known[variable.name]


def is_local(name: ast.Name) -> bool:
    scope = variable_of(name).scope
    return scope is scope_of(name) or isinstance(scope, Comprehension)


@memoized
def reaching(name: ast.Name) -> list[ast.Name | ast.arg]:
    """Reaching definitions: the assignment targets and the parameter whose value this use may see."""
    variable = variable_of(name)
    found: list[ast.Name | ast.arg] = [use for use in mentions(variable) if tree.is_stored(use) and use is not name]
    given = parameter(variable)
    if variable.scope is not scope_of(name):
        return [*found, given] if given else found
    found = [target for target in found if may_precede(target, name)]
    last = next((target for target in reversed(found) if _dominates(target, name)), None)
    if last is None:
        return [*found, given] if given else found
    return [target for target in found if target is last or _may_come_between(last, target, name)]


def may_precede(earlier: ast.AST, node: ast.AST) -> bool:
    return scope_of(earlier) is not scope_of(node) or _is_ahead(earlier, node) or tree.share_loop(earlier, node)


def _is_ahead(earlier: ast.AST, node: ast.AST) -> bool:
    """Whether `earlier` runs before `node`. In `x = f(x)`, the target comes first in the text but is assigned last."""
    statement = tree.statement_of(earlier)
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return) and tree.contains(
        statement, node
    ):
        return isinstance(parent(earlier), ast.NamedExpr)
    return tree.start(earlier) < tree.start(node)


def _dominates(target: ast.AST, node: ast.AST) -> bool:
    statement = tree.statement_of(target)
    if isinstance(statement, For):
        return tree.contains(statement.target, target) and statement in tree.loops_around(node)
    if not isinstance(statement, ast.Assign | ast.AnnAssign) or not statement.value or not _is_ahead(target, node):
        return False
    return not {node, *tree.around(node)}.isdisjoint(tree.block_of(statement))


def _may_come_between(last: ast.AST, target: ast.AST, node: ast.AST) -> bool:
    if scope_of(target) is not scope_of(node) or (tree.start(last) < tree.start(target) and _is_ahead(target, node)):
        return True
    return any(tree.contains(loop, target) and not tree.contains(loop, last) for loop in tree.loops_around(node))


def assigned(target: ast.AST) -> tuple[ast.expr, Path] | None:
    """The expression that a target gets its value from, and the access path to the part that it gets."""
    holder = parent(target)
    if isinstance(holder, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.NamedExpr):
        return (holder.value, ()) if holder.value else None
    if isinstance(holder, ast.withitem):
        return holder.context_expr, ()
    if isinstance(holder, ast.For | ast.AsyncFor | ast.comprehension):
        return holder.iter, (ANY,)
    if isinstance(holder, ast.Starred) and (outer := parent(holder)):
        return assigned(outer)
    if isinstance(holder, ast.Tuple | ast.List) and (whole := assigned(holder)):
        return whole[0], (*whole[1], next(at for at, element in enumerate(holder.elts) if element is target))
    return None


def uses_of(value: ast.AST) -> list[ast.AST]:
    """The expression itself, and each read of the variable that it is assigned to."""
    while isinstance(holder := parent(value), ast.IfExp):
        value = holder
    is_given = isinstance(holder, ast.Assign | ast.AnnAssign)
    target = (getattr(holder, "targets", None) or [getattr(holder, "target", None)])[0] if is_given else None
    return [value, *(filter(tree.is_loaded, mentions(variable_of(target))) if isinstance(target, ast.Name) else ())]


def value_given(target: ast.AST) -> ast.expr | None:
    """The right side of the assignment whose target this is."""
    source = assigned(target) if tree.is_stored(target) else None
    return source[0] if source else None


def only_value(node: ast.expr) -> ast.expr:
    """The value assigned to a name that has a single reaching definition. Any other node is returned as it is."""
    targets = reaching(node) if isinstance(node, ast.Name) else []
    source = assigned(targets[0]) if len(targets) == 1 else None
    return source[0] if source and not source[1] else node


def values_of(node: ast.expr) -> list[ast.expr]:
    """The values directly assigned to a name, or else the node itself, with each conditional split into its arms."""
    given = (
        [assigned(target) for target in reaching(node) if isinstance(target, ast.Name)]
        if isinstance(node, ast.Name)
        else []
    )
    plain = [source[0] for source in given if source and not source[1]]
    return [arm for value in plain or [node] for arm in _arms(value)]


def _arms(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.IfExp):
        return _arms(node.body) + _arms(node.orelse)
    return _arms(node.value) if isinstance(node, ast.Await) else [node]
