"""Finds the code that carries a changing value into a prompt."""

from collections.abc import Sequence

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.origins import Origin
from prefixlint.fixes.edit import syntax, templates
from prefixlint.fixes.edit.editor import Editor
from prefixlint.fixes.edit.syntax import need, where


def depends(node: Node, causes: Sequence[Origin], depth: int = 0) -> bool:
    if any(place and node.contains(place) for cause in causes for place in (cause.node, cause.entry)):
        return True
    if any(isinstance(cause.entry, ir.FormattedValue) and cause.entry.value is node for cause in causes):
        return True
    if any(isinstance(cause.node, ir.Parameter) and cause.node.text in syntax.names(node) for cause in causes):
        return True
    if any(isinstance(cause.node, ir.AugAssign) and cause.node.target.code == node.code for cause in causes):
        return True
    scope = node.inside(ir.FunctionDef) or node.inside((ir.For, ir.While)) or node
    values = (assignment.value for name in syntax.names(node) for assignment in syntax.assignments(scope, name))
    return depth < 3 and any(depends(value, causes, depth + 1) for value in values if not value.contains(node))


def splicing(causes: Sequence[Origin], function: Node) -> Node | None:
    """The statement of this function that interpolates all the causes into text, if a single one does."""
    statements = {(cause.entry and cause.entry.statement) for cause in causes}
    only = statements.pop() if len(statements) == 1 else None
    return only if only and syntax.function_of(only) is function else None


def added_text(editor: Editor, step: Node, causes: Sequence[Origin]) -> str:
    """Code for the text that `parts.append(...)` or `prompt += ...` adds."""
    value = step.value.last if isinstance(step, ir.Expr) else step.last
    text = syntax.entry(value, "text") or value
    is_text = not isinstance(text, ir.Dict) and not syntax.entry(value, "cache_control")
    need(is_text and depends(text, causes), f"{where(value)} is not plain text")
    return templates.whole(editor, text)
