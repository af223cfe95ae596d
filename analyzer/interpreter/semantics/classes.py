"""Classes and their instances."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import annotations, dicts, imports
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    UNSET,
    Atom,
    Cell,
    Class,
    Const,
    Function,
    Module,
    Record,
    Unknown,
    Value,
    just,
    text,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments, Frame, capture, find_cell
from prefixlint.analyzer.origins import Origin

SETTER = ".setter"
"""A property's setter is stored under the property's name plus this suffix."""


PROPERTIES = frozenset({"builtins.property", "functools.cached_property", "django.utils.functional.cached_property"})
WRAPPING = ("Optional", "Annotated", "Union", "Final", "ClassVar")


def define(machine: Machine, node: ir.ClassDef) -> Value:
    bases = [atom for kid in node.bases.kids if not isinstance(kid, ir.Keyword) for atom in machine.eval(kid).atoms]
    body = capture(Frame(node, machine.frame.born, machine.frame))
    cls = Class(node, bases, body)
    machine.stack.append(body)
    try:
        machine.run(node.body)
    finally:
        machine.stack.pop()
    body.owner = cls
    return just(cls)


def member(machine: Machine, cls: Class, receiver: Atom, name: str, node: Node, skip: int = 0) -> Value | None:
    for owner in cls.lineage()[skip:]:
        cell = owner.body.cells.get(name)
        if cell and cell.value.atoms:
            found = union(_bind(machine, atom, cls, receiver, node) for atom in cell.value.atoms)
            return found.tainted(cell.value.taint)
    return None


def _bind(machine: Machine, atom: Atom, cls: Class, receiver: Atom, node: Node) -> Value:
    if not isinstance(atom, Function) or atom.receiver:
        return just(atom)
    marks = atom.marks
    if "builtins.classmethod" in marks:
        return just(atom.bound_to(cls))
    if "builtins.staticmethod" in marks or isinstance(receiver, Class):
        return just(atom)
    bound = just(atom.bound_to(receiver))
    return machine.call(bound, Arguments(node)) if marks & PROPERTIES else bound


def outside_bases(cls: Class) -> list[Unknown]:
    return [base for owner in cls.lineage() for base in owner.bases if isinstance(base, Unknown)]


def inherited(machine: Machine, cls: Class, name: str, node: Node) -> Value:
    """A class attribute that an outside base supplies, such as an ORM's `objects`."""
    found = machine.unknown(node, name=f"{cls.node.text}.{name}")
    found.table = cls.node.text
    if any(mention.statement.code.replace("'", '"').count('"-') for mention in cls.node.spelling("ordering")):
        machine.world.newest_first.add(found.table)
    return just(found)


def missing(machine: Machine, record: Record, name: object, node: Node) -> Value:
    """The value of a field that no traced code has set."""
    if "type" in record.fields and not record.cls and not record.rest:
        return UNSET
    cell = dicts.cell_of(machine, record, name, node)
    if not cell.value.atoms:
        cell.value = machine.config(node, f"?.{name if isinstance(name, str) else '*'}")
        if record.cls and isinstance(name, str):
            type_field(machine, record.cls, name, cell.value)
            cell.value.each(Unknown)[0].origins |= _skipped_setup(machine, record.cls)
        if record.cls and name == "save":
            cell.value.each(Unknown)[0].settings = {"row": just(record)}
    value: Value = cell.value
    return value


def _skipped_setup(machine: Machine, cls: Class) -> set[Origin]:
    inits = (function.node for owner in cls.lineage() for function in owner.body.cell("__init__").value.each(Function))
    return {Origin("skipped", 0, cls.node.text, init) for init in inits if init in machine.context.costly}


def declare(value: Value, annotation: Node, scope: Frame) -> None:
    """Attach an annotation to the unknowns in a value, which are then assumed to have that type."""
    for unknown in value.each(Unknown) if not isinstance(annotation, ir.Empty) else ():
        unknown.declared = unknown.declared or (annotation, scope)


def type_field(machine: Machine, cls: Class, name: str, value: Value) -> None:
    for owner in cls.lineage():
        if annotation := annotations.declared_type(name, owner.node):
            declare(value, annotation, owner.body)


def annotated(machine: Machine, annotation: Node, scope: Frame) -> Class | None:
    """The project class that an annotation names, if it is not a container of them."""
    if isinstance(annotation, ir.Subscript) and annotation.owner.text not in WRAPPING:
        return annotated(machine, annotation.owner, scope)
    if isinstance(annotation, (ir.Subscript, ir.BinOp, ir.Tuple)):
        parts = annotation.kids[isinstance(annotation, ir.Subscript) :]
        return next(filter(None, (annotated(machine, part, scope) for part in parts)), None)
    for name in annotations.type_names(annotation)[:1]:
        cell = find_cell(scope, name)
        return imports.resolve(machine, cell.value, annotation).only(Class) if cell else None
    return None


def allowed(machine: Machine, annotation: Node, scope: Frame, depth: int = 2) -> list[Class]:
    """The project classes in a union annotation, following type aliases."""
    found = []
    for name in annotations.type_names(annotation):
        value = cell.value if (cell := find_cell(scope, name)) else UNSET
        link = value.only(Module)
        home = imports.load(machine, link.name) if link and link.member else scope.module
        alias = (
            next(
                (
                    statement
                    for statement in home.node.kids
                    if isinstance(statement, ir.Assign) and statement.target.text == name
                ),
                None,
            )
            if home
            else None
        )
        if alias and home and depth:
            found += allowed(machine, alias.value, home, depth - 1)
        else:
            found += imports.resolve(machine, value, annotation).each(Class)
    return found


def class_of(machine: Machine, unknown: Unknown) -> Class | None:
    cls = annotated(machine, *unknown.declared) if unknown.declared else None
    return concrete(machine, cls) if cls else None


def concrete(machine: Machine, cls: Class) -> Class:
    """The subclass of `cls` whose override of a method leads to a Claude request, or else `cls` itself."""
    for node in machine.chain.implementers.get(cls.node, ()):
        if found := of_node(machine, node):
            return found
    return cls


def of_node(machine: Machine, node: Node) -> Class | None:
    outer = node.inside(ir.ClassDef)
    scope = (cls := of_node(machine, outer)) and cls.body if outer else imports.module_of(machine, node)
    found = imports.resolve(machine, scope.cell(node.text).value, node).each(Class) if scope else []
    return next((cls for cls in found if cls.node is node), None)


def declared(cls: Class) -> list[tuple[Class, ir.AnnAssign]]:
    """The annotated fields of a dataclass or model, in order."""
    bodies = [(owner, owner.node.body.kids) for owner in reversed(cls.lineage())]
    fields = {kid.target.text: (owner, kid) for owner, body in bodies for kid in body if isinstance(kid, ir.AnnAssign)}
    return list(fields.values())


def instantiate(machine: Machine, cls: Class, arguments: Arguments) -> Value:
    node = arguments.node
    record = machine.record(node, "object")
    if any(base.name.endswith("TypedDict") for base in outside_bases(cls)):
        return just(machine.record(node, **arguments.named))
    record.cls = cls
    if init := member(machine, cls, record, "__init__", node):
        machine.call(init, arguments)
    else:
        _fill(machine, record, cls, arguments)
        if hook := member(machine, cls, record, "__post_init__", node):
            machine.call(hook, Arguments(node))
    dicts.adopt(machine, record, node)
    machine.world.instances.setdefault(cls, record)
    return just(record)


def _fill(machine: Machine, record: Record, cls: Class, arguments: Arguments) -> None:
    for at, (owner, field) in enumerate(declared(cls)):
        name = field.target.text
        value = arguments.get(at, name)
        if not value.atoms:
            value = _default(machine, owner, name)
            is_settings = any(base.name.endswith("Settings") for base in outside_bases(cls))
            value = overridable(value, field) if is_settings or arguments.has_unknown_names else value
        declare(value, field.annotation, owner.body)
        record.fields[name] = Cell(value, record.born)
    for name, value in arguments.named.items():
        record.fields[name] = Cell(value, record.born)


def overridable(default: Value, node: Node) -> Value:
    """Widen a constant default, since configuration may replace it."""
    return union([default, text({Origin("config", 0, node.brief(), node)})]) if default.only(Const) else default


def _default(machine: Machine, owner: Class, name: str) -> Value:
    value: Value = owner.body.cell(name).value
    spec = value.only(Unknown)
    if not spec or not spec.name.lower().endswith("field()"):
        return value
    factory = spec.settings.get("default_factory")
    return machine.call(factory, Arguments(spec.node)) if factory else spec.settings.get("default", UNSET)


def parent(machine: Machine, name: str, node: Node) -> Value:
    """Evaluate `super().name`."""
    function = machine.frame.function
    receiver, owner = (function.receiver, function.closure.owner) if function else (None, None)
    cls = receiver.cls if isinstance(receiver, Record) else receiver if isinstance(receiver, Class) else owner
    if receiver and cls and owner in cls.lineage():
        return member(machine, cls, receiver, name, node, cls.lineage().index(owner) + 1) or machine.config(node)
    return machine.config(node)
