"""Every value that a variable or a field may be given, by name and without regard to order."""

from collections.abc import Iterator

from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index import names
from prefixlint.fixes.edit import syntax

Definition = tuple[Node, Node]
"""The statement or call that gives a value, and the value."""
BINDING = ("assign", "declare", "augment", "walrus", "for", "clause", "item")


class Definitions:
    def __init__(self, project: Project, near: Node) -> None:
        self.project, self.paths = project, project.program_of(near.source.path)

    def _trees(self, word: str) -> list[Node]:
        paths = self.paths.intersection(self.project.files.naming(word))
        return self.project.read_all(path for path in paths if not self.project.is_test(path))

    def uses(self, function: Node) -> list[Node]:
        """Its calls, and the places that name it without calling it."""
        found = (one for tree in self._trees(function.text) for one in names.mentions(function.text, tree))
        return [
            one.parent if one.parent and one.parent.kind == "call" and one.parent.callee is one else one
            for one in found
        ]

    def results(self, call: Node) -> list[Node]:
        """The `return` statements of the project's functions of that name."""
        name = call.callee.text
        functions = [one for tree in self._trees(name) for one in names.definitions("def", name, tree)] if name else []
        return [one for function in functions for one in function.walk(into_scopes=False) if one.kind == "return"]

    def of(self, variable: Node) -> list[Definition] | None:
        """None if code out of sight gives it a value too."""
        name = variable.text
        for function in (one for one in variable.ancestors() if one.kind in ("def", "lambda")):
            if variable.kind == "attr" or _is_declared_outer(name, function):
                continue
            own = [one for use in names.mentions(name, function) if use.kind == "name" for one in _given(use)]
            if parameter := next((one for one in function.params.kids if one.text == name), None):
                passed = self._passed(parameter, function)
                return None if passed is None else own + passed
            if own:
                return own
        source = names.import_of(name, variable.root) if variable.kind == "name" else None
        if source and source[0] != "django.conf" and not self.project.resolve(source[0], variable.source.path):
            return None
        uses = (use for tree in self._trees(name) for use in tree.spelling(name) if use.kind in ("name", "attr"))
        shared = (
            use for use in uses if use.kind == "attr" or not use.inside("def") or _is_declared_outer(name, use.scope)
        )
        found = [one for use in shared for one in _given(use)]
        results = self.results_of_property(name) if variable.kind == "attr" else []
        return found + [(one, one.value) for one in results]

    def results_of_property(self, name: str) -> list[Node]:
        functions = (one for tree in self._trees(name) for one in names.definitions("def", name, tree))
        getters = (one for one in functions if "property" in one.decorators.code)
        return [one for getter in getters for one in getter.walk(into_scopes=False) if one.kind == "return"]

    def _passed(self, parameter: Node, function: Node) -> list[Definition] | None:
        if function.text == "__init__":
            return []  # What an object is made with is a setting.
        calls = self.uses(function) if function.kind == "def" else []
        if not calls or any(one.kind != "call" or {"star", "stars"} & {kid.kind for kid in one.kids} for one in calls):
            return None
        given = ((call, syntax.passed(call, parameter) or parameter.default) for call in calls)
        return [pair for pair in given if pair[1].kind != "empty"]


def _is_declared_outer(name: str, function: Node) -> bool:
    return any(one.parent and one.parent.kind in ("global", "nonlocal") for one in function.spelling(name))


def _given(use: Node) -> Iterator[Definition]:
    """By an assignment or a loop, or as an item that is put into it."""
    target = use
    while target.parent and (target.parent.kind in ("tuple", "list", "star") or _is_indexed(target)):
        target = target.parent
    holder = target.parent
    if (
        holder
        and holder.kind in BINDING
        and (holder.target is target or (holder.kind == "assign" and target in holder.targets))
    ):
        value = holder.iterable if holder.kind in ("for", "clause") else holder.value
        yield from [(holder, value)] * (value.kind != "empty")
    call = syntax.method_call(use.statement, "append", "extend", "insert", "add", "update")
    if call and syntax.receiver(call) is use and call.arguments:
        yield call, call.last


def _is_indexed(node: Node) -> bool:
    """As a table is. A store into a message's own field leaves it the same message."""
    holder = node.parent
    return bool(
        holder and holder.kind == "index" and holder.owner is node and holder.key.text not in ("content", "text")
    )
