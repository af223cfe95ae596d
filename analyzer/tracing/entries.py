"""Calls a function that nothing in the project calls, as its users might: many times, on the same objects."""

from prefixlint.analyzer.interpret import classes, dicts, imports
from prefixlint.analyzer.interpret.machine import Arguments, Frame, Machine
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.values.atoms import NONE, Class, Function, Listing, Record, Unknown, Value, just, text, union
from prefixlint.analyzer.values.inspect import holds_history, sent_messages, things

MAX_BUILDING = 3


def instance_for(m: Machine, module: Frame, unit: Node) -> Value | None:
    """The function, or the method bound to the one instance of its class."""
    owners = [node for node in reversed(list(unit.ancestors())) if node.kind == "class"]
    scope, cls = module, None
    for owner in owners:
        cls = next((one for one in scope.cell(owner.text).value.each(Class) if one.node is owner), None)
        if cls is None:
            return None
        scope = cls.body
    if cls is None:
        return next((just(own) for own in module.cell(unit.text).value.each(Function) if own.node is unit), None)
    record = instance(m, cls, unit)
    return None if unit.text == "__init__" else classes.member(m, record.cls or cls, record, unit.text, unit)


def instance(m: Machine, cls: Class, node: Node, depth: int = 0) -> Record:
    made = next((record for kind, record in m.instances.items() if cls in kind.lineage()), None)
    if made:
        return made
    m.instances[cls] = Record(node, m.tick(), "object")
    m.instances[cls].cls = cls
    inits = (owner.body.cell("__init__").value.only(Function) for owner in cls.lineage())
    init = next(filter(None, inits), None)
    if init:
        named = {one.text: _given(m, init, one, default, depth) for one, default in _parameters(init, bound=True)}
    else:
        required = [field for _, field in classes.declared(cls) if field.value.kind == "empty"]
        named = {field.target.text: m.config(field, f"?.{field.target.text}") for field in required}
    built = m.call(just(cls), Arguments(node, [], named)).only(Record)
    m.instances[cls] = built or m.instances[cls]
    return m.instances[cls]


def _parameters(function: Function, bound: bool) -> list[tuple[Node, Value]]:
    pairs = list(zip(function.node.params.kids, function.defaults, strict=True))[bound:]
    return [(parameter, default) for parameter, default in pairs if parameter.kind in ("param", "keyword_param")]


def _given(m: Machine, function: Function, parameter: Node, default: Value, depth: int, varies: bool = False) -> Value:
    if default.atoms and default != NONE and not default.each(Unknown) and not isinstance(default.constant, bool):
        return default
    cls = _annotated(m, function, parameter)
    if cls and depth < MAX_BUILDING:
        return just(instance(m, cls, parameter, depth + 1))
    if not varies or dicts.is_identity(parameter.text):
        return m.config(parameter, f"?.{parameter.text}")
    origins = m.fresh("input", parameter, parameter.text)
    is_text = parameter.annotation.text == "str" and not default.atoms
    return text(origins) if is_text else just(m.unknown(parameter, origins, f"?.{parameter.text}"))


def _annotated(m: Machine, function: Function, parameter: Node) -> Class | None:
    """The project class that a parameter takes, if it has behaviour rather than just data."""
    annotation = parameter.annotation
    if annotation.kind == "index" and annotation.owner.text not in ("Optional", "Annotated"):
        return None
    for node in annotation.walk():
        cell = function.closure.module.cells.get(node.text) if node.kind in ("name", "str") else None
        cls = imports.resolve(m, cell.value, node).only(Class) if cell else None
        if cls and (any(kid.kind == "def" for kid in cls.node.body.kids) or cls in m.instances):
            return cls
    return None


def enter(m: Machine, function: Function) -> None:
    """One call. An argument that ends up holding a history is passed again next time, as is a history returned."""
    imports.next_request(m)
    named = {}
    for parameter, default in _parameters(function, bound=function.receiver is not None):
        kept = m.memo.get(_memory(function, parameter.text))
        named[parameter.text] = kept or _given(m, function, parameter, default, 0, varies=True)
    result = m.call(just(function), Arguments(function.node, [], named))
    histories = [
        just(thing) for thing in things(result, 2) if isinstance(thing, Listing) and sent_messages(thing.items)
    ]
    for name, value in named.items():
        if holds_history(value, 5):
            is_list = value.each(Listing) or any(unknown.view for unknown in value.each(Unknown))
            m.memo[_memory(function, name)] = union(histories[:1]) if histories and is_list else value


def _memory(function: Function, parameter: str) -> object:
    """Handlers of one module share an argument such as `context`."""
    return (function.node.root, parameter) if parameter in ("context", "ctx", "state") else (function.node, parameter)
