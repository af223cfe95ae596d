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
class Outside:
    """Something that is not the project's own, by its qualified name."""

    name: str


Symbol = Module | Def | ast.ClassDef | Variable | Outside


MOST_SEARCHED = 8_000_000
"""Trees take fifty times their source's bytes. Past so many, a search for a name opens no further file."""


class Symbols:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.size = 0
        """Of the files that are loaded, in bytes."""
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
        """The modules, other than tests, that have this word, after a pattern if one is given."""
        self.project.reader.check_wanted()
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
            if isinstance(owner, Outside):
                found.append(Outside(f"{owner.name}.{node.attr}"))
            elif isinstance(owner, Module):
                found += self.member(owner, node.attr)
        inner = (one for one in module_of(node).definitions.get(node.attr, ()) if isinstance(one, ast.ClassDef))
        return found or [one for one in inner if isinstance(scope_of(one), ast.ClassDef)]

    def _resolve_name(self, name: ast.Name) -> list[Symbol]:
        variable, module = variable_of(name), module_of(name)
        if variable.scope is not module.tree:
            return [variable]
        inner = (one for one in module.definitions.get(name.id, ()) if scope_of(one) is not module.tree)
        local = [one for one in inner if isinstance(scope_of(one), Def) or isinstance(one, ast.ClassDef)]
        visible: list[Symbol] = [one for one in local if tree.contains(scope_of(one), name)]
        return visible or self.member(module, name.id) or [Outside(name.id)]

    def member(self, module: Module, name: str) -> list[Symbol]:
        if (module, name) not in self._members:
            self._members[module, name] = []  # Imports can go round in a circle.
            self._members[module, name] = self._member(module, name)
        return self._members[module, name]

    def _member(self, module: Module, name: str) -> list[Symbol]:
        found: list[Symbol] = [one for one in module.definitions.get(name, ()) if scope_of(one) is module.tree]
        for origin in dict.fromkeys(module.imports.get(name, ())):
            found += self._imported(module, origin)
        if not found and not {(module.tree, name)}.isdisjoint(module.bound):
            return [Variable(module.tree, name)]
        for star in module.imports.get("*", ()) if not found else ():
            found += [one for one in self._imported(module, Import(star.module, name)) if not isinstance(one, Outside)]
        if not found and module.path.endswith("/__init__.py"):
            found += filter(None, [self._load(f".{name}", module)])
        return found

    def _imported(self, importer: Module, origin: Import) -> list[Symbol]:
        package = self._load(origin.module, importer)
        if not origin.member:
            return [package or Outside(origin.module)]
        name = origin.module + "." * (not origin.module.endswith(".")) + origin.member
        found = self.member(package, origin.member) if package else []
        if found or (inner := self._load(name, importer)) is None:
            return found or ([] if package else [Outside(name)])
        return [inner]

    def _load(self, name: str, importer: Module) -> Module | None:
        stem = self.project.resolve(name, importer.path)
        path = stem and self.project.file_of(stem)
        return self.module(path) if path else None

    def outside_name(self, node: ast.AST) -> str:
        return next((one.name for one in self.resolve(node) if isinstance(one, Outside)), "")

    def _references(self, symbol: Def | ast.ClassDef | Variable) -> list[ast.expr]:
        """Each mention of a function, a class or a global, under any name that it is imported by."""
        scope = symbol.scope if isinstance(symbol, Variable) else scope_of(symbol)
        found: list[ast.expr] = []
        for module in self.naming(symbol.name) if isinstance(scope, ast.Module) else [module_of(scope)]:
            aliases = (name for name, origins in module.imports.items() if origins[0].member == symbol.name)
            names = [one for name in dict.fromkeys([symbol.name, *aliases]) for one in module.names.get(name, ())]
            found += [one for one in (*names, *module.attributes.get(symbol.name, ())) if symbol in self.resolve(one)]
        return found

    def bases(self, cls: ast.ClassDef) -> Iterator[Symbol]:
        for base in cls.bases:
            yield from self.resolve(base.value if isinstance(base, ast.Subscript) else base)

    def _ancestry(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        """Itself and its bases in the project, nearest first."""
        found = [cls]
        for known in found:
            found += [one for one in self.bases(known) if isinstance(one, ast.ClassDef) and one not in found]
        return found

    def _descendants(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        found = [cls]
        for known in found:
            for module in self.naming(known.name, rb"class \w+(?:\[[^]]*\])?\([^):]*"):
                classes = (one for group in module.definitions.values() for one in group)
                heirs = (one for one in classes if isinstance(one, ast.ClassDef) and known in self.bases(one))
                found += [one for one in heirs if one not in found]
        return found

    def is_protocol(self, cls: ast.ClassDef) -> bool:
        return any(isinstance(one, Outside) and one.name.endswith("Protocol") for one in self.bases(cls))

    def are_related(self, first: ast.ClassDef, second: ast.ClassDef) -> bool:
        return first in self.ancestry(second) or second in self.ancestry(first)

    def inherited(self, cls: ast.ClassDef, name: str) -> list[Def]:
        return next(filter(None, (own_methods(one, name) for one in self.ancestry(cls))), [])

    def methods(self, cls: ast.ClassDef, name: str) -> list[Def]:
        """The one that it has, and every override."""
        found = self.inherited(cls, name)
        if found and self.is_protocol(cls):
            return self.methods_named(name)
        return found + [one for heir in self.descendants(cls)[1:] for one in own_methods(heir, name)]

    def methods_named(self, name: str) -> list[Def]:
        found = (one for module in self.naming(name, b"def ") for one in module.definitions.get(name, ()))
        return [one for one in found if isinstance(one, Def) and isinstance(scope_of(one), ast.ClassDef)]


def own_methods(cls: ast.ClassDef, name: str) -> list[Def]:
    return [one for one in module_of(cls).definitions.get(name, ()) if isinstance(one, Def) and scope_of(one) is cls]
