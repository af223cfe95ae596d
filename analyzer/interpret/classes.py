"""Classes and their instances."""

from dataclasses import replace

from prefixlint.analyzer.interpret import dicts
from prefixlint.analyzer.interpret.machine import Arguments, Frame, Machine
from prefixlint.analyzer.interpret.scopes import capture
from prefixlint.analyzer.origins import Origin
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.values.atoms import (
    UNSET,
    Atom,
    Cell,
    Class,
    Const,
    Function,
    Record,
    Unknown,
    Value,
    just,
    text,
    union,
)

SETTER = ".setter"
"""A property's setter is kept under the property's name with this after it."""


def decorators(node: Node) -> set[str]:
    names = (kid.callee if kid.kind == "call" else kid for kid in node.decorators.kids) if node.kind == "def" else ()
    return {name.text for name in names}


def define(m: Machine, node: Node) -> Value:
    bases = [atom for kid in node.bases.kids if kid.kind != "keyword" for atom in m.eval(kid).atoms]
    body = capture(Frame(node, m.frame.born, m.frame))
    cls = Class(node, bases, body)
    m.stack.append(body)
    try:
        m.run(node.body)
    finally:
        m.stack.pop()
    for cell in body.cells.values():
        if (function := cell.value.only(Function)) and function.closure is body:
            cell.value = just(replace(function, owner=cls))
    return just(cls)


def member(m: Machine, cls: Class, receiver: Atom, name: str, node: Node, skip: int = 0) -> Value | None:
    for owner in cls.lineage()[skip:]:
        cell = owner.body.cells.get(name)
        if cell and cell.value.atoms:
            found = union(_bind(m, atom, cls, receiver, node) for atom in cell.value.atoms)
            return found.tainted(cell.value.taint)
    return None


def _bind(m: Machine, atom: Atom, cls: Class, receiver: Atom, node: Node) -> Value:
    if not isinstance(atom, Function) or atom.receiver:
        return just(atom)
    marks = decorators(atom.node)
    if "classmethod" in marks:
        return just(replace(atom, receiver=cls))
    if "staticmethod" in marks or isinstance(receiver, Class):
        return just(atom)
    bound = just(replace(atom, receiver=receiver))
    return m.call(bound, Arguments(node)) if marks & {"property", "cached_property"} else bound


def outside_bases(cls: Class) -> list[Unknown]:
    return [base for owner in cls.lineage() for base in owner.bases if isinstance(base, Unknown)]


def inherited(m: Machine, cls: Class, name: str, node: Node) -> Value:
    """A class attribute that an outside base supplies, such as an ORM's `objects`."""
    found = m.unknown(node, name=f"{cls.node.text}.{name}")
    found.table = cls.node.text
    return just(found)


def missing(m: Machine, record: Record, name: object, node: Node) -> Value:
    """A field that nothing was seen to set."""
    if "type" in record.fields and not record.cls and not record.rest:
        return UNSET
    cell = dicts.cell_of(m, record, name, node)
    if not cell.value.atoms:
        cell.value = m.config(node, f"?.{name if isinstance(name, str) else '*'}")
        if record.cls and name == "save":
            cell.value.each(Unknown)[0].settings = {"row": just(record)}
    value: Value = cell.value
    return value


def declared(cls: Class) -> list[tuple[Class, Node]]:
    """The annotated fields of a dataclass or model, in order."""
    bodies = [(owner, owner.node.body.kids) for owner in reversed(cls.lineage())]
    fields = {kid.target.text: (owner, kid) for owner, body in bodies for kid in body if kid.kind == "declare"}
    return list(fields.values())


def instantiate(m: Machine, cls: Class, arguments: Arguments) -> Value:
    node = arguments.node
    record = m.record(node, "object")
    if any(base.name.endswith("TypedDict") for base in outside_bases(cls)):
        return just(m.record(node, **arguments.named))
    record.cls = cls
    if init := member(m, cls, record, "__init__", node):
        m.call(init, arguments)
    else:
        _fill(m, record, cls, arguments)
        if hook := member(m, cls, record, "__post_init__", node):
            m.call(hook, Arguments(node))
    dicts.adopt(m, record, node)
    m.instances.setdefault(cls, record)
    return just(record)


def _fill(m: Machine, record: Record, cls: Class, arguments: Arguments) -> None:
    for at, (owner, field) in enumerate(declared(cls)):
        name = field.target.text
        value = arguments.get(at, name)
        if not value.atoms:
            value = _default(m, owner, name)
            is_settings = any(base.name.endswith("Settings") for base in outside_bases(cls))
            value = overridable(value, field) if is_settings or arguments.has_unknown_names else value
        record.fields[name] = Cell(value, record.born)
    for name, value in arguments.named.items():
        record.fields[name] = Cell(value, record.born)


def overridable(default: Value, node: Node) -> Value:
    """A plain default that configuration may replace."""
    return union([default, text({Origin("config", 0, node.brief(), node)})]) if default.only(Const) else default


def _default(m: Machine, owner: Class, name: str) -> Value:
    value: Value = owner.body.cell(name).value
    spec = value.only(Unknown)
    if not spec or not spec.name.lower().endswith("field()"):
        return value
    factory = spec.settings.get("default_factory")
    return m.call(factory, Arguments(spec.node)) if factory else spec.settings.get("default", UNSET)


def parent(m: Machine, name: str, node: Node) -> Value:
    """`super().name`"""
    function = m.frame.function
    receiver = function and function.receiver
    cls = receiver.cls if isinstance(receiver, Record) else receiver
    if function and receiver and isinstance(cls, Class) and function.owner in cls.lineage():
        skip = cls.lineage().index(function.owner) + 1
        return member(m, cls, receiver, name, node, skip) or m.config(node)
    return m.config(node)
