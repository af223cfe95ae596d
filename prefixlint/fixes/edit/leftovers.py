"""Removes the imports, constants, variables and helpers that a fix leaves without a use."""

import re
from collections.abc import Iterator

from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.project import stem
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.editor import Editor
from prefixlint.fixes.edit.syntax import expect

MAX_ROUNDS = 6


def sweep_up(editor: Editor) -> None:
    dropped: set[Node] = set()
    for _ in range(MAX_ROUNDS):
        dead = [
            definition
            for use in _lost_uses(editor, dropped)
            for definition in _definitions(editor, use)
            if definition not in dropped
        ]
        dead = [definition for definition in dict.fromkeys(dead) if not _is_used(editor, definition, dropped)]
        if not dead:
            break
        dropped.update(dead)
        for node in dead:
            if not isinstance(node, ir.Alias):
                editor.remove(node)
    for parameter in {declared: None for use in _lost_uses(editor, dropped) if (declared := syntax.parameter(use))}:
        if _is_idle(editor, parameter):
            editor.drop(parameter)
    for statement in {alias.parent: None for alias in dropped if isinstance(alias, ir.Alias) and alias.parent}:
        if dropped.issuperset(statement.kids):
            editor.remove(statement)
        else:
            for alias in [kid for kid in statement.kids if kid in dropped]:
                editor.drop(alias)


def _is_idle(editor: Editor, parameter: ir.Parameter) -> bool:
    """Whether this is a last parameter with a default that its function no longer reads and no call passes."""
    function, project = expect(syntax.function_of(parameter), ir.FunctionDef), editor.project
    is_spare = (
        function.params.last is parameter
        and not isinstance(parameter.default, ir.Empty)
        and not function.decorators.kids
    )
    reads = syntax.mentions(function.body, parameter.text)
    is_written = any(re.search(rf"\b{re.escape(parameter.text)}\b", splice.text) for splice in editor.splices)
    if not is_spare or is_written or editor.is_gone(function) or not all(map(editor.is_gone, reads)):
        return False
    trees = project.read_all(project.files.matching(re.escape(function.text).encode()))
    calls = [use.parent for tree in trees for use in syntax.mentions(tree, function.text)]
    return all(
        isinstance(call, ir.Call) and not syntax.passed(call, parameter) and "*" not in call.code for call in calls
    )


def _is_gone(editor: Editor, node: Node, dropped: set[Node]) -> bool:
    return node in dropped or editor.is_gone(node)


def _lost_uses(editor: Editor, dropped: set[Node]) -> list[Node]:
    spans = {(splice.source.path, splice.start, splice.end) for splice in editor.splices} | {
        statement.order for statement in editor.removed
    }
    nodes = (
        node
        for path, start, end in sorted(spans)
        for tree in editor.project.read_all([path])
        for node in tree.overlapping(start, end)
    )
    return [
        node
        for node in nodes
        if isinstance(node, (ir.Name, ir.Attribute, ir.Alias)) and _is_gone(editor, node, dropped)
    ]


def _definitions(editor: Editor, use: Node) -> Iterator[Node]:
    project, name = editor.project, use.text
    if isinstance(use, ir.Name):
        local = syntax.assignments(syntax.function_of(use), name) or syntax.assignments(use.root, name)
        function = use.inside(ir.FunctionDef)
        local = [] if function and any(parameter.text == name for parameter in function.params.declared) else local
        yield from (assignment for assignment in local if len(local) == 1 and _is_inert(assignment))
        yield from (alias for alias in _aliases(use.root) if _bound(alias) == name)
    paths = {use.source.path} | (project.imports(use.source.path) if not isinstance(use, ir.Name) else set())
    trees = project.read_all(path for path in paths if f"def {name}(".encode() in project.files[path])
    found = [node for tree in trees for node in tree.spelling(name) if isinstance(node, ir.FunctionDef)]
    is_plain = len(found) == 1 and all(kid.text == "staticmethod" for kid in found[0].decorators.kids)
    if is_plain and found[0].parent and len(found[0].parent.kids) > 1 and not name.startswith("__"):
        yield found[0]


@memoized
def _aliases(tree: Node) -> list[ir.Alias]:
    return [node for node in tree.walk() if isinstance(node, ir.Alias)]


def _is_inert(statement: ir.Assignment) -> bool:
    has_one_target = isinstance(statement, ir.AnnAssign) or len(statement.kids) == 2
    return has_one_target and syntax.is_pure(statement.value)


def _bound(alias: ir.Alias) -> str:
    return alias.bound.text or alias.text.partition(".")[0]


def _is_used(editor: Editor, definition: Node, dropped: set[Node]) -> bool:
    name = _bound(definition) if isinstance(definition, ir.Alias) else ir.defined_name(definition)
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    new_code = [splice.text for splice in editor.splices]
    new_code += [
        text for new in editor.additions.values() for template, parts in new for text in (template, *parts.values())
    ]
    if editor.is_gone(definition) or any(word.search(text) for text in new_code):
        return True
    project, path = editor.project, definition.source.path
    scopes = [syntax.function_of(definition) if not isinstance(definition, ir.FunctionDef) else definition.root]
    if isinstance(scopes[0], ir.Module):
        others = set(project.files.matching(re.escape(name).encode())) - {path}
        others &= project.program_of(path) if isinstance(definition, ir.FunctionDef) else project.importers(path)
        scopes += project.read_all(others)
    return any(
        not definition.contains(node) and not _is_gone(editor, node, dropped) and _reaches(node, definition)
        for scope in scopes
        for node in scope.spelling(name)
        if isinstance(node, (ir.Name, ir.Attribute, ir.Alias, ir.Str))
    )


def _reaches(use: Node, definition: Node) -> bool:
    """Whether the use may refer to the definition. Another file's own function or import of that name does not."""
    if use.source is definition.source:
        return True
    if isinstance(use, ir.Name):
        return any(isinstance(node, ir.Alias) and node.text == "*" for node in use.root.walk(into_scopes=False))
    if isinstance(definition, ir.Alias):
        module = stem(definition.source.path).rpartition("/")[2]
        return isinstance(use, ir.Alias) and bool(use.parent) and use.parent.text.endswith(module)  # type: ignore[union-attr]
    return True
