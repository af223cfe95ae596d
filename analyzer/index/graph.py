"""Who may call a function. A byte search picks the files, and imports, classes and annotations pick the uses."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from prefixlint.analyzer.frontend.project import Project, closure
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index import names

MAX_REEXPORTS = 5
READ_AHEAD = 6


class CallGraph:
    """It errs toward too many callers, since a trace of each shows whether it leads to the request."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._classes: dict[str, list[Node]] = {}
        self._ancestors: dict[Node, set[Node]] = {}

    def uses(self, unit: Node, held_as: tuple[str, ...] = ()) -> Iterator[Node]:
        """The names and attributes that may mean a function, or a variable in which it keeps a request's method."""
        owner = unit.inside("class")
        for name in held_as:
            yield from self._of_global(name, unit.root, any_owner=True)
        if unit.kind != "def":
            return
        if owner is None:
            yield from self._of_global(unit.text, unit.root)
        elif unit.text in ("__init__", "__call__"):
            uses = self._of_global(owner.text, unit.root)
            yield from (use for use in uses if use.parent and use.parent.kind == "call" and use.parent.callee is use)
        else:
            yield from self._of_method(unit, owner)

    def calls_of_field(self, name: str, tree: Node) -> list[Node]:
        paths = self.project.files.naming(name, rb"\.")
        trees = self._trees(self.project.program_of(tree.source.path).intersection(paths))
        uses = (use for one in trees for use in names.attributes(name, one))
        return [use for use in uses if use.parent and use.parent.kind == "call"]

    def overrides(self, method: Node) -> list[Node]:
        owner, paths = method.inside("class"), self.project.files.naming(method.text, b"def ")
        trees = self._trees(self.project.program_of(method.source.path).intersection(paths))
        named = (one for tree in trees for one in names.definitions("def", method.text, tree) if one is not method)
        return [one for one in named if (cls := one.inside("class")) and owner in self.ancestors(cls)]

    def ancestors(self, cls: Node) -> set[Node]:
        """With the class itself."""
        if cls not in self._ancestors:
            self._ancestors[cls] = closure({cls}, self._bases)
        return self._ancestors[cls]

    def _bases(self, cls: Node) -> set[Node]:
        return {base for name in names.base_names(cls) for base in self._named(name, cls)}

    def _named(self, name: str, at: Node) -> list[Node]:
        """The project's classes that a name may mean in a file."""
        own = [node for node in names.definitions("class", name, at.root) if node is not at]
        source = names.import_of(name, at.root)
        if own or (source and not self.project.resolve(source[0], at.source.path)):
            return own
        if name not in self._classes:
            trees = self._trees(self.project.files.naming(name, b"class "))
            self._classes[name] = [node for tree in trees for node in names.definitions("class", name, tree)]
        near = self._reach(at.source.path)
        return [one for one in self._classes[name] if one.source.path in near]

    def _reach(self, path: str) -> set[str]:
        direct = self.project.imports(path)
        return closure(direct, lambda one: self.project.imports(one) if one.endswith("__init__.py") else set())

    def _trees(self, paths: list[str] | set[str]) -> Iterator[Node]:
        """A few at a time, since the first use is often all that is wanted."""
        wanted = sorted(path for path in paths if not self.project.is_test(path))
        for at in range(0, len(wanted), READ_AHEAD):
            yield from self.project.read_all(wanted[at : at + READ_AHEAD])

    def _of_global(self, name: str, tree: Node, any_owner: bool = False) -> Iterator[Node]:
        """In its own file, and in those that import it, directly or from a file that does."""
        project, named = self.project, set(self.project.files.naming(name))
        passing = named.union(project.files.matching(rb"import \*"))
        paths = closure({tree.source.path}, lambda path: project.importers(path) if path in passing else set())
        trees = chain([tree], self._trees(paths & named - {tree.source.path}))
        uses = (use for one in trees for use in names.mentions(name, one))
        return (use for use in uses if any_owner or self._may_mean(use, tree))

    def _may_mean(self, use: Node, home: Node) -> bool:
        # A file may import two functions of one name, each inside the function that uses it.
        local = use.inside("def")
        source = names.import_of(use.text, local) if local and use.kind == "name" else None
        module = source and self._module(source[0], use.root)
        return (self._definer(source[1], module) if source and module else self._home_of(use)) in (
            home.source.path,
            None,
        )

    def _home_of(self, use: Node) -> str | None:
        """The file that defines what a name, or `module.name`, means. None if that is not clear."""
        if use.kind == "name":
            return self._definer(use.text, use.root)
        root = next(node for node in use.walk() if node.kind != "attr")
        source = names.import_of(root.text, use.root) if root.kind == "name" else None
        if not source:
            source = (root.text, "")  # As after `import package.module`.
        dotted = source[0] + "." * bool(source[1] and source[0].strip(".")) + source[1]
        tree = self._module(dotted + use.owner.code[len(root.text) :], use.root)
        return self._definer(use.text, tree) if tree else ""

    def _module(self, dotted: str, importer: Node) -> Node | None:
        module = self.project.resolve(dotted, importer.source.path)
        path = module and self.project.file_of(module)
        return self.project.tree(path) if path else None

    def _definer(self, name: str, tree: Node, depth: int = 0) -> str | None:
        if names.defines(name, tree):
            return tree.source.path
        source = names.import_of(name, tree)
        if not source or depth > MAX_REEXPORTS:
            return None if "import *" in tree.source.text or "__getattr__" in tree.source.text else ""
        module = self._module(source[0], tree)
        return self._definer(source[1], module, depth + 1) if module and source[1] else ""

    def _of_method(self, method: Node, owner: Node) -> Iterator[Node]:
        project, family = self.project, self.ancestors(owner)
        homes = {one.source.path for one in family}
        named = project.files.naming(method.text, rb"\.")
        paths = {path for path in named if any(path in project.program_of(home) for home in homes)}
        if sum(not project.is_test(path) for path in project.files.naming(method.text, b"def ")) > len(homes):
            # Other classes have such a method too, so a caller must be near this one, or near what makes it.
            near = homes | {one for home in homes for one in project.importers(home)}
            near |= {far for one in near for far in project.importers(one)}
            paths &= near | {used for one in near for used in project.imports(one)}
        trees = chain([method.root], self._trees(paths - {method.source.path}))
        uses = (use for tree in trees for use in names.attributes(method.text, tree))
        return (use for use in uses if _fits(use, method) and self._may_be(use, method, family))

    def _may_be(self, use: Node, method: Node, family: set[Node]) -> bool:
        receiver, around = use.owner, use.inside("class")
        if around and (receiver.text in ("self", "cls") or receiver.code == "super()"):
            is_mixed = not any(kid.text == method.text for one in self.ancestors(around) for kid in one.body.kids)
            return around in family or is_mixed or method.inside("class") in self.ancestors(around)
        source = receiver.kind == "name" and names.import_of(receiver.text, receiver.root)
        if source and not self.project.resolve(source[0], receiver.source.path):
            return False
        declared = list(_declared(receiver))
        classes = [cls for name in declared for cls in self._named(name, receiver)]
        is_outside = all(names.import_of(name, receiver.root) for name in declared)
        if not classes:
            return _is_called(use, method) and (not declared or not is_outside)
        return any(
            cls in family or "Protocol" in names.base_names(cls) or method.inside("class") in self.ancestors(cls)
            for cls in classes
        )


def _is_called(use: Node, method: Node) -> bool:
    """Or handed to something that will call it. A field of that name is read in other ways."""
    holder = use.parent.parent if use.parent and use.parent.kind == "keyword" else use.parent
    is_property = any("property" in one.code for one in method.decorators.kids)
    return is_property or bool(holder and holder.kind == "call" and (holder.callee is use or "_" in use.text))


@lru_cache(maxsize=20_000)
def _type_sources(name: str, scope: Node, is_field: bool) -> list[Node]:
    return list(names.type_sources(name, scope, is_field))


def _declared(receiver: Node) -> Iterator[str]:
    if receiver.kind == "call" and receiver.callee.text[:1].isupper():
        yield receiver.callee.text
    elif receiver.kind in ("name", "attr"):
        is_field = receiver.kind == "attr"
        scope = receiver.inside("class" if is_field else "def") or receiver.root
        sources = _type_sources(receiver.text, scope, is_field) or _type_sources(receiver.text, receiver.root, is_field)
        yield from (name for source in sources for name in names.type_names(source))


def _fits(use: Node, method: Node) -> bool:
    """Whether the method could take the arguments of this call."""
    call, parameters = use.parent, method.params.kids
    if not call or call.kind != "call" or call.callee is not use or method.decorators.kids:
        return True
    kinds = [one.kind for one in parameters]
    keywords = {one.text for one in call.arguments if one.kind == "keyword"}
    count = sum(one.kind not in ("keyword", "star", "stars") for one in call.arguments)
    takes_keywords = "stars_param" in kinds or keywords <= {one.text for one in parameters}
    return takes_keywords and ("star_param" in kinds or count <= kinds.count("param"))
