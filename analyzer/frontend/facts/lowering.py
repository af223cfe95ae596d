"""Maps nodes between a file's two trees: the standard library's `ast`, and the `ir` that is lowered from libcst."""

import ast
from collections.abc import Iterable, Sequence

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.module import Definition
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node

Placed = ast.expr | ast.stmt | ast.arg


def lowered(project: Project, node: ast.AST) -> Node | None:
    """The `ir` node for an `ast` node. None if libcst cannot read the file, which is recorded in `project.errors`."""
    if (root := project.tree(tree.module_of(node).path)) is None or not isinstance(node, Placed):
        return root
    start, end = span(node)
    if isinstance(node, Definition):
        definitions = (near for near in root.around([start]) if isinstance(near, (ir.FunctionDef, ir.ClassDef)))
        return next((found for found in definitions if found.end <= end + 1 and found.text == node.name), None)
    # The two parsers differ on whether a node includes its parentheses.
    return min(
        reversed(list(root.overlapping(start, end))), key=lambda near: abs(near.start - start) + abs(near.end - end)
    )


def all_lowered(project: Project, nodes: Iterable[ast.AST]) -> list[Node]:
    return [found for node in nodes if (found := lowered(project, node))]


def lifted(project: Project, node: Node) -> ast.AST | None:
    """The reverse of `lowered`, for a definition, a name, an attribute or a call of either."""
    if (module := project.module(node.source.path)) is None or isinstance(node, ir.Module):
        return module.tree if module else None
    if isinstance(node, ir.Call):
        callee = lifted(project, node.callee)
        return callee and tree.call_of(callee)
    named: Sequence[Placed] = module.definitions.get(node.text, ())
    if isinstance(node, (ir.Name, ir.Attribute)):
        named = (module.names if isinstance(node, ir.Name) else module.attributes).get(node.text, ())
    # The index lists outer nodes first.
    return next((found for found in named if node.start <= span(found)[0] and span(found)[1] <= node.end + 1), None)


def span(node: Placed) -> tuple[int, int]:
    offset = tree.module_of(node).offset
    return offset(node.lineno, node.col_offset), offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
