"""Queries on the syntax tree around a fix, and the checks that decline a fix."""

from collections.abc import Iterator

from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import N, Node
from prefixlint.fixes.edit.plan import Declined

PURE_CALLS = frozenset(
    {"len", "max", "min", "sum", "int", "str", "list", "dict", "set", "isinstance", "any", "all", "range", "enumerate"}
    | {"get", "getenv", "getattr", "hasattr", "reversed", "to_dict", "model_dump", "dumps", "copy", "cast"}
)


def where(node: Node) -> str:
    return f"`{node.brief()}` (line {node.source.position(node.start)[0]})"


def is_path(node: Node) -> bool:
    """Whether the node is a chain of names, attributes and subscripts, which can be read twice and appended to."""
    if isinstance(node, ir.Subscript):
        return is_path(node.owner) and (is_path(node.key) or isinstance(node.key, (ir.Str, ir.Number)))
    return isinstance(node, ir.Name) or (isinstance(node, ir.Attribute) and is_path(node.owner))


def operand(node: Node) -> str:
    """The node's code, parenthesized if it needs that beside an operator."""
    is_loose = isinstance(
        node, (ir.BinOp, ir.BoolOp, ir.Compare, ir.IfExp, ir.UnaryOp, ir.Lambda, ir.NamedExpr, ir.Await)
    )
    return f"({node.code})" if is_loose else node.code


def is_pure(node: Node) -> bool:
    calls = (inner for inner in node.walk() if isinstance(inner, (ir.Call, ir.Await, ir.Yield, ir.NamedExpr)))
    return all(isinstance(call, ir.Call) and call.callee.text in PURE_CALLS for call in calls)


def method_call(statement: Node, *names: str) -> ir.Call | None:
    """The call, if the statement is just `x.name(...)`."""
    call = statement.value if isinstance(statement, ir.Expr) else None
    return (
        call
        if isinstance(call, ir.Call) and isinstance(call.callee, ir.Attribute) and call.callee.text in names
        else None
    )


def arguments(call: ir.Call) -> list[Node]:
    return [kid.value if isinstance(kid, ir.Keyword) else kid for kid in call.arguments]


def receiver(call: Node) -> Node:
    return expect(expect(call, ir.Call).callee, ir.Attribute).owner


def entry(mapping: Node, key: str) -> Node | None:
    """The value for a key in a dict display or a `dict(...)` call."""
    if isinstance(mapping, ir.Call) and mapping.callee.text == "dict":
        return mapping.keyword(key)
    pairs = (kid for kid in mapping.kids if isinstance(kid, ir.Pair)) if isinstance(mapping, ir.Dict) else ()
    return next((pair.value for pair in pairs if pair.key.text.lower() == key), None)


def assignments(scope: Node, target: str) -> list[ir.Assignment]:
    return list(_assignments_by_target(scope).get(target, ()))


@memoized
def _assignments_by_target(scope: Node) -> dict[str, list[ir.Assignment]]:
    found: dict[str, list[ir.Assignment]] = {}
    for node in scope.walk(into_scopes=isinstance(scope, ir.ClassDef)):
        if isinstance(node, (ir.Assign, ir.AnnAssign, ir.AugAssign)) and not isinstance(node.value, ir.Empty):
            found.setdefault(node.target.code, []).append(node)
    return found


def function_of(node: Node) -> Node:
    return node.inside((ir.FunctionDef, ir.Module)) or node


def statements_of(function: ir.FunctionDef) -> list[Node]:
    """The statements of the function's body, without its docstring."""
    return [node for node in function.body.kids if not isinstance(node, ir.Expr) or not isinstance(node.value, ir.Str)]


def definition(name: Node) -> Node | None:
    """The value of a variable that is assigned once, in this function or else in the module."""
    if not isinstance(name, ir.Name) or parameter(name):
        return None
    found = assignments(function_of(name), name.text) or assignments(name.root, name.text)
    return found[0].value if len(found) == 1 and not isinstance(found[0], ir.AugAssign) else None


def parameter(name: Node) -> ir.Parameter | None:
    """The parameter that a name refers to, if nothing assigns to it."""
    function = name.inside(ir.FunctionDef)
    if not isinstance(name, ir.Name) or not function or assignments(function, name.text):
        return None
    return next((declared for declared in function.params.declared if declared.text == name.text), None)


def passed(call: ir.Call, declared: Node) -> Node | None:
    """The argument that a call passes for a parameter."""
    assert declared.parent
    at = declared.parent.kids.index(declared) - (declared.parent.first.text in ("self", "cls"))
    positional = [kid for kid in call.arguments if not isinstance(kid, (ir.Keyword, ir.DoubleStar))]
    if any(isinstance(kid, ir.Star) for kid in positional):
        return None
    return call.keyword(declared.text) or (positional[at] if 0 <= at < len(positional) else None)


def names(node: Node) -> set[str]:
    return {name.text for name in node.walk() if isinstance(name, ir.Name)}


def mentions(scope: Node, name: str) -> Iterator[Node]:
    return (node for node in scope.walk() if isinstance(node, (ir.Name, ir.Attribute)) and node.text == name)


def top_statement(node: Node) -> Node:
    return next(outer for outer in (node, *node.ancestors()) if isinstance(outer.parent, ir.Module))


def is_local(name: str, at: Node) -> bool:
    """Whether the function around `at` assigns the name or takes it as a parameter."""
    function = at.inside(ir.FunctionDef)
    if not function:
        return False
    return bool(assignments(function, name)) or any(declared.text == name for declared in function.params.declared)


def is_global(name: str, at: Node) -> bool:
    """Whether the name, as seen from `at`, refers to a variable or an import of the module."""
    if is_local(name, at):
        return False
    aliases = (node for node in at.root.walk(into_scopes=False) if isinstance(node, ir.Alias))
    return bool(assignments(at.root, name)) or any((alias.bound.text or alias.text) == name for alias in aliases)


def sibling(statement: Node, offset: int) -> Node | None:
    assert statement.parent
    at = statement.parent.kids.index(statement) + offset
    return statement.parent.kids[at] if 0 <= at < len(statement.parent.kids) else None


def expect(node: Node | None, kind: type[N], reason: str = "") -> N:
    """Declines the fix unless the node is of the class that the recipe is written for."""
    if not isinstance(node, kind):
        raise Declined(reason or f"{where(node) if node else 'this code'} has a form that the fix does not know")
    return node


def need(condition: object, reason: str) -> None:
    if not condition:
        raise Declined(reason)
