"""Evaluates expressions."""

from collections.abc import Callable
from typing import Any

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import (
    access,
    calls,
    conditions,
    dicts,
    imports,
    list_edits,
    lists,
    loops,
    text,
)
from prefixlint.analyzer.interpreter.semantics.builtins import builtin
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    FALSE,
    NONE,
    TRUE,
    Const,
    Item,
    ListObject,
    Record,
    Unknown,
    Value,
    const,
    just,
    union,
)
from prefixlint.analyzer.interpreter.values.atoms import text as opaque_text
from prefixlint.analyzer.interpreter.values.frames import Arguments, find_cell
from prefixlint.analyzer.interpreter.values.inspect import known_lists, origins_of
from prefixlint.analyzer.origins import UNORDERED, without

CONSTANTS = {"None": NONE, "True": TRUE, "False": FALSE}


def name(machine: Machine, node: Node) -> Value:
    word, frame = node.text, machine.stack[-1]
    if word in CONSTANTS:
        return CONSTANTS[word]
    if cell := find_cell(frame, word):
        if not cell.frame:
            machine.reads(word)
        found = imports.resolve(machine, cell.value, node)
        if node in machine.chain.sites:
            machine.names(node, found)
        return found
    return imports.starred(machine, node) or builtin(machine, node)


def number(machine: Machine, node: Node) -> Value:
    digits = node.text.replace("_", "")
    return const(int(digits), node) if digits.isdecimal() and len(digits) < 30 else text.derived(NONE, node)


def fstring(machine: Machine, node: Node) -> Value:
    return text.concatenate(
        machine, ((machine.eval(kid.value if isinstance(kid, ir.FormattedValue) else kid), kid) for kid in node.kids)
    )


def display(machine: Machine, node: Node) -> Value:
    if ir.Star in map(type, node.kids):
        result = lists.concatenate(machine, node, [_piece(machine, kid) for kid in node.kids])
    else:
        result = machine.listing(node, [Item(machine.eval(kid), kid) for kid in node.kids])
    return loops.as_set(machine, result.each(ListObject)[0], node) if isinstance(node, ir.Set) else result


def _piece(machine: Machine, node: Node) -> ListObject:
    if isinstance(node, ir.Star):
        return lists.flatten(machine, machine.eval(node.value), node)
    return ListObject(node, 0, [Item(machine.eval(node), node)])


def dictionary(machine: Machine, node: Node) -> Value:
    kids = node.kids
    base = machine.eval(kids[0].value) if kids and isinstance(kids[0], ir.DoubleStar) else NONE
    if owners := dicts.owners_in(base):
        return machine.each(
            node, base, owners, lambda owner: _fill(machine, dicts.copy(machine, owner, node), kids[1:])
        )
    record = machine.record(node)
    _fill(machine, record, kids[1:] if kids and isinstance(kids[0], ir.DoubleStar) else kids)
    dicts.adopt(machine, record, node)
    return just(record)


def _fill(machine: Machine, record: Record, entries: list[Node]) -> Value:
    for entry in entries:
        if isinstance(entry, ir.DoubleStar):
            dicts.merge(machine, record, machine.eval(entry.value), entry)
        elif not isinstance(entry, ir.Pair):
            continue
        elif record.source:
            dicts.write(
                machine, [record], dicts.key_of(machine.eval(entry.key)), machine.eval(entry.value), record.node
            )
        else:
            cell = dicts.cell_of(machine, record, dicts.key_of(machine.eval(entry.key)), entry)
            value = machine.eval(entry.value)
            if machine.heap.guards and cell.site:
                machine.heap.write(cell, value, entry.value)
            else:
                cell.value, cell.site = value, entry.value
    return just(record)


def binary(machine: Machine, node: Node) -> Value:
    return operate(machine, node, node.text, [(machine.eval(kid), kid) for kid in node.kids])


def _some_of(machine: Machine, node: Node, members: ListObject, others: list[Value]) -> Value:
    """Evaluate a set difference or intersection: each member becomes optional, depending on the other operands."""
    decided_by = without(origins_of(*others), ["literal", *UNORDERED])
    items = [item.but(maybe=True) for item in members.items]
    return just(ListObject(node, machine.tick(), items, members.taint | decided_by))


def operate(machine: Machine, node: Node, operator: str, operands: list[tuple[Value, Node]]) -> Value:
    values = [value for value, _ in operands]
    is_list = any(map(known_lists, values))
    if (
        operator == "BitOr"
        and not is_list
        and any("()" in unknown.name for unknown in union(values).each(Unknown))
        and not values[-1].each(Record)
    ):
        return machine.call(imports.external(machine, "operator.or_", node), Arguments(node, values))
    if operator == "Add" and not is_list and "role" in getattr(values[-1].only(Record), "fields", ()):
        return values[-1]  # Streamed chunks add up to their message.
    if is_list and operator in ("Add", "BitOr"):
        return lists.concatenate(machine, node, [lists.flatten(machine, value, node) for value in values])
    if is_list and operator in ("Subtract", "BitAnd"):
        return _some_of(machine, node, lists.flatten(machine, values[0], node), values[1:])
    if operator == "BitOr" and (first := values[0].only(Record)):
        merged = dicts.copy(machine, first, node)
        for value in values[1:]:
            dicts.merge(machine, merged, value, node)
        return just(merged)
    if operator == "Divide" and (folders := values[0].each(Unknown)):
        return just(machine.unknown(node, origins_of(*values), folders[0].name))
    is_number = any(isinstance(value.constant, int) for value in values)
    if operator in ("Add", "Modulo") and (not is_number or values[0].strings):
        joined_text = text.concatenate(machine, operands)
        return joined_text if operator == "Add" else opaque_text(origins_of(joined_text))
    result = values[0]
    for value in values[1:]:
        result = text.arithmetic(operator, result, value)
    return result


def unary(machine: Machine, node: ir.UnaryOp) -> Value:
    value = machine.eval(node.value)
    if node.text == "not":
        return conditions.answer(conditions.negated(conditions.truth(value)), conditions.presence(value))
    if node.text == "-" and isinstance(value.constant, int):
        return just(Const(-value.constant, origins_of(value)))
    return opaque_text(origins_of(value))


def choose(machine: Machine, node: Node) -> Value:
    body, test, otherwise = node.kids
    return conditions.decide(machine, test, lambda: machine.eval(body), lambda: machine.eval(otherwise))


def walrus(machine: Machine, node: ir.NamedExpr) -> Value:
    value = machine.eval(node.value)
    machine.assign(node.target, value, node)
    return value


def give(machine: Machine, node: ir.Yield | ir.YieldFrom) -> Value:
    """Evaluate `yield`. A generator that leads to a request runs the consuming loop's body; any other fills a list."""
    yields, consumer = machine.frame.yields, machine.frame.consumer
    if consumer and isinstance(node, ir.YieldFrom):
        loops.consume(machine, node.value, consumer)
        return machine.config(node)
    value = machine.eval(node.value)
    if consumer:
        consumer(value)
    elif yields and isinstance(node, ir.Yield):
        list_edits.add(machine, yields, [Item(value, node)], node)
    elif yields:
        list_edits.extend(machine, yields, value, node)
    return NONE


EXPRESSIONS: dict[type[Node], Callable[[Machine, Any], Value]] = {
    ir.Name: name,
    ir.Str: lambda machine, node: const(node.text, node),
    ir.Number: number,
    ir.FString: fstring,
    ir.Attribute: lambda machine, node: access.attribute(machine, machine.eval(node.owner), node.text, node),
    ir.Subscript: access.index,
    ir.Call: calls.evaluate,
    ir.List: display,
    ir.Tuple: display,
    ir.Set: display,
    ir.Dict: dictionary,
    ir.Comprehension: loops.comprehension,
    ir.BinOp: binary,
    ir.BoolOp: conditions.boolean,
    ir.Compare: conditions.compare,
    ir.UnaryOp: unary,
    ir.IfExp: choose,
    ir.Lambda: calls.define,
    ir.NamedExpr: walrus,
    ir.Await: lambda machine, node: machine.eval(node.value),
    ir.Star: lambda machine, node: machine.eval(node.value),
    ir.Yield: give,
    ir.YieldFrom: give,
    ir.Empty: lambda machine, node: NONE,
    ir.Slice: lambda machine, node: union(machine.eval(kid) for kid in node.kids),
    ir.Opaque: lambda machine, node: machine.config(node),
}
