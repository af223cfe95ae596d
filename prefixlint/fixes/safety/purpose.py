"""Whether the structure of code that removes content shows that size is why. Names never do."""

from collections.abc import Iterator

from prefixlint.analyzer.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.syntax import need, where
from prefixlint.fixes.job import Job

MEASURES = frozenset({"len", "sum", "count_tokens", "input_tokens", "usage", "enumerate", "range"})
"""Python's and the API's own words."""
SHAPES = frozenset(
    {"role", "type", "content", "user", "assistant", "system", "tool_result", "tool_use", "text", "image"}
)
SHAPE_CALLS = frozenset({"isinstance", "hasattr", "getattr", "get", "any", "all", "len"})
MAX_LEVELS = 4


def require_size(job: Job, node: Node, level: int = 0) -> None:
    """Each test on the way to the edit is of a size or a message's shape, so no command or content sets it off."""
    turn = [call for request in job.requests for call in (request.node, *request.stack)]
    turn += [message.placed for request in job.requests for message in request.messages]
    for test, governed in _tests(node):
        is_whole_turn = any(governed.contains(one) for one in turn if not node.statement.contains(one))
        if not is_whole_turn and not _is_neutral(test, node):
            need(False, f"{where(test)} shows that this removes text on purpose, so it must stay")
    function = node.inside("def")
    if not function or function.text == "__init__" or any(map(function.contains, turn)):
        return
    project = job.editor.project
    trees = project.read_all({function.source.path} | project.importers(function.source.path))
    calls = [
        use for tree in trees if not project.is_test(tree.source.path) for use in syntax.mentions(tree, function.text)
    ]
    need(calls and level < MAX_LEVELS, f"`{function.text}` runs on request, so what it removes must stay removed")
    for call in calls:
        require_size(job, call, level + 1)


def keeps_newest(code: Node) -> bool:
    """Whether code spares the last few messages or results, or tests a size. Sparing only one is no sign."""
    bounds = (bound for node in code.walk() if node.kind == "slice" for bound in node.kids[:2])
    return any(bound.kind != "empty" and bound.code not in ("-1", "0", "1") for bound in bounds) or any(
        _compares_size(node) for node in code.walk()
    )


def _tests(node: Node) -> Iterator[tuple[Node, Node]]:
    """Each test around a node in its function, with the code that it governs."""
    for inner in (node, *node.ancestors()):
        outer = inner.parent
        if not outer or inner.kind == "def":
            return
        at = outer.kids.index(inner)
        if outer.kind == "if" and inner.kind == "block":
            yield outer.kids[at - 1 if at % 2 else at - 2], inner
        elif outer.kind == "while" and inner.kind == "block" or outer.kind == "choose" and at != 1:
            yield outer.test, inner
        elif outer.kind == "case":
            yield outer, inner


def _is_neutral(test: Node, edit: Node) -> bool:
    if test.kind == "bool" or (test.kind == "unary" and test.text == "not"):
        return all(_is_neutral(kid, edit) for kid in test.kids)
    if syntax.is_path(test):  # `if limit:` or `if history:`
        return test.text == "True" or any(node.code == test.code for node in edit.statement.parent.walk())  # type: ignore[union-attr]
    if test.kind == "compare" and test.text in ("Is", "IsNot") and test.right.text == "None":
        return _is_neutral(test.left, edit)
    return _compares_size(test) or _is_of_shape(test)


def _is_of_shape(test: Node) -> bool:
    words = {node.text for node in test.walk() if node.kind == "str"}
    calls = {node.callee.text for node in test.walk() if node.kind == "call"}
    return bool(words or calls) and words <= SHAPES and calls <= SHAPE_CALLS and test.kind != "case"


def _compares_size(test: Node) -> bool:
    return test.kind == "compare" and "Than" in test.text and _measures(test, MAX_LEVELS)


def _measures(code: Node, levels: int) -> bool:
    if code.kind == "number" and code.parent and code.parent.kind == "augment":
        return True  # A count.
    words = {node.text for node in code.walk() if node.kind in ("name", "attr")}
    if words & MEASURES or not levels:
        return bool(words & MEASURES)
    scope = code.inside("class") or code.root
    return any(_measures(source, levels - 1) for word in words for source in _sources(scope, word))


def _sources(scope: Node, word: str) -> Iterator[Node]:
    """The functions, assignments and loops that give a name its value."""
    for node in scope.root.spelling(word):
        holder = node.parent.parent if node.parent and node.parent.kind == "tuple" else node.parent
        if node.kind == "def":
            yield node.body
        elif holder and holder.kind in ("assign", "declare", "augment", "for") and holder.target.contains(node):
            yield holder.kids[1 if holder.kind == "for" else -1]
