"""Type annotations for the helper functions that fixes add, and reuse of a helper that the project already has."""

from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node

SIGNATURES = {
    "_without_thinking": "(turns: list[Any]) -> list[Any]",
    "_since_compaction": "(history: list[Any]) -> list[Any]",
    "_instruction_change": "(history: list[Any], initial: str, wanted: str) -> list[Any]",
    "_tool_changes": "(history: list[Any], wanted: list[Any]) -> list[Any]",
    "_with_context": "(turn: Any, text: str) -> Any",
    "_text_of": "(blocks: list[Any]) -> str",
}


def is_typed(at: Node) -> bool:
    function = at.inside(ir.FunctionDef)
    return bool(function and not isinstance(function.returns.first, ir.Empty))


def typed(name: str, template: str) -> str:
    return f"def $name{SIGNATURES[name]}:\n" + template.partition("\n")[2]


def importable(project: Project, name: str, body: str, at: Node) -> Node | None:
    """A `from` import in this file whose module already defines the same helper."""
    for statement in (node for node in at.root.kids if isinstance(node, ir.ImportFrom) and node.first.text != "*"):
        module = project.resolve(statement.text, at.source.path)
        path = module and project.file_of(module)
        if path and f"def {name}(".encode() in project.files[path] and body.encode() in project.files[path]:
            return statement
    return None


def element_type(history: Node) -> str:
    """`X` if the history is annotated as `list[X]` and `X` is not a plain dict; otherwise an empty string."""
    scope = history.inside(ir.ClassDef) or history.root
    declared = (mention.parent for mention in scope.spelling(history.text) if mention.parent) if history.text else ()
    annotations = [
        statement.annotation
        for statement in declared
        if isinstance(statement, ir.AnnAssign) and statement.target.code == history.code
    ]
    annotations += [
        parameter.annotation
        for parameter in scope.spelling(history.text)
        if isinstance(parameter, ir.PositionalParameter) and parameter.scope is history.scope
    ]
    kinds = (
        annotation.key
        for annotation in annotations
        if isinstance(annotation, ir.Subscript) and annotation.owner.text in ("list", "List")
    )
    return next(
        (kind.code for kind in kinds if isinstance(kind, (ir.Name, ir.Attribute)) and kind.text.lower() != "dict"), ""
    )
