"""Questions about the code around a fix."""

from collections.abc import Iterator

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit.plan import Declined

PURE_CALLS = frozenset(
    {"len", "max", "min", "sum", "int", "str", "list", "dict", "set", "isinstance", "any", "all", "range", "enumerate"}
    | {"get", "getenv", "getattr", "hasattr", "reversed", "to_dict", "model_dump", "dumps", "copy", "cast"}
)


def where(node: Node) -> str:
    return f"`{node.brief()}` (line {node.source.position(node.start)[0]})"


def is_path(node: Node) -> bool:
    """A name, attribute or subscript, which can be read twice and appended to."""
    if node.kind == "index":
        return is_path(node.owner) and (is_path(node.key) or node.key.kind in ("str", "number"))
    return node.kind == "name" or (node.kind == "attr" and is_path(node.owner))


def operand(node: Node) -> str:
    """Its code, safe to put beside an operator."""
    is_loose = node.kind in ("binary", "bool", "compare", "choose", "unary", "lambda", "walrus", "await")
    return f"({node.code})" if is_loose else node.code


def is_pure(node: Node) -> bool:
    calls = (one for one in node.walk() if one.kind in ("call", "await", "yield", "walrus"))
    return all(one.kind == "call" and one.callee.text in PURE_CALLS for one in calls)


def method_call(statement: Node, *names: str) -> Node | None:
    """The call, if the statement is just `x.name(...)`."""
    call = statement.value if statement.kind == "expr" else None
    return call if call and call.kind == "call" and call.callee.kind == "attr" and call.callee.text in names else None


def arguments(call: Node) -> list[Node]:
    return [kid.value if kid.kind == "keyword" else kid for kid in call.arguments]


def receiver(call: Node) -> Node:
    return call.callee.owner


def entry(mapping: Node, key: str) -> Node | None:
    """The value for a key in a dict display or a `dict(...)` call."""
    if mapping.kind == "call" and mapping.callee.text == "dict":
        return mapping.keyword(key)
    pairs = (kid for kid in mapping.kids if kid.kind == "pair") if mapping.kind == "dict" else ()
    return next((pair.value for pair in pairs if pair.key.text.lower() == key), None)


def assignments(scope: Node, target: str) -> list[Node]:
    found = (
        node for node in scope.walk(into_scopes=scope.kind == "class") if node.kind in ("assign", "declare", "augment")
    )
    return [node for node in found if node.target.code == target and node.value.kind != "empty"]


def function_of(node: Node) -> Node:
    return node.inside("def", "module") or node


def statements_of(function: Node) -> list[Node]:
    """Without its docstring."""
    return [one for one in function.body.kids if one.kind != "expr" or one.value.kind != "str"]


def definition(name: Node) -> Node | None:
    """The value of a variable that is assigned once, in this function or else in the module."""
    if name.kind != "name" or parameter(name):
        return None
    found = assignments(function_of(name), name.text) or assignments(name.root, name.text)
    return found[0].value if len(found) == 1 and found[0].kind != "augment" else None


def parameter(name: Node) -> Node | None:
    """The parameter that a name means, if nothing assigns to it."""
    function = name.inside("def")
    if name.kind != "name" or not function or assignments(function, name.text):
        return None
    return next((one for one in function.params.kids if one.text == name.text), None)


def passed(call: Node, declared: Node) -> Node | None:
    """What a call gives for a parameter."""
    function = function_of(declared)
    assert declared.parent
    at = declared.parent.kids.index(declared) - (function.params.first.text in ("self", "cls"))
    positional = [kid for kid in call.arguments if kid.kind not in ("keyword", "stars")]
    if any(kid.kind == "star" for kid in positional):
        return None
    return call.keyword(declared.text) or (positional[at] if 0 <= at < len(positional) else None)


def names(node: Node) -> set[str]:
    return {one.text for one in node.walk() if one.kind == "name"}


def mentions(scope: Node, name: str) -> Iterator[Node]:
    return (node for node in scope.walk() if node.kind in ("name", "attr") and node.text == name)


def top_statement(node: Node) -> Node:
    return next(one for one in (node, *node.ancestors()) if one.parent and one.parent.kind == "module")


def is_global(name: str, at: Node) -> bool:
    """Whether, at this place, the name means something that the module defines or imports."""
    function = at.inside("def")
    if function and (assignments(function, name) or any(one.text == name for one in function.params.kids)):
        return False
    aliases = (node for node in at.root.walk(into_scopes=False) if node.kind == "alias")
    return bool(assignments(at.root, name)) or any((one.bound.text or one.text) == name for one in aliases)


def sibling(statement: Node, offset: int) -> Node | None:
    assert statement.parent
    at = statement.parent.kids.index(statement) + offset
    return statement.parent.kids[at] if 0 <= at < len(statement.parent.kids) else None


def need(condition: object, reason: str) -> None:
    if not condition:
        raise Declined(reason)
