"""Removes the imports, constants, variables and helpers that a fix leaves without a use."""

import re
from collections.abc import Iterator

from prefixlint.analyzer.frontend.memo import remembered
from prefixlint.analyzer.frontend.project import stem
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.editor import Editor

MAX_ROUNDS = 6


def sweep_up(editor: Editor) -> None:
    dropped: set[Node] = set()
    for _ in range(MAX_ROUNDS):
        dead = [one for use in _lost_uses(editor, dropped) for one in _definitions(editor, use) if one not in dropped]
        dead = [one for one in dict.fromkeys(dead) if not _is_used(editor, one, dropped)]
        if not dead:
            break
        dropped.update(dead)
        for node in dead:
            if node.kind != "alias":
                editor.remove(node)
    for parameter in {one: None for use in _lost_uses(editor, dropped) if (one := syntax.parameter(use))}:
        if _is_idle(editor, parameter):
            editor.drop(parameter)
    for statement in {alias.parent: None for alias in dropped if alias.kind == "alias" and alias.parent}:
        if dropped.issuperset(statement.kids):
            editor.remove(statement)
        else:
            for alias in [kid for kid in statement.kids if kid in dropped]:
                editor.drop(alias)


def _is_idle(editor: Editor, parameter: Node) -> bool:
    """A last parameter with a default, which its function no longer reads and no call gives."""
    function, project = syntax.function_of(parameter), editor.project
    is_spare = function.params.last is parameter and parameter.default.kind != "empty" and not function.decorators.kids
    reads = syntax.mentions(function.body, parameter.text)
    is_written = any(re.search(rf"\b{re.escape(parameter.text)}\b", one.text) for one in editor.splices)
    if not is_spare or is_written or editor.is_gone(function) or not all(map(editor.is_gone, reads)):
        return False
    trees = project.read_all(project.files.matching(re.escape(function.text).encode()))
    calls = [use.parent for tree in trees for use in syntax.mentions(tree, function.text)]
    return all(
        call and call.kind == "call" and not syntax.passed(call, parameter) and "*" not in call.code for call in calls
    )


def _is_gone(editor: Editor, node: Node, dropped: set[Node]) -> bool:
    return node in dropped or editor.is_gone(node)


def _lost_uses(editor: Editor, dropped: set[Node]) -> list[Node]:
    spans = {(one.source.path, one.start, one.end) for one in editor.splices} | {one.order for one in editor.removed}
    nodes = (
        node
        for path, start, end in sorted(spans)
        for tree in editor.project.read_all([path])
        for node in tree.overlapping(start, end)
    )
    return [node for node in nodes if node.kind in ("name", "attr", "alias") and _is_gone(editor, node, dropped)]


def _definitions(editor: Editor, use: Node) -> Iterator[Node]:
    project, name = editor.project, use.text
    if use.kind == "name":
        local = syntax.assignments(syntax.function_of(use), name) or syntax.assignments(use.root, name)
        function = use.inside("def")
        local = [] if function and any(one.text == name for one in function.params.kids) else local
        yield from (one for one in local if len(local) == 1 and _is_inert(one))
        yield from (one for one in _aliases(use.root) if _bound(one) == name)
    paths = {use.source.path} | (project.imports(use.source.path) if use.kind != "name" else set())
    trees = project.read_all(path for path in paths if f"def {name}(".encode() in project.files[path])
    found = [node for tree in trees for node in tree.spelling(name) if node.kind == "def"]
    is_plain = len(found) == 1 and all(kid.text == "staticmethod" for kid in found[0].decorators.kids)
    if is_plain and found[0].parent and len(found[0].parent.kids) > 1 and not name.startswith("__"):
        yield found[0]


@remembered
def _aliases(tree: Node) -> list[Node]:
    return [node for node in tree.walk() if node.kind == "alias"]


def _is_inert(statement: Node) -> bool:
    has_one_target = statement.kind == "declare" or len(statement.kids) == 2
    return has_one_target and syntax.is_pure(statement.value)


def _bound(alias: Node) -> str:
    return alias.bound.text or alias.text.partition(".")[0]


def _is_used(editor: Editor, definition: Node, dropped: set[Node]) -> bool:
    name = _bound(definition) if definition.kind == "alias" else definition.text or definition.target.text
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    new_code = [one.text for one in editor.splices]
    new_code += [
        text for new in editor.additions.values() for template, parts in new for text in (template, *parts.values())
    ]
    if editor.is_gone(definition) or any(word.search(text) for text in new_code):
        return True
    project, path = editor.project, definition.source.path
    scopes = [syntax.function_of(definition) if definition.kind != "def" else definition.root]
    if scopes[0].kind == "module":
        others = set(project.files.matching(re.escape(name).encode())) - {path}
        others &= project.program_of(path) if definition.kind == "def" else project.importers(path)
        scopes += project.read_all(others)
    return any(
        not definition.contains(node) and not _is_gone(editor, node, dropped) and _reaches(node, definition)
        for scope in scopes
        for node in scope.spelling(name)
        if node.kind in ("name", "attr", "alias", "str")
    )


def _reaches(use: Node, definition: Node) -> bool:
    """Another file's own function or import of the same name is not a use."""
    if use.source is definition.source:
        return True
    if use.kind == "name":
        return any(node.kind == "alias" and node.text == "*" for node in use.root.walk(into_scopes=False))
    if definition.kind == "alias":
        module = stem(definition.source.path).rpartition("/")[2]
        return use.kind == "alias" and bool(use.parent) and use.parent.text.endswith(module)  # type: ignore[union-attr]
    return True
