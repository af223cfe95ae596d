"""Synthesizes an instance for a method whose receiver was not seen being constructed."""

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import annotations, classes, imports
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import NONE, Class, Function, ListObject, Record, Unknown, Value, just
from prefixlint.analyzer.interpreter.values.frames import Arguments

MAX_BUILDING = 2


def is_abstract(function: Node) -> bool:
    """Whether the function's body is only a docstring, `...`, `pass` or a `raise`."""
    body = function.body.kids if isinstance(function, ir.FunctionDef) else [function]
    return all(
        isinstance(statement, (ir.Pass, ir.Raise))
        or (isinstance(statement, ir.Expr) and isinstance(statement.value, (ir.Str, ir.Opaque)))
        for statement in body
    )


def bound(machine: Machine, unit: Node) -> Value | None:
    """The function, or the method bound to the one instance of its class."""
    owner = unit.inside(ir.ClassDef)
    if owner is None:
        module = imports.module_of(machine, unit)
        functions = imports.resolve(machine, module.cell(unit.text).value, unit).each(Function) if module else []
        return next((just(function) for function in functions if (function.wrapped or function).node is unit), None)
    cls = classes.of_node(machine, owner)
    if cls is None:
        return None
    record = instance(machine, cls, unit)
    return None if unit.text == "__init__" else classes.member(machine, record.cls or cls, record, unit.text, unit)


def instance(machine: Machine, cls: Class, node: Node, depth: int = 0) -> Record:
    made = machine.world.instances
    if found := next((record for kind, record in made.items() if cls in kind.lineage()), None):
        return found
    cls = classes.concrete(machine, cls)
    made[cls] = Record(node, machine.tick(), "object")
    made[cls].cls = cls
    inits = (owner.body.cell("__init__").value.only(Function) for owner in cls.lineage())
    with machine.aside():
        if init := next(filter(None, inits), None):
            node = init.node
            named = {
                parameter.text: given(machine, init, parameter, default, depth)
                for parameter, default in parameters(init, is_bound=True)
            }
        else:
            required = [(owner, field) for owner, field in classes.declared(cls) if isinstance(field.value, ir.Empty)]
            named = {field.target.text: machine.config(field, f"?.{field.target.text}") for _, field in required}
        built = machine.call(just(cls), Arguments(node, [], named)).only(Record)
    made[cls] = built or made[cls]
    machine.world.made_up.add(made[cls])
    return made[cls]


def parameters(function: Function, is_bound: bool) -> list[tuple[ir.Parameter, Value]]:
    pairs = list(zip(function.node.params.declared, function.defaults, strict=True))[is_bound:]
    return [
        (parameter, default)
        for parameter, default in pairs
        if isinstance(parameter, (ir.PositionalParameter, ir.KeywordOnlyParameter))
    ]


def given(machine: Machine, function: Function, parameter: Node, default: Value, depth: int) -> Value:
    """The argument that an untraced caller is assumed to pass, the same at each call."""
    return known(machine, function, parameter, default, depth) or machine.config(parameter, f"?.{parameter.text}")


def known(machine: Machine, function: Function, parameter: Node, default: Value, depth: int) -> Value | None:
    """The parameter's default if it is informative, or else an instance of its annotated class, if one can be had."""
    is_open = default == NONE or default.each(Unknown) or isinstance(default.constant, bool)
    if default.atoms and not is_open and not any(not listing.items for listing in default.each(ListObject)):
        return default
    annotation = annotations.declared_type(parameter.text, function.node) if depth < MAX_BUILDING else None
    cls = annotation and classes.annotated(machine, annotation, function.closure)
    has_init = cls and any("__init__" in owner.body.cells for owner in classes.concrete(machine, cls).lineage())
    return (
        just(instance(machine, cls, parameter, depth + 1))
        if cls and (has_init or cls in machine.world.instances)
        else None
    )
