"""The helpers that fixes add: typed where the file is typed, and imported where the project has one already."""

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
    """An import in this file from a module that has the same helper."""
    for statement in (one for one in at.root.kids if isinstance(one, ir.ImportFrom) and one.first.text != "*"):
        module = project.resolve(statement.text, at.source.path)
        path = module and project.file_of(module)
        if path and f"def {name}(".encode() in project.files[path] and body.encode() in project.files[path]:
            return statement
    return None


def element_type(history: Node) -> str:
    """`X`, if the history is declared as a list of `X`, and that is more than a plain dict."""
    scope = history.inside(ir.ClassDef) or history.root
    declared = (one.parent for one in scope.spelling(history.text) if one.parent) if history.text else ()
    annotations = [
        one.annotation for one in declared if isinstance(one, ir.AnnAssign) and one.target.code == history.code
    ]
    annotations += [
        one.annotation
        for one in scope.spelling(history.text)
        if isinstance(one, ir.PositionalParameter) and one.scope is history.scope
    ]
    kinds = (one.key for one in annotations if isinstance(one, ir.Subscript) and one.owner.text in ("list", "List"))
    return next(
        (kind.code for kind in kinds if isinstance(kind, (ir.Name, ir.Attribute)) and kind.text.lower() != "dict"), ""
    )
