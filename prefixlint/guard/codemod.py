"""Plans the edits that put the guard on routes to Claude, and the copies of the guard module that they need."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path

from prefixlint.analyzer.frontend import guarding
from prefixlint.analyzer.frontend.facts.program import resolver
from prefixlint.analyzer.frontend.guarding import FOR_CLIENT, FOR_PROCESS
from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.source.text import Source
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.locator.clients import wraps_client
from prefixlint.analyzer.model import Route
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.lines import above_comments
from prefixlint.fixes.edit.plan import Declined, Plan, Splice
from prefixlint.fixes.edit.style import style_of
from prefixlint.guard.placement import Placement, imported_names, imports_ahead, place

TITLE = "Add the guard, which keeps the requests append-only"
CHANGES = (
    "New tools and times go out as system messages, which may rely on a beta; behind any other edit the model loses "
    "its reasoning."
)
EITHER_WAY = "if __package__:\n    from .$module import $names\nelse:\n    from $module import $names"


@cache
def source() -> bytes:
    return Path(__file__).with_name(f"{guarding.MODULE}.py").read_bytes()


def outdated(files: Mapping[str, bytes]) -> list[str]:
    """The paths of the guard's copies that have an earlier version."""
    current = guarding.version_of(f"/{guarding.MODULE}.py", source())
    return [path for path, data in files.items() if 0 < guarding.version_of(path, data) < current]


class Codemod:
    def __init__(self, project: Project, roots: Collection[str], manifests: Callable[[Path], Iterable[bytes]]) -> None:
        self.project, self.roots, self.manifests = project, roots, manifests
        self.obstacles: dict[Route, str] = {}
        """Why a route was left out of a plan."""
        self._home = cache(self._find_home)  # Many findings share a route.

    def plan(self, routes: Iterable[Route]) -> Plan:
        wanted = {route for route in routes if not route.is_guarded}
        self.obstacles.update({route: route.obstacle for route in wanted if route.obstacle})
        splices: list[Splice] = []
        copies = set(self.project.guards)
        # Packages go first, so that a script can use the copy of a package that it imports.
        ordered = sorted(
            wanted - self.obstacles.keys(), key=lambda route: (self._is_outside_a_package(route), route.node.order)
        )
        for _, group in groupby(ordered, lambda route: route.node.source.path):
            own = list(group)
            try:
                placement = place(self.project, syntax.top_statement(own[0].node), self.roots, copies)
                syntax.need(
                    placement.path not in self.project.layout.packaging_files,
                    f"another `{guarding.MODULE}.py` is in the way",
                )
                self._require_shipping(placement, own[0].node.source.path)
                splices += list(self._edits(own, placement))
                copies.add(placement.path)
            except Declined as declined:
                self.obstacles.update(dict.fromkeys(own, str(declined)))
        new = frozenset(copies - self.project.guards)
        splices += [Splice(Source(path, ""), 0, 0, source().decode()) for path in sorted(new)]
        return Plan(TITLE, tuple(splices), CHANGES, creates=new)

    def homes(self, routes: Iterable[Route]) -> set[str]:
        """The folders of the guard's copies that these routes use."""
        return {self._home(syntax.top_statement(route.node)) for route in routes} - {""}

    def _find_home(self, use: Node) -> str:
        with suppress(Declined):
            return place(self.project, use, self.roots, self.project.guards).folder
        return ""

    def _require_shipping(self, placement: Placement, path: str) -> None:
        """Declines if the project ships single modules and its build settings do not list the guard."""
        folder, name = Path(placement.folder), re.sub("_", "[-_]", re.escape(Path(path).stem))
        if placement.module == guarding.MODULE and f"{placement.folder}/__init__.py" not in self.project.files:
            settings = b"\n".join(self.manifests(folder.parent if folder.name == "src" else folder))
            is_listed = re.search(rf"""(?mi)py[-_]modules|^name *= *["']?{name}["']?\s*$""".encode(), settings)
            why = f"a wheel would lack the guard; list `{guarding.MODULE}` among the project's modules, and try again"
            syntax.need(not is_listed or guarding.MODULE.encode() in settings, why)

    def _is_outside_a_package(self, route: Route) -> bool:
        return f"{route.node.source.path.rpartition('/')[0]}/__init__.py" not in self.project.files

    def _edits(self, routes: list[Route], placement: Placement) -> Iterator[Splice]:
        use = syntax.top_statement(routes[0].node)
        functions = sorted({FOR_CLIENT if route.kind == "client" else FOR_PROCESS for route in routes})
        known = _imported_from_guard(use)
        names = {function: known.get(function) or self._free_name(function, use.root) for function in functions}
        if missing := [
            name if names[name] == name else f"{name} as {names[name]}" for name in functions if name not in known
        ]:
            yield self._import(use, placement, ", ".join(missing))
        # The calls are there already if only the copy has gone missing.
        called = {
            node.value.callee.text
            for node in use.root.kids
            if isinstance(node, ir.Expr) and isinstance(node.value, ir.Call)
        }
        if FOR_PROCESS in names and names[FOR_PROCESS] not in called:
            yield _after_imports(use, f"{names[FOR_PROCESS]}()")
        for node in (
            route.node for route in routes if route.kind == "client" and not _is_wrapped(self.project, route.node)
        ):
            yield Splice(node.source, node.start, node.start, f"{names[FOR_CLIENT]}(")
            yield Splice(node.source, node.end, node.end, ")")

    def _free_name(self, name: str, tree: Node) -> str:
        """A name to import a guard function under, which clashes with nothing in the file.

        A star import may bring in another `guard`, or carry this one into a file that has its own.
        """
        files = (tree.source.path, *self.project.importers(tree.source.path))
        has_star = name == FOR_CLIENT and any(self.project.files.has_in_code(path, rb"import \*") for path in files)
        is_taken = any(not isinstance(node, (ir.Str, ir.Keyword, ir.Attribute)) for node in tree.spelling(name))
        return self._free_name(f"{name}_claude", tree) if is_taken or has_star else name

    def _import(self, use: Node, placement: Placement, names: str) -> Splice:
        """The splice that imports the guard, sorted among the imports of the project's own code if there are any."""
        style, path = style_of(use.root), use.source.path
        template = EITHER_WAY if placement.is_script_or_module else "from $module import $names"
        code = style.write(template, module=placement.module, names=names)
        own = [node for node in imports_ahead(use) if self.project.resolve(imported_names(node)[0], path)]
        if not own or placement.is_script_or_module:
            return _after_imports(use, code)
        earlier = [node for node in own if isinstance(node, ir.Import) or _order(node.text) < _order(placement.module)]
        if earlier:
            at = _line_end(earlier[-1])
            return Splice(use.source, at, at, style.newline + code)
        at = above_comments(own[0])
        return Splice(use.source, at, at, code + style.newline)


def _order(module: str) -> tuple[bool, int, str]:
    """The sort key of an import, as in isort: absolute imports, then relative ones from the farthest."""
    return module.startswith("."), len(module.lstrip(".")) - len(module), module.lower()


def _after_imports(use: Node, code: str) -> Splice:
    """The splice that inserts code as its own paragraph, after the last import that precedes the use."""
    newline, statements = style_of(use.root).newline, use.root.kids
    ahead = statements[: statements.index(use)]
    importing = [node for node in ahead if isinstance(node, (ir.Import, ir.ImportFrom)) or _only_imports(node)]
    docstring = [node for node in ahead[:1] if isinstance(node, ir.Expr) and isinstance(node.value, ir.Str)]
    if earlier := importing or docstring:
        at = _line_end(earlier[-1])
        return Splice(use.source, at, at, newline * 2 + code)
    at = above_comments(statements[0])
    return Splice(
        use.source, at, at, code + newline * (3 if isinstance(statements[0], (ir.FunctionDef, ir.ClassDef)) else 2)
    )


def _only_imports(statement: Node) -> bool:
    return isinstance(statement, ir.If) and statement.test.text == "__package__"


def _imported_from_guard(use: Node) -> dict[str, str]:
    either = (
        node for node in use.root.kids if isinstance(node, ir.If) and _only_imports(node) and node.end <= use.start
    )
    statements = [*imports_ahead(use), *(node for test in either for node in test.body.kids)]
    own = (
        node
        for node in statements
        if isinstance(node, ir.ImportFrom) and node.text.rpartition(".")[2] == guarding.MODULE
    )
    return {alias.text: alias.bound.text or alias.text for statement in own for alias in statement.aliases}


def _is_wrapped(project: Project, client: Node) -> bool:
    return any(isinstance(node, ir.Call) and wraps_client(resolver(project), node) for node in (client, client.parent))


def _line_end(statement: Node) -> int:
    following = syntax.sibling(statement, 1)
    end = statement.source.line_end(statement.end)
    syntax.need(not following or following.start > end, f"{syntax.where(statement)} shares its line with other code")
    return end
