"""What the names of a file mean, without running it: its functions, its imports and its declared types."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

from prefixlint.analyzer.frontend.syntax.node import Node

IMPORTED = re.compile(r"import\b(?=([ \t]*\((?:[^)#]+|#.*)*|(?:[^\r\n#\\]+|\\\s*)*))")
BOUND = re.compile(r"\s*(?::|=(?!=))")
VAGUE = frozenset({"Any", "Optional", "Union", "Callable", "Annotated", "None", "Type", "Self", "Final", "ClassVar"})


def unit_of(node: Node) -> Node:
    """The outermost function or method around a node, or else its module."""
    unit, outer = None, node
    while outer.parent:
        unit, outer = outer if outer.kind == "def" else unit, outer.parent
    return unit or outer


def units(tree: Node) -> Iterator[Node]:
    """A module's functions and methods."""
    for node in tree.walk(into_scopes=False):
        if node.kind == "def":
            yield node
        elif node.kind == "class" and node is not tree:
            yield from units(node)


@lru_cache(maxsize=20_000)
def defines(name: str, tree: Node) -> bool:
    """Whether it is one of the module's own functions or classes."""
    named = (node for kind in ("def", "class") for node in tree.spelling(name, kind) if node.kind == kind)
    return any(not node.inside("def", "class") for node in named)


@lru_cache(maxsize=20_000)
def definitions(kind: str, name: str, tree: Node) -> tuple[Node, ...]:
    """At any depth. `kind` is `def` or `class`."""
    return tuple(node for node in tree.spelling(name, kind) if node.kind == kind)


def qualified(unit: Node) -> str:
    scopes = [one.text for one in (unit, *unit.ancestors()) if one.kind in ("def", "class")]
    return ".".join(reversed(scopes)) or "the module"


@lru_cache(maxsize=20_000)
def mentions(name: str, tree: Node) -> tuple[Node, ...]:
    """The uses of a name in a file, also under the names that it is imported as."""
    nodes = list(tree.spelling(name))
    aliases = [node.bound.text for node in nodes if node.kind == "alias" and node.bound.text not in ("", name)]
    nodes += [node for alias in aliases for node in tree.spelling(alias) if node.kind == "name"]
    return tuple(node for node in nodes if node.kind in ("name", "attr") and not _is_bound(node))


@lru_cache(maxsize=20_000)
def attributes(name: str, tree: Node) -> tuple[Node, ...]:
    """Those of the mentions that follow a dot, which far fewer functions need be parsed for."""
    return tuple(node for node in tree.spelling(name, ".") if node.kind == "attr" and not _is_bound(node))


def _is_bound(node: Node) -> bool:
    holder = node.parent
    return holder is not None and (holder.kind == "alias" or (holder.kind == "declare" and holder.target is node))


@lru_cache(maxsize=20_000)
def import_of(name: str, tree: Node) -> tuple[str, str] | None:
    """The module that a name is imported from, and its name there; that is empty for the module itself."""
    for node in _imported_names(name, tree):
        alias = node if node.kind == "alias" and not node.bound.text else node.parent
        if alias and alias.kind == "alias" and alias.parent:
            return (alias.parent.text, alias.text) if alias.parent.kind == "from" else (alias.text, "")
    return None


def is_renamed(name: str, tree: Node) -> bool:
    """Whether it is imported under another name."""
    return any(node.kind == "alias" and node.bound.text for node in _imported_names(name, tree))


def _imported_names(name: str, tree: Node) -> Iterator[Node]:
    """It enters only code that has the name in what reads like an import."""
    lines = [(start, line) for start, line in _import_lines(tree) if name and name in line]
    offsets = sorted(start + at for start, line in lines for at in range(len(line)) if line.startswith(name, at))
    return (node for node in tree.around(offsets) if node.text == name)


@lru_cache(maxsize=5_000)
def _import_lines(tree: Node) -> list[tuple[int, str]]:
    return [(match.start(1), match[1]) for match in IMPORTED.finditer(tree.source.text)]


def base_names(cls: Node) -> list[str]:
    bases = (base.owner if base.kind == "index" else base for base in cls.bases.kids)
    return [base.text for base in bases if base.kind in ("name", "attr")]


def type_sources(name: str, scope: Node, is_field: bool) -> Iterator[Node]:
    """The annotations and constructor calls that a variable, or a field, of this name is given in a scope."""
    text = scope.source.text
    places = scope.source.places(name)
    inside = places[bisect_left(places, scope.start) : bisect_left(places, scope.end)]
    bindings = [at for at in inside if BOUND.match(text, at + len(name))]
    for node in (one for one in scope.around(bindings) if one.text == name and _is_binding(one, scope, is_field)):
        holder = node.parent
        if "param" in node.kind and node.annotation.kind != "empty":
            yield node.annotation
        elif holder and holder.kind == "declare" and holder.target is node:
            yield holder.annotation
        elif holder and holder.kind == "assign" and holder.target is node:
            yield from _given(holder.value)


def _is_binding(node: Node, scope: Node, is_field: bool) -> bool:
    """A field, a global and another function's variable may have one name, and nothing else in common."""
    if is_field:
        return node.kind == "attr" or (node.inside("class", "def") or scope.root).kind == "class"
    return node.kind != "attr" and (scope.kind == "def" or node.inside("class", "def") is None)


def _given(value: Node) -> Iterator[Node]:
    if value.kind == "call" and value.callee.text[:1].isupper():
        yield value.callee
    elif value.kind == "bool":
        yield from (source for kid in value.kids for source in _given(kid))
    elif value.kind == "name" and (function := value.inside("def")):
        annotated = (one for one in function.params.kids if one.text == value.text)
        yield from (one.annotation for one in annotated if one.annotation.kind != "empty")


@lru_cache(maxsize=20_000)
def type_names(annotation: Node) -> list[str]:
    """The classes that an annotation spells, also in quotes."""
    words = (node.text for node in annotation.walk() if node.kind in ("name", "attr", "str"))
    parts = (part.strip(" ]").rpartition(".")[2] for word in words for part in word.replace("[", "|").split("|"))
    return [part for part in parts if part.isidentifier() and part not in VAGUE and part != "typing"]
