"""Type inference from annotations and constructor calls: the classes that a value, or its elements, may belong to."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from prefixlint.analyzer.frontend import guarding
from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.symbols import External, Symbol, Symbols
from prefixlint.analyzer.frontend.facts.tree import Def, Function, module_of, parent, scope_of
from prefixlint.analyzer.frontend.facts.variables import Variable, assigned, mentions, parameter, reaching, variable_of
from prefixlint.analyzer.frontend.memo import memoized

Types = frozenset[ast.ClassDef | External]
"""The possible types of a value. The set is empty if nothing is known."""
UNKNOWN: Types = frozenset()
BUILTIN: Types = frozenset({External("builtins")})
VAGUE = frozenset(
    {"Any", "object", "Optional", "Union", "Callable", "Annotated", "Self", "Awaitable", "Type", "type", "ClassVar"}
)
PASSING = frozenset(
    {"list", "tuple", "sorted", "reversed", "enumerate", "next", "iter", "copy", "deepcopy", "replace", "defaultdict"}
)
ELEMENTS = frozenset({"get", "pop", "setdefault", "values", "items", "copy", "model_copy", "popleft"})


class Field(NamedTuple):
    owner: ast.ClassDef | None
    """The base class that first defines the field, or None for an attribute of an object from outside the project."""
    name: str


def classes(types: Types) -> list[ast.ClassDef]:
    return sorted((type_ for type_ in types if isinstance(type_, ast.ClassDef)), key=tree.order)


@memoized
def is_self(node: ast.AST) -> bool:
    given = node if isinstance(node, ast.arg) else parameter(variable_of(node)) if isinstance(node, ast.Name) else None
    function = given and scope_of(given)
    return isinstance(function, Def) and is_bound(function) and tree.parameters(function)[0] is given


def is_bound(function: Function) -> bool:
    return isinstance(scope_of(function), ast.ClassDef) and "staticmethod" not in tree.decorators(function)


def own_targets(cls: ast.ClassDef, name: str) -> list[ast.expr]:
    """Where a class declares a field, or assigns it on `self`."""
    stores = (attribute for attribute in module_of(cls).attributes.get(name, ()) if tree.is_stored(attribute))
    declared = [mention for mention in mentions(Variable(cls, name)) if tree.is_stored(mention)]
    return [*declared, *(store for store in stores if tree.class_of(store) is cls and is_self(store.value))]


class Typing:
    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self._known: dict[ast.AST, Types] = {}
        self.owners = cache(self._owners)
        self.field = cache(self._field)
        self.accesses = cache(self._accesses)

    def of(self, node: ast.AST) -> Types:
        if node not in self._known:
            self._known[node] = UNKNOWN  # Ends the recursion on `x = x.next`.
            self._known[node] = self._infer(node)
        return self._known[node]

    def is_outside(self, node: ast.AST) -> bool:
        """Whether a value is known to be an instance of a library's class."""
        types = self.of(node) - BUILTIN
        return bool(types) and not classes(types)

    def may_be(self, node: ast.AST, cls: ast.ClassDef | None) -> bool:
        types = self.of(node)
        return not types or any(cls and self.symbols.are_related(cls, candidate) for candidate in classes(types))

    def _all(self, nodes: Iterable[ast.AST]) -> Types:
        return UNKNOWN.union(*map(self.of, nodes))

    def _infer(self, node: ast.AST) -> Types:
        if tree.is_stored(node):
            return self._of_target(node)
        match node:
            case ast.arg(annotation=annotation):
                cls = tree.class_of(node) if is_self(node) else None
                return frozenset({cls}) if cls else self.declared(annotation)
            case ast.Name() | ast.Attribute():
                return self._of_reference(node)
            case ast.Call():
                return self._of_call(node)
            case ast.Await(value=value) | ast.Subscript(value=value) | ast.NamedExpr(value=value):
                return self.of(value) - BUILTIN
            case ast.IfExp(body=body, orelse=other):
                return self._all([body, other])
            case ast.BoolOp(values=values):
                return self._all(values)
        is_text = isinstance(node, ast.JoinedStr) or tree.text_of(node) is not None
        return BUILTIN if is_text or isinstance(node, ast.List | ast.Dict | ast.Set | tree.Comprehension) else UNKNOWN

    def _of_target(self, target: ast.AST) -> Types:
        holder, source = parent(target), assigned(target)
        if isinstance(holder, ast.AnnAssign) and (declared := self.declared(holder.annotation)):
            return declared
        if source is None:
            return UNKNOWN
        return frozenset(classes(self.of(source[0]))) if source[1] else self.of(source[0])

    def _of_reference(self, node: ast.Name | ast.Attribute) -> Types:
        if isinstance(node, ast.Name) and not isinstance(variable_of(node).scope, ast.Module):
            return self._all(reaching(node))
        if symbols := self.symbols.resolve(node):
            return UNKNOWN.union(*map(self._of_symbol, symbols))
        if isinstance(node, ast.Name):
            return UNKNOWN
        found = UNKNOWN
        for cls in classes(self.of(node.value)):
            getters = [method for method in self.symbols.inherited(cls, node.attr) if is_getter(method)]
            targets = [target for base in self.symbols.ancestry(cls) for target in own_targets(base, node.attr)]
            found = found.union(self._all(targets), *map(self._returned, getters))
        return found

    def _of_symbol(self, symbol: Symbol) -> Types:
        if isinstance(symbol, Variable):
            return self._all([mention for mention in mentions(symbol) if tree.is_stored(mention)])
        return frozenset({symbol}) if isinstance(symbol, ast.ClassDef | External) else UNKNOWN

    def _of_call(self, call: ast.Call) -> Types:
        name, receiver = tree.last_name(call), tree.receiver_of(call)
        if name == "super" and (cls := tree.class_of(call)):
            return frozenset(base for base in self.symbols.bases(cls) if isinstance(base, ast.ClassDef)) or BUILTIN
        if name == "cast" and call.args:
            return self.declared(call.args[0])
        symbols = self.symbols.resolve(call.func)
        if call.args and guarding.means(self.symbols.external_name(call.func), guarding.FOR_CLIENT):
            return self.of(call.args[0])
        found = UNKNOWN.union(*(self._returned(symbol) for symbol in symbols if isinstance(symbol, Def)))
        if name in PASSING and call.args and not found and (symbols or not receiver):
            return self.of(call.args[0])
        made = [
            symbol
            for symbol in symbols
            if isinstance(symbol, ast.ClassDef | External) and symbol.name.rpartition(".")[2][:1].isupper()
        ]
        found = found.union(made, [symbol for symbol in symbols if isinstance(symbol, ast.ClassDef)])
        if isinstance(call.func, ast.Name) and is_self(call.func):
            return self.of(call.func)
        for cls in classes(self.of(receiver)) if receiver else ():
            methods = self.symbols.inherited(cls, name)
            found = found.union(*map(self._returned, methods), [cls] if not methods and name in ELEMENTS else [])
        return found

    def _returned(self, function: Def) -> Types:
        return self.declared(function.returns) or self._all(tree.results_of(function))

    def declared(self, annotation: ast.expr | None) -> Types:
        """Every class that an annotation names, so `dict[str, Session]` gives `Session`."""
        found: set[ast.ClassDef | External] = set()
        for node in ast.walk(annotation) if annotation else ():
            if isinstance(node, ast.Name | ast.Attribute) and not isinstance(parent(node), ast.Attribute):
                found.update(*map(self._named, self.symbols.resolve(node)))
            elif (text := tree.text_of(node)) and tree.last_name(getattr(parent(node), "value", None)) != "Literal":
                words = "".join(char if char.isalnum() or char == "_" else " " for char in text).split()
                found.update(
                    *(self._named(symbol) for word in words for symbol in self.symbols.member(module_of(node), word))
                )
        return frozenset(found)

    def _named(self, symbol: Symbol) -> Types:
        if isinstance(symbol, External):
            name = symbol.name.rpartition(".")[2]
            is_builtin = symbol.name.startswith(("typing", "collections")) or name == symbol.name
            return UNKNOWN if name in VAGUE else BUILTIN if is_builtin else frozenset({symbol})
        if isinstance(symbol, Variable):  # An alias, or a `TypeVar` with a bound.
            targets = [mention for mention in mentions(symbol) if tree.is_stored(mention)]
            return UNKNOWN.union(*(self._alias(source[0]) for target in targets if (source := assigned(target))))
        return frozenset({symbol}) if isinstance(symbol, ast.ClassDef) else UNKNOWN

    def _alias(self, value: ast.expr) -> Types:
        key = parent(value) or value
        if key not in self._known:
            self._known[key] = UNKNOWN
            self._known[key] = self.declared(tree.entry(value, "bound") if isinstance(value, ast.Call) else value)
        return self._known[key]

    def _field(self, cls: ast.ClassDef, name: str) -> list[Field]:
        holders = [base for base in self.symbols.ancestry(cls) if own_targets(base, name)]
        if holders and self.symbols.is_protocol(holders[-1]):
            return [Field(holders[-1], name), *self.owners(name)]
        if holders or self.symbols.inherited(cls, name):
            return [Field(base, name) for base in holders[-1:]]
        subclasses = [subclass for subclass in self.symbols.descendants(cls) if own_targets(subclass, name)]
        return list(dict.fromkeys(field for subclass in subclasses for field in self.field(subclass, name)))

    def _owners(self, name: str) -> list[Field]:
        """Every field of this name."""
        found: dict[Field, None] = {}
        for module in self.symbols.naming(name):
            targets = (*module.attributes.get(name, ()), *module.names.get(name, ()))
            for cls in dict.fromkeys(tree.class_of(target) for target in targets if tree.is_stored(target)):
                if cls and own_targets(cls, name):
                    base = [ancestor for ancestor in self.symbols.ancestry(cls) if own_targets(ancestor, name)][-1]
                    found[Field(base, name)] = None
        return list(found)

    def fields(self, receiver: ast.expr, name: str) -> list[Field]:
        """The fields that `receiver.name` may mean. If the receiver's type is unknown, the `nearest` of that name."""
        types = self.of(receiver)
        found = [field for cls in classes(types) for field in self.field(cls, name)]
        if found or any(self.symbols.methods(cls, name) for cls in classes(types)):
            return list(dict.fromkeys(found))
        if types and not is_self(receiver):
            return [Field(None, name)]
        return [Field(None, name), *nearest(self.symbols, receiver, self.owners(name))]

    def uses(self, read: ast.Attribute) -> Iterator[ast.Attribute]:
        """Every access to the fields that this attribute may be."""
        return (access for field in self.fields(read.value, read.attr) for access in self.accesses(field))

    def _accesses(self, field: Field) -> list[ast.Attribute]:
        found = (
            access
            for module in self.symbols.naming(field.name, rb"\.")
            for access in module.attributes.get(field.name, ())
        )
        return [access for access in found if field in self.fields(access.value, field.name)]


FEW = 3


def nearest(symbols: Symbols, node: ast.AST, fields: list[Field]) -> list[Field]:
    """Narrows many fields of one name to those defined in the node's file, in its imports or in its importers."""
    if len(fields) <= FEW:
        return fields
    path, project = module_of(node).path, symbols.project
    homes = {field: module_of(field.owner).path for field in fields if field.owner}
    return [
        field
        for field, home in homes.items()
        if home == path or home in project.imports(path) or path in project.imports(home)
    ]


def is_getter(function: Def) -> bool:
    return not tree.decorators(function).isdisjoint(("property", "cached_property"))
