"""What an expression's value depends on within its function."""

import ast
from collections.abc import Container, Iterable, Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.tree import parent
from prefixlint.analyzer.frontend.facts.variables import (
    assigned,
    is_local,
    may_precede,
    mentions,
    reaching,
    variable_of,
)
from prefixlint.analyzer.frontend.memo import memoized

FILLING = frozenset({"append", "appendleft", "add", "insert", "extend", "update", "setdefault"})


def operands_of(*roots: ast.AST, with_controls: bool = False, stop: Container[ast.AST] = ()) -> list[ast.AST]:
    """Every node of these expressions, and of all that is assigned or added to the variables in them.

    `with_controls` adds the control dependences of those assignments. A name in `stop` is not followed.
    """
    queue, seen = list(roots), set(roots)
    for node in queue:
        if isinstance(node, ast.Name) and node in stop:
            continue
        for other in _controlled(node) if with_controls else _direct(node):
            if other not in seen:
                seen.add(other)
                queue.append(other)
    return queue


@memoized
def _direct(node: ast.AST) -> list[ast.AST]:
    return list(_sources(node, False)) if isinstance(node, ast.Name) and is_local(node) else _parts(node)


@memoized
def _controlled(node: ast.AST) -> list[ast.AST]:
    return list(_sources(node, True)) if isinstance(node, ast.Name) and is_local(node) else _parts(node)


def _parts(node: ast.AST) -> list[ast.AST]:
    children = () if isinstance(node, ast.arg) else ast.iter_child_nodes(node)
    return [child for child in children if isinstance(child, ast.expr | ast.comprehension | ast.keyword)]


def _sources(name: ast.Name, with_controls: bool) -> Iterator[ast.AST]:
    if tree.is_stored(name):
        source = assigned(name)
        yield from [source[0]] if source else ()
        yield from reaching(name) if isinstance(parent(name), ast.AugAssign) else ()
        yield from _deciding(name) if with_controls else ()
        return
    yield from reaching(name)
    for use in (
        mention for mention in mentions(variable_of(name)) if mention is not name and may_precede(mention, name)
    ):
        if given := list(_put_into(use)):
            yield from given
            yield from _deciding(use) if with_controls else ()


def _deciding(node: ast.AST) -> Iterable[ast.expr]:
    """The tests and iterables that decide whether a node runs, including the tests that end its loops early."""
    loops = tree.loops_around(node)
    breaks = (jump for loop in loops[:1] for jump in tree.within(loop, ast.Break))
    guards = (guard for guard in tree.guards_before(node) if tree.loops_around(guard))
    ends = (test for jump in breaks for test in tree.tests_around(jump))
    return [*tree.tests_around(node), *tree.iterables_around(node), *guards, *ends]


def _put_into(use: ast.Name) -> Iterator[ast.expr]:
    holder = parent(use)
    if (call := tree.method_call(use)) and tree.last_name(call) in FILLING:
        yield from call.args
    elif (
        isinstance(holder, ast.Subscript)
        and holder.value is use
        and (source := assigned(holder))
        and tree.is_stored(holder)
    ):
        yield from (holder.slice, source[0])
