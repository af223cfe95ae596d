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
    Listing,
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


def name(m: Machine, node: Node) -> Value:
    word, frame = node.text, m.stack[-1]
    if word in CONSTANTS:
        return CONSTANTS[word]
    if cell := find_cell(frame, word):
        if not cell.frame:
            m.reads(word)
        found = imports.resolve(m, cell.value, node)
        if node in m.chain.sites:
            m.names(node, found)
        return found
    return imports.starred(m, node) or builtin(m, node)


def number(m: Machine, node: Node) -> Value:
    digits = node.text.replace("_", "")
    return const(int(digits), node) if digits.isdecimal() and len(digits) < 30 else text.derived(NONE, node)


def fstring(m: Machine, node: Node) -> Value:
    return text.concatenate(
        m, ((m.eval(kid.value if isinstance(kid, ir.FormattedValue) else kid), kid) for kid in node.kids)
    )


def display(m: Machine, node: Node) -> Value:
    if ir.Star in map(type, node.kids):
        result = lists.concatenate(m, node, [_piece(m, kid) for kid in node.kids])
    else:
        result = m.listing(node, [Item(m.eval(kid), kid) for kid in node.kids])
    return loops.as_set(m, result.each(Listing)[0], node) if isinstance(node, ir.Set) else result


def _piece(m: Machine, node: Node) -> Listing:
    if isinstance(node, ir.Star):
        return lists.flatten(m, m.eval(node.value), node)
    return Listing(node, 0, [Item(m.eval(node), node)])


def dictionary(m: Machine, node: Node) -> Value:
    kids = node.kids
    base = m.eval(kids[0].value) if kids and isinstance(kids[0], ir.DoubleStar) else NONE
    if owners := dicts.owners_in(base):
        return m.each(node, base, owners, lambda owner: _fill(m, dicts.copy(m, owner, node), kids[1:]))
    record = m.record(node)
    _fill(m, record, kids[1:] if kids and isinstance(kids[0], ir.DoubleStar) else kids)
    dicts.adopt(m, record, node)
    return just(record)


def _fill(m: Machine, record: Record, entries: list[Node]) -> Value:
    for entry in entries:
        if isinstance(entry, ir.DoubleStar):
            dicts.merge(m, record, m.eval(entry.value), entry)
        elif not isinstance(entry, ir.Pair):
            continue
        elif record.source:
            dicts.write(m, [record], dicts.key_of(m.eval(entry.key)), m.eval(entry.value), record.node)
        else:
            cell = dicts.cell_of(m, record, dicts.key_of(m.eval(entry.key)), entry)
            value = m.eval(entry.value)
            if m.heap.guards and cell.site:
                m.heap.write(cell, value, entry.value)
            else:
                cell.value, cell.site = value, entry.value
    return just(record)


def binary(m: Machine, node: Node) -> Value:
    return operate(m, node, node.text, [(m.eval(kid), kid) for kid in node.kids])


def _some_of(m: Machine, node: Node, members: Listing, others: list[Value]) -> Value:
    """The other sets decide which members are left."""
    decided_by = without(origins_of(*others), ["literal", *UNORDERED])
    items = [item.but(maybe=True) for item in members.items]
    return just(Listing(node, m.tick(), items, members.taint | decided_by))


def operate(m: Machine, node: Node, operator: str, operands: list[tuple[Value, Node]]) -> Value:
    values = [value for value, _ in operands]
    is_list = any(map(known_lists, values))
    if (
        operator == "BitOr"
        and not is_list
        and any("()" in one.name for one in union(values).each(Unknown))
        and not values[-1].each(Record)
    ):
        return m.call(imports.external(m, "operator.or_", node), Arguments(node, values))
    if operator == "Add" and not is_list and "role" in getattr(values[-1].only(Record), "fields", ()):
        return values[-1]  # Streamed chunks add up to their message.
    if is_list and operator in ("Add", "BitOr"):
        return lists.concatenate(m, node, [lists.flatten(m, value, node) for value in values])
    if is_list and operator in ("Subtract", "BitAnd"):
        return _some_of(m, node, lists.flatten(m, values[0], node), values[1:])
    if operator == "BitOr" and (first := values[0].only(Record)):
        merged = dicts.copy(m, first, node)
        for value in values[1:]:
            dicts.merge(m, merged, value, node)
        return just(merged)
    if operator == "Divide" and (folders := values[0].each(Unknown)):
        return just(m.unknown(node, origins_of(*values), folders[0].name))
    is_number = any(isinstance(value.constant, int) for value in values)
    if operator in ("Add", "Modulo") and (not is_number or values[0].strings):
        joined_text = text.concatenate(m, operands)
        return joined_text if operator == "Add" else opaque_text(origins_of(joined_text))
    result = values[0]
    for value in values[1:]:
        result = text.arithmetic(operator, result, value)
    return result


def unary(m: Machine, node: ir.UnaryOp) -> Value:
    value = m.eval(node.value)
    if node.text == "not":
        return conditions.answer(conditions.negated(conditions.truth(value)), conditions.presence(value))
    if node.text == "-" and isinstance(value.constant, int):
        return just(Const(-value.constant, origins_of(value)))
    return opaque_text(origins_of(value))


def choose(m: Machine, node: Node) -> Value:
    body, test, otherwise = node.kids
    return conditions.decide(m, test, lambda: m.eval(body), lambda: m.eval(otherwise))


def walrus(m: Machine, node: ir.NamedExpr) -> Value:
    value = m.eval(node.value)
    m.assign(node.target, value, node)
    return value


def give(m: Machine, node: ir.Yield | ir.YieldFrom) -> Value:
    """A generator that leads to a request hands each value to the loop that takes it. Any other is a list."""
    yields, consumer = m.frame.yields, m.frame.consumer
    if consumer and isinstance(node, ir.YieldFrom):
        loops.consume(m, node.value, consumer)
        return m.config(node)
    value = m.eval(node.value)
    if consumer:
        consumer(value)
    elif yields and isinstance(node, ir.Yield):
        list_edits.add(m, yields, [Item(value, node)], node)
    elif yields:
        list_edits.extend(m, yields, value, node)
    return NONE


EXPRESSIONS: dict[type[Node], Callable[[Machine, Any], Value]] = {
    ir.Name: name,
    ir.Str: lambda m, node: const(node.text, node),
    ir.Number: number,
    ir.FString: fstring,
    ir.Attribute: lambda m, node: access.attribute(m, m.eval(node.owner), node.text, node),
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
    ir.Await: lambda m, node: m.eval(node.value),
    ir.Star: lambda m, node: m.eval(node.value),
    ir.Yield: give,
    ir.YieldFrom: give,
    ir.Empty: lambda m, node: NONE,
    ir.Slice: lambda m, node: union(m.eval(kid) for kid in node.kids),
    ir.Opaque: lambda m, node: m.config(node),
}
