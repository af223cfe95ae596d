"""One file's syntax tree, with an index of its names that is built in a single walk."""

import ast
from collections import defaultdict
from functools import cache
from typing import Any, NamedTuple

from prefixlint.analyzer.frontend.source.text import Source

SCOPES = frozenset({ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef})
EXITS = (ast.Return, ast.Yield, ast.YieldFrom)
DECLARATIONS = (
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom),
    *(ast.Global, ast.Nonlocal, ast.Raise, ast.Assert),
)
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Import(NamedTuple):
    module: str
    """The module's name, with the leading dots of a relative import."""
    member: str = ""


class Module:
    """A parsed file and its indexes. Building it gives each node the `parent` and `scope` that `tree.py` reads."""

    def __init__(self, source: Source, tree: ast.Module, parsed: Source) -> None:
        """`parsed` is the text that `tree` was made from, which differs if newer syntax had to be respelled."""
        self.source, self.path, self.tree, self.offset = source, source.path, tree, parsed.offset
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
        """The calls made directly in each scope."""
        self.failures: list[ast.Raise | ast.Assert] = []
        vars(tree).update(parent=None, scope=tree, facts=self)
        self._walk()

    def has(self, word: str) -> bool:
        """Whether the module's code uses `word` as a name, an attribute, a string or an imported name."""
        return any(index.get(word) for index in (self.names, self.attributes, self.strings, self.imports))

    def _walk(self) -> None:
        """A large program has millions of nodes, so the commonest kinds are indexed here without a call."""
        stack: list[Any] = [self.tree]
        while stack:
            node = stack.pop()
            kind, scope = type(node), node.scope
            if kind is ast.Name:
                self.names[node.id].append(node)
                if type(node.ctx) is ast.Store:
                    self.bound.add((scope, node.id))
            elif kind is ast.Constant:
                if type(node.value) is str:
                    self.strings[node.value].append(node)
            elif kind is ast.Attribute:
                self.attributes[node.attr].append(node)
                node.value.parent, node.value.scope = node, scope
                stack.append(node.value)
            else:
                self._index(node, scope)
                inner = node if kind in SCOPES and not _is_thunk(node) else scope
                below: list[Any] = children(node)[::-1]
                for child in below:
                    child.parent, child.scope = node, inner
                stack += below

    def _index(self, node: ast.AST, scope: ast.AST) -> None:
        if type(node) is ast.Call:
            self.calls[scope].append(node)
        elif type(node) is ast.keyword:
            self.keywords[node.arg or "**"].append(node)
        elif type(node) is ast.arg:
            self.bound.add((scope, node.arg))
        elif isinstance(node, EXITS):
            self.exits[scope].append(node)
        elif isinstance(node, DECLARATIONS):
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
    """Whether this is a lambda with no arguments, as a retry helper takes. Its body counts as inline code."""
    return isinstance(node, ast.Lambda) and not node.args.args and not (node.args.vararg or node.args.kwarg)


LEAVES = frozenset({"ctx", "op", "ops", "id", "attr", "arg", "kind", "type_comment", "conversion"})
"""The AST fields that the walk skips: plain values, and the context and operator nodes that all trees share."""
MIXED_LISTS = frozenset({"keys", "kw_defaults", "names", "kwd_attrs"})
"""The AST fields whose lists may hold `None` or a string instead of a node."""


@cache
def _branches(kind: type[ast.AST]) -> tuple[str, ...]:
    return tuple(name for name in kind._fields if name not in LEAVES)


def children(node: ast.AST) -> list[ast.AST]:
    found: list[ast.AST] = []
    kind: type = type(node)
    for name in _branches(kind):
        value = getattr(node, name)
        if type(value) is not list:
            if isinstance(value, ast.AST):
                found.append(value)
        elif name in MIXED_LISTS:
            found += [item for item in value if isinstance(item, ast.AST)]
        else:
            found += value
    return found
