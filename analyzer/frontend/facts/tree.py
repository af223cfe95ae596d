"""Helpers for `ast` nodes: their ancestors and scopes, the tests that control them, and the names they contain."""

import ast
from collections.abc import Iterator
from typing import TypeVar

from prefixlint.analyzer.frontend.facts.module import Module, children
from prefixlint.analyzer.frontend.memo import memoized

N = TypeVar("N", bound=ast.AST)
Def = ast.FunctionDef | ast.AsyncFunctionDef
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
For = ast.For | ast.AsyncFor
Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
Loop = ast.For | ast.AsyncFor | ast.While
Jump = ast.Return | ast.Continue | ast.Break | ast.Raise
CONSTRUCTORS = ("__init__", "__post_init__", "__new__", "model_post_init", "__aenter__", "__enter__")
BRIEF = 48


def parent(node: ast.AST) -> ast.AST | None:
    found: ast.AST | None = node.parent  # type: ignore[attr-defined]
    return found


def scope_of(node: ast.AST) -> ast.AST:
    """The function, class or module that encloses a node. A module is its own scope."""
    found: ast.AST = node.scope  # type: ignore[attr-defined]
    return found


def module_of(node: ast.AST) -> Module:
    while not isinstance(node, ast.Module):
        node = scope_of(node)
    found: Module = vars(node)["facts"]
    return found


def around(node: ast.AST) -> Iterator[ast.AST]:
    """A node's ancestors within its scope, innermost first."""
    scope, outer = scope_of(node), parent(node)
    while outer is not None and outer is not scope:
        yield outer
        outer = parent(outer)


def contains(outer: ast.AST, node: ast.AST | None) -> bool:
    while node is not None and node is not outer:
        node = parent(node)
    return node is outer


@memoized
def statement_of(node: ast.AST) -> ast.AST:
    return node if isinstance(node, ast.stmt) else next((up for up in around(node) if isinstance(up, ast.stmt)), node)


@memoized
def class_of(node: ast.AST) -> ast.ClassDef | None:
    """The class whose body or method contains the node."""
    scope = scope_of(node)
    while isinstance(scope, Function):
        scope = scope_of(scope)
    return scope if isinstance(scope, ast.ClassDef) else None


@memoized
def top_level(node: ast.AST) -> ast.AST:
    """The outermost function or method that is or holds a node, or else its module."""
    outer = node if isinstance(node, ast.Module) else top_level(scope_of(node))
    return node if isinstance(node, Def) and isinstance(outer, ast.Module) else outer


@memoized
def loops_around(node: ast.AST) -> list[Loop]:
    return [up for up in around(node) if isinstance(up, Loop) and not (isinstance(up, For) and contains(up.iter, node))]


def share_loop(first: ast.AST, second: ast.AST) -> bool:
    return any(loop in loops_around(second) for loop in loops_around(first)[-1:])


def start(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def order(node: ast.AST) -> tuple[str, int, int]:
    return module_of(node).path, *start(node)


@memoized
def block_of(statement: ast.AST) -> list[ast.stmt]:
    blocks = (getattr(parent(statement), name, None) for name in ("body", "orelse", "finalbody"))
    return next((block for block in blocks if isinstance(block, list) and statement in block), [])


def tests_around(node: ast.AST) -> Iterator[ast.expr]:
    """The tests of the branches, loops and comprehensions that enclose a node."""
    inner = node
    for outer in around(node):
        if isinstance(outer, ast.If | ast.While | ast.IfExp) and inner is not outer.test:
            yield outer.test
        elif isinstance(outer, Comprehension) and not isinstance(inner, ast.comprehension):
            yield from (test for clause in outer.generators for test in clause.ifs)
        inner = outer


def guards_before(node: ast.AST) -> Iterator[ast.expr]:
    """The tests of the early exits, such as `if done: return`, that come before a node."""
    for statement in (up for up in (node, *around(node)) if isinstance(up, ast.stmt)):
        for earlier in block_of(statement):
            if earlier is statement:
                break
            while isinstance(earlier, ast.If):
                if isinstance(earlier.body[-1], Jump):
                    yield earlier.test
                earlier = earlier.body[-1]


def iterables_around(node: ast.AST) -> Iterator[ast.expr]:
    """The iterables of the loops and comprehensions that enclose a node, innermost first."""
    for outer in around(node):
        if isinstance(outer, For) and not contains(outer.iter, node):
            yield outer.iter
        elif isinstance(outer, Comprehension):
            yield from (clause.iter for clause in reversed(outer.generators) if not contains(clause.iter, node))


def controls(node: ast.AST) -> list[ast.expr]:
    """A node's control dependences in its function: enclosing tests, earlier guard clauses and loop iterables."""
    return [*tests_around(node), *guards_before(node), *iterables_around(node)]


def within(node: ast.AST, kind: type[N]) -> Iterator[N]:
    return (inner for inner in walk(node) if isinstance(inner, kind))


@memoized
def walk(node: ast.AST) -> list[ast.AST]:
    """Like `ast.walk`, but without context and operator nodes."""
    found = [node]
    for inner in found:
        found += children(inner)
    return found


@memoized
def is_variable(name: ast.Name) -> bool:
    """Whether a name is a variable, and not a builtin, an import, a definition or a field declared in a class body."""
    module, scope = module_of(name), scope_of(name)
    if isinstance(scope, ast.ClassDef) and is_stored(name):
        return False
    while not isinstance(scope, ast.Module):
        if isinstance(scope, Function) and (scope, name.id) in module.bound:
            return True
        scope = scope_of(scope)
    return (scope, name.id) in module.bound and name.id not in module.imports


def last_name(node: ast.AST | None) -> str:
    """Returns `c` for `a.b.c`, `c` and `a.c()`, but "" for a variable, so that its name never affects a result."""
    if isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Name):
        return "" if is_variable(node) else node.id
    return node.attr if isinstance(node, ast.Attribute) else ""


def dotted(node: ast.AST) -> str:
    """The names along a chain of attributes and calls."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return dotted(node.func) if isinstance(node, ast.Call) else last_name(node)


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def number_of(node: ast.AST | None) -> int | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return None if (number := number_of(node.operand)) is None else -number
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def is_empty(node: ast.AST | None) -> bool:
    """Whether a node is a falsy constant or an empty container, such as `None`, `""`, `[]` or `list()`."""
    if isinstance(node, ast.List | ast.Tuple):
        return not node.elts
    if isinstance(node, ast.Call):
        return last_name(node) in ("list", "dict", "set", "deque") and not node.args and not node.keywords
    return (isinstance(node, ast.Dict) and not node.keys) or (isinstance(node, ast.Constant) and not node.value)


def is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def is_loaded(node: ast.AST) -> bool:
    return not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)


def method_call(receiver: ast.AST) -> ast.Call | None:
    """The call `receiver.method(...)`, if the node is the receiver of one."""
    attribute = parent(receiver)
    return call_of(attribute) if isinstance(attribute, ast.Attribute) else None


def call_of(callee: ast.AST) -> ast.Call | None:
    call = parent(callee)
    return call if isinstance(call, ast.Call) and call.func is callee else None


def call_with(argument: ast.AST) -> ast.Call | None:
    holder = parent(argument)
    holder = parent(holder) if isinstance(holder, ast.keyword) else holder
    return holder if isinstance(holder, ast.Call) and holder.func is not argument else None


def is_element(node: ast.AST) -> bool:
    """Whether a node is appended, inserted, yielded or written in a list literal."""
    holder = parent(node)
    is_added = isinstance(holder, ast.Call) and last_name(holder) in ("append", "insert") and node in holder.args
    return is_added or isinstance(holder, ast.List | ast.Yield)


def is_in_constructor(node: ast.AST) -> bool:
    return name_of(scope_of(node)) in CONSTRUCTORS


def is_lazy(write: ast.AST) -> bool:
    """Whether a write is a lazy initialisation.

    It is if it runs only while its target is unset, until a flag in the same block is set, or under a test of `== 0`.
    """
    call = call_with(write)
    written = receiver_of(call) if call else write
    assignments = (statement for statement in block_of(statement_of(write)) if isinstance(statement, ast.Assign))
    targets = [target for target in (written, *(t for a in assignments for t in a.targets)) if target]
    tests = [*tests_around(write), *guards_before(write)]
    checked = filter(None, (_checked_for_a_value(part) for test in tests for part in getattr(test, "values", [test])))
    # A variable that is set ahead of its test is only being validated.
    latches = [
        flag for flag in checked if any(_is_alike(target, flag) and start(target) > start(flag) for target in targets)
    ]
    is_unset = any(_is_alike(written, flag) or not _is_mode(flag) for flag in latches)
    return is_unset or any(map(_equals_zero, tests_around(write)))


def _is_alike(first: ast.AST | None, second: ast.AST) -> bool:
    """Whether both are the same variable, or attributes of the same name on any objects."""
    if isinstance(first, ast.Attribute) and isinstance(second, ast.Attribute):
        return first.attr == second.attr
    return isinstance(first, ast.Name) and same(first, second)


def _is_mode(flag: ast.expr) -> bool:
    """Whether the flag is a toggle: another method tests and clears it, as `leave` undoes `enter`."""
    uses = [use for use in module_of(flag).attributes.get(last_name(flag), ()) if class_of(use) is class_of(flag)]
    others = [use for use in uses if scope_of(use) is not scope_of(flag) and name_of(scope_of(use)) not in CONSTRUCTORS]
    values = ((use, getattr(parent(use), "value", None)) for use in others if is_stored(use))
    clearing = {scope_of(use) for use, value in values if isinstance(value, ast.Constant) and not value.value}
    return any(is_loaded(use) and scope_of(use) in clearing and isinstance(statement_of(use), ast.If) for use in others)


def _equals_zero(test: ast.expr) -> bool:
    return isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq) and number_of(test.comparators[0]) == 0


def _checked_for_a_value(test: ast.expr) -> ast.expr | None:
    if isinstance(test, ast.Compare):
        return test.left if isinstance(test.ops[0], ast.Is | ast.IsNot) else None
    if isinstance(test, ast.UnaryOp):
        return test.operand
    branch = parent(test)
    return test if isinstance(branch, ast.If) and isinstance(branch.body[-1], ast.Return) else None


def receiver_of(call: ast.Call) -> ast.expr | None:
    return call.func.value if isinstance(call.func, ast.Attribute) else None


def arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def entry(node: ast.AST, key: str) -> ast.expr | None:
    """The value under a key of a dict display, or under a keyword of a call."""
    if isinstance(node, ast.Dict):
        return next((value for name, value in zip(node.keys, node.values, strict=True) if text_of(name) == key), None)
    keywords = node.keywords if isinstance(node, ast.Call) else []
    return next((keyword.value for keyword in keywords if keyword.arg == key), None)


def key_of(node: ast.AST) -> str | None:
    """Returns `k` for `x.k`, `x["k"]`, `x.get("k")` and `getattr(x, "k")`."""
    if isinstance(node, ast.Call):
        at = {"get": 0, "pop": 0, "setdefault": 0, "getattr": 1}.get(last_name(node))
        return text_of(node.args[at]) if at is not None and len(node.args) > at else None
    if isinstance(node, ast.Subscript):
        return text_of(node.slice)
    return node.attr if isinstance(node, ast.Attribute) else None


@memoized
def decorators(function: ast.AST) -> set[str]:
    return {last_name(decorator) for decorator in getattr(function, "decorator_list", ())}


@memoized
def parameters(function: Function) -> list[ast.arg]:
    given = function.args
    return [*given.posonlyargs, *given.args, *given.kwonlyargs, *filter(None, (given.vararg, given.kwarg))]


def default_of(parameter: ast.arg) -> ast.expr | None:
    given = parent(parameter)
    if not isinstance(given, ast.arguments):
        return None
    positional = zip(reversed([*given.posonlyargs, *given.args]), reversed(given.defaults), strict=False)
    return dict([*positional, *zip(given.kwonlyargs, given.kw_defaults, strict=True)]).get(parameter)


def results_of(function: ast.AST) -> list[ast.expr]:
    """The expressions that a function returns or yields."""
    return [exit_node.value for exit_node in module_of(function).exits.get(function, ()) if exit_node.value]


def name_of(scope: ast.AST) -> str:
    return getattr(scope, "name", "")


def same(first: ast.AST | None, second: ast.AST | None) -> bool:
    return first is not None and isinstance(second, type(first)) and ast.unparse(first) == ast.unparse(second)


def brief(node: ast.AST) -> str:
    """The code on one line, for a message."""
    code = ast.unparse(node).partition("\n")[0].removesuffix(":")
    return code if len(code) <= BRIEF else code[: BRIEF - 3] + "..."
