"""One file's syntax tree, with an index of its names that is built in a single walk."""

import ast
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from prefixlint.analyzer.frontend.source.text import Source

SCOPES = frozenset({ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef})
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Import(NamedTuple):
    module: str
    """With its leading dots."""
    member: str = ""


class Module:
    """The walk gives each node a `parent` and a `scope`, which `tree.py` reads."""

    def __init__(self, source: Source, code: str, tree: ast.Module) -> None:
        self.source, self.path, self.tree, self._code = source, source.path, tree, code
        self.names: dict[str, list[ast.Name]] = defaultdict(list)
        self.attributes: dict[str, list[ast.Attribute]] = defaultdict(list)
        self.keywords: dict[str, list[ast.keyword]] = defaultdict(list)
        self.strings: dict[str, list[ast.Constant]] = defaultdict(list)
        self.definitions: dict[str, list[Definition]] = defaultdict(list)
        self.imports: dict[str, list[Import]] = defaultdict(list)
        self.outer: set[tuple[ast.AST, str]] = set()
        """Each name that a scope declares `global` or `nonlocal`."""
        self.bound: set[tuple[ast.AST, str]] = set()
        """Each name that a scope assigns or takes as a parameter."""
        self.exits: dict[ast.AST, list[ast.Return | ast.Yield | ast.YieldFrom]] = defaultdict(list)
        self.calls: dict[ast.AST, list[ast.Call]] = defaultdict(list)
        """By scope, like `exits`."""
        self.failures: list[ast.Raise | ast.Assert] = []
        vars(tree).update(parent=None, scope=tree, facts=self)
        self._walk()

    def offset(self, line: int, column: int) -> int:
        """In the source's text. The parser counts a line's bytes."""
        first = self.source.line_starts[line - 1]
        return first + len(self._code[first : first + column].encode()[:column].decode())

    def _walk(self) -> None:
        stack: list[tuple[ast.AST, ast.AST]] = [(self.tree, self.tree)]
        while stack:
            node, scope = stack.pop()
            self._index(node, scope)
            if type(node) is ast.Name or type(node) is ast.Constant:  # Most nodes are.
                continue
            inner = node if type(node) in SCOPES and not _is_thunk(node) else scope
            for child in reversed(children(node)):
                child.parent, child.scope = node, inner  # type: ignore[attr-defined]
                stack.append((child, inner))

    def _index(self, node: ast.AST, scope: ast.AST) -> None:
        if type(node) is ast.Name:
            self.names[node.id].append(node)
            if type(node.ctx) is ast.Store:
                self.bound.add((scope, node.id))
        elif type(node) is ast.arg:
            self.bound.add((scope, node.arg))
        elif type(node) is ast.Constant:
            if isinstance(node.value, str):
                self.strings[node.value].append(node)
        elif type(node) is ast.Attribute:
            self.attributes[node.attr].append(node)
        elif type(node) is ast.Call:
            self.calls[scope].append(node)
        elif type(node) is ast.keyword:
            self.keywords[node.arg or "**"].append(node)
        elif isinstance(node, ast.Return | ast.Yield | ast.YieldFrom):
            self.exits[scope].append(node)
        elif isinstance(node, ast.stmt):
            self._index_statement(node, scope)

    def _index_statement(self, node: ast.stmt, scope: ast.AST) -> None:
        if isinstance(node, Definition):
            self.definitions[node.name].append(node)
        elif isinstance(node, ast.Raise | ast.Assert):
            self.failures.append(node)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            self.outer.update((scope, name) for name in node.names)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                self.imports[alias.asname or top].append(Import(alias.name if alias.asname else top))
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                origin = Import("." * node.level + (node.module or ""), alias.name)
                self.imports[alias.asname or alias.name].append(origin)


def _is_thunk(node: ast.AST) -> bool:
    """A lambda that needs no argument, as a retry helper takes, is as good as code in its place."""
    return isinstance(node, ast.Lambda) and not node.args.args and not (node.args.vararg or node.args.kwarg)


LEAVES = frozenset({"ctx", "op", "ops", "id", "attr", "arg", "kind", "type_comment", "conversion"})
"""Fields that hold a word, or a context or an operator, which all trees share."""


@cache
def _branches(fields: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in fields if name not in LEAVES)


def children(node: ast.AST) -> list[ast.AST]:
    found: list[ast.AST] = []
    for name in _branches(node._fields):
        value = getattr(node, name)
        if type(value) is list:
            found += [item for item in value if isinstance(item, ast.AST)] if value else ()
        elif isinstance(value, ast.AST):
            found.append(value)
    return found
