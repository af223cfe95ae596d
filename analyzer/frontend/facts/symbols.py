"""The project's modules, loaded on demand, and what their global names and classes are."""

import ast
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cache

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.module import Import, Module
from prefixlint.analyzer.frontend.facts.tree import Def, module_of, scope_of
from prefixlint.analyzer.frontend.facts.variables import Variable, variable_of
from prefixlint.analyzer.frontend.project import Project


@dataclass(frozen=True)
class External:
    """A symbol from outside the project, such as a library's or a builtin, known by its qualified name."""

    name: str


Symbol = Module | Def | ast.ClassDef | Variable | External


MOST_SEARCHED = 8_000_000
"""Once this many bytes are loaded, a search for a name opens no more files. A tree takes 50 times its source's size."""


class Symbols:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.size = 0
        """The total size of the loaded files, in bytes."""
        self.is_cut_short = False
        self._modules: dict[str, Module | None] = {}
        self._members: dict[tuple[Module, str], list[Symbol]] = {}
        self.ancestry = cache(self._ancestry)
        self.descendants = cache(self._descendants)
        self.references = cache(self._references)

    def module(self, path: str) -> Module | None:
        if path not in self._modules:
            self._modules[path] = self.project.module(path)
            self.size += len(self.project.files[path])
        return self._modules[path]

    def naming(self, name: str, before: bytes = b"", among: Container[str] | None = None) -> list[Module]:
        """The non-test modules that contain the word `name`, directly after the pattern `before` if one is given."""
        self.project.reader.raise_if_outdated()
        if self.size >= MOST_SEARCHED:
            self.is_cut_short = True
            named = [path for path in self.project.files.naming(name) if path in self._modules]
        else:
            named = self.project.files.naming(name, before)
        wanted = (path for path in named if among is None or path in among)
        paths = (path for path in wanted if not self.project.is_test(path) and self._may_open(path))
        return [module for path in paths if (module := self.module(path))]

    def _may_open(self, path: str) -> bool:
        has_room = path in self._modules or self.size < MOST_SEARCHED
        self.is_cut_short |= not has_room
        return has_room

    def resolve(self, node: ast.AST) -> list[Symbol]:
        """What a name, or a chain of attributes on a module or a class, stands for."""
        if isinstance(node, ast.Name):
            return self._resolve_name(node)
        if not isinstance(node, ast.Attribute):
            return []
        found: list[Symbol] = []
        for owner in self.resolve(node.value):
            if isinstance(owner, External):
                found.append(External(f"{owner.name}.{node.attr}"))
            elif isinstance(owner, Module):
                found += self.member(owner, node.attr)
        inner = (node for node in module_of(node).definitions.get(node.attr, ()) if isinstance(node, ast.ClassDef))
        return found or [cls for cls in inner if isinstance(scope_of(cls), ast.ClassDef)]

    def _resolve_name(self, name: ast.Name) -> list[Symbol]:
        variable, module = variable_of(name), module_of(name)
        if variable.scope is not module.tree:
            return [variable]
        inner = (node for node in module.definitions.get(name.id, ()) if scope_of(node) is not module.tree)
        local = [node for node in inner if isinstance(scope_of(node), Def) or isinstance(node, ast.ClassDef)]
        visible: list[Symbol] = [node for node in local if tree.contains(scope_of(node), name)]
        return visible or self.member(module, name.id) or [External(name.id)]

    def member(self, module: Module, name: str) -> list[Symbol]:
        if (module, name) not in self._members:
            self._members[module, name] = []  # Ends the recursion on circular imports.
            self._members[module, name] = self._member(module, name)
        return self._members[module, name]

    def _member(self, module: Module, name: str) -> list[Symbol]:
        found: list[Symbol] = [node for node in module.definitions.get(name, ()) if scope_of(node) is module.tree]
        for origin in dict.fromkeys(module.imports.get(name, ())):
            found += self._imported(module, origin)
        if not found and not {(module.tree, name)}.isdisjoint(module.bound):
            return [Variable(module.tree, name)]
        for star in module.imports.get("*", ()) if not found else ():
            found += [
                symbol
                for symbol in self._imported(module, Import(star.module, name))
                if not isinstance(symbol, External)
            ]
        if not found and module.path.endswith("/__init__.py"):
            found += filter(None, [self._load(f".{name}", module)])
        return found

    def _imported(self, importer: Module, origin: Import) -> list[Symbol]:
        package = self._load(origin.module, importer)
        if not origin.member:
            return [package or External(origin.module)]
        name = origin.module + "." * (not origin.module.endswith(".")) + origin.member
        found = self.member(package, origin.member) if package else []
        if found or (inner := self._load(name, importer)) is None:
            return found or ([] if package else [External(name)])
        return [inner]

    def _load(self, name: str, importer: Module) -> Module | None:
        stem = self.project.resolve(name, importer.path)
        path = stem and self.project.file_of(stem)
        return self.module(path) if path else None

    def external_name(self, node: ast.AST) -> str:
        return next((symbol.name for symbol in self.resolve(node) if isinstance(symbol, External)), "")

    def _references(self, symbol: Def | ast.ClassDef | Variable) -> list[ast.expr]:
        """Each mention of a function, a class or a global, under any name that it is imported by."""
        scope = symbol.scope if isinstance(symbol, Variable) else scope_of(symbol)
        found: list[ast.expr] = []
        for module in self.naming(symbol.name) if isinstance(scope, ast.Module) else [module_of(scope)]:
            aliases = (name for name, origins in module.imports.items() if origins[0].member == symbol.name)
            names = [use for name in dict.fromkeys([symbol.name, *aliases]) for use in module.names.get(name, ())]
            found += [use for use in (*names, *module.attributes.get(symbol.name, ())) if symbol in self.resolve(use)]
        return found

    def bases(self, cls: ast.ClassDef) -> Iterator[Symbol]:
        for base in cls.bases:
            yield from self.resolve(base.value if isinstance(base, ast.Subscript) else base)

    def _ancestry(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        """The class and its base classes in the project, nearest first."""
        found = [cls]
        for known in found:
            found += [base for base in self.bases(known) if isinstance(base, ast.ClassDef) and base not in found]
        return found

    def _descendants(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        found = [cls]
        for known in found:
            for module in self.naming(known.name, rb"class \w+(?:\[[^]]*\])?\([^):]*"):
                classes = (node for group in module.definitions.values() for node in group)
                subclasses = (cls for cls in classes if isinstance(cls, ast.ClassDef) and known in self.bases(cls))
                found += [subclass for subclass in subclasses if subclass not in found]
        return found

    def is_protocol(self, cls: ast.ClassDef) -> bool:
        return any(isinstance(base, External) and base.name.endswith("Protocol") for base in self.bases(cls))

    def are_related(self, first: ast.ClassDef, second: ast.ClassDef) -> bool:
        return first in self.ancestry(second) or second in self.ancestry(first)

    def inherited(self, cls: ast.ClassDef, name: str) -> list[Def]:
        return next(filter(None, (own_methods(base, name) for base in self.ancestry(cls))), [])

    def methods(self, cls: ast.ClassDef, name: str) -> list[Def]:
        """The class's own or inherited method, and every override. For a protocol, all methods of that name."""
        found = self.inherited(cls, name)
        if found and self.is_protocol(cls):
            return self.methods_named(name)
        return found + [method for subclass in self.descendants(cls)[1:] for method in own_methods(subclass, name)]

    def methods_named(self, name: str) -> list[Def]:
        found = (node for module in self.naming(name, b"def ") for node in module.definitions.get(name, ()))
        return [node for node in found if isinstance(node, Def) and isinstance(scope_of(node), ast.ClassDef)]


def own_methods(cls: ast.ClassDef, name: str) -> list[Def]:
    return [
        node for node in module_of(cls).definitions.get(name, ()) if isinstance(node, Def) and scope_of(node) is cls
    ]
