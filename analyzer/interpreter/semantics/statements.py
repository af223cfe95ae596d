"""Runs statements."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import (
    access,
    classes,
    conditions,
    decorators,
    dicts,
    imports,
    list_edits,
    lists,
    loops,
    patterns,
)
from prefixlint.analyzer.interpreter.semantics.expressions import operate
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    Cell,
    Const,
    ListObject,
    Record,
    Unknown,
    Value,
    just,
    text,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments, cell_to_write, find_cell
from prefixlint.analyzer.interpreter.values.heap import Junction
from prefixlint.analyzer.interpreter.values.inspect import origins_of
from prefixlint.analyzer.interpreter.values.join import MANY_PATHS

LOG_LEVELS = frozenset({"debug", "info", "warning", "error", "exception", "critical", "trace"})
LOGGERS = ("logging", "loguru.", "structlog.")


def assign(machine: Machine, target: Node, value: Value, site: Node) -> None:
    if isinstance(target, ir.Name):
        machine.heap.write(cell_to_write(machine.frame, target.text), value, site)
    elif isinstance(target, ir.Access):
        access.assign(machine, target, value, site)
    elif isinstance(target, (ir.Tuple, ir.List)):
        _unpack(machine, target.kids, value, site)


def _unpack(machine: Machine, targets: Sequence[Node], value: Value, site: Node) -> None:
    for listing in value.each(ListObject):
        machine.use(listing, "unpacks", site)
    star = next((at for at, target in enumerate(targets) if isinstance(target, ir.Star)), len(targets))
    for at, target in enumerate(targets):
        if at == star:
            items = lists.flatten(machine, value, site).items
            machine.assign(target.first, machine.listing(site, items[at : len(items) - (len(targets) - at - 1)]), site)
            continue
        index = at if at < star else at - len(targets)
        parts = [_part(machine, just(atom), index, target) for atom in value.atoms]
        differ = len({part.atoms for part in parts if part.atoms}) > 1
        machine.assign(target, union(parts).tainted(value.taint if differ else frozenset()), site)


def _part(machine: Machine, value: Value, index: int, node: Node) -> Value:
    if unknown := value.only(Unknown):
        found: Value = dicts.cell_of(machine, unknown, index, node).value
        return found
    record = value.only(Record)
    if record and record.kind == "object":
        return union(part for _, part in record.entries()[index:][:1])
    items = lists.flatten(machine, value, node).items
    return union(items[at].value for at in lists.places(items, index) or range(len(items)))


def run_assign(machine: Machine, node: ir.Assign | ir.AnnAssign) -> None:
    if isinstance(node.value, ir.Empty):
        return
    value = machine.eval(node.value)
    for target in node.kids[:1] if isinstance(node, ir.AnnAssign) else node.targets:
        if machine.heap.alive:
            machine.assign(target, value, node)
    if isinstance(node, ir.AnnAssign):
        classes.declare(value, node.annotation, machine.frame)


def run_augment(machine: Machine, node: Node) -> None:
    target, operand = node.kids
    old, new = machine.eval(target), machine.eval(operand)
    if node.text == "Add" and (record := old.only(Record)) and (add := machine.method(record, "__iadd__", node)):
        machine.assign(target, machine.call(add, Arguments(node, [new])), node)
        return
    receivers = Value((*old.each(ListObject), *old.each(Unknown)))
    if node.text in ("Add", "BitOr") and receivers.atoms and union([old, new]).each(ListObject):
        for listing in lists.as_lists(machine, receivers, node):
            list_edits.extend(machine, listing, new, node)
        return
    value = operate(machine, node, node.text, [(old, target), (new, operand)])
    if any(isinstance(atom.value, int) for side in (old, new) for atom in side.each(Const)) or _counts(old):
        cell = _cell(machine, target)
        outlives = cell is not None and cell.born < machine.last_request
        value = text(origins_of(value) | machine.fresh("counter" if outlives else "position", node))
    order = frozenset(origin for iteration in machine.iterations if not iteration.drives for origin in iteration.order)
    machine.assign(target, value.tainted(order), node)


def _counts(value: Value) -> bool:
    return any(origin.kind in ("counter", "position") for origin in origins_of(value, depth=1)) and not any(
        origin.kind == "literal" and not origin.detail.isdigit() for origin in origins_of(value, depth=1)
    )


def _cell(machine: Machine, target: Node) -> Cell | None:
    if isinstance(target, ir.Name):
        return find_cell(machine.frame, target.text)
    owners = dicts.owners_in(machine.eval(target.owner)) if isinstance(target, ir.Access) else []
    return next((cell for owner in owners for cell in owner.fields.values()), None)


def run_delete(machine: Machine, node: ir.Delete) -> None:
    target = node.value
    for deleted in target.kids if isinstance(target, ir.Tuple) else [target]:
        if isinstance(deleted, ir.Access):
            access.assign(machine, deleted, None, node)


def run_if(machine: Machine, node: Node, start: int = 0) -> None:
    rest = node.kids[start : start + 2]
    if len(node.kids) > 2 * MANY_PATHS:
        _run_long_if(machine, node)
    elif len(rest) == 1:
        machine.run(rest[0])
    elif rest:
        conditions.decide(
            machine, rest[0], partial(machine.run, rest[1]), partial(run_if, machine, node, start + 2), rest[1]
        )


def _run_long_if(machine: Machine, node: Node) -> None:
    """Run a long `elif` chain with one junction. If nested, each arm would be joined again for every arm above it."""
    end = machine.heap.open()

    def arm(block: Node) -> None:
        machine.run(block)
        machine.heap.leave(end)

    for test, block in zip(node.kids[::2], node.kids[1::2], strict=False):
        if machine.heap.alive:
            conditions.decide(machine, test, partial(arm, block), lambda: None, block)
    if len(node.kids) % 2:
        machine.run(node.last)
    machine.close(end)


def run_with(machine: Machine, node: ir.With) -> None:
    for item in node.items:
        value = machine.eval(item.value)
        if record := value.only(Record):
            enter = machine.method(record, "__enter__", item) or machine.method(record, "__aenter__", item)
            value = machine.call(enter, Arguments(item)) if enter else value
        machine.assign(item.target, value, item)
    machine.run(node.body)


def run_try(machine: Machine, node: ir.Try) -> None:
    """Run a `try`. Handlers start from the state at each request or `raise` in the body.

    If a handler may remove items from a list, they also start from the state before the body.
    """
    body, handlers, otherwise, final = node.body, node.handlers, node.otherwise, node.final
    heap, frame, before = machine.heap, machine.frame, len(machine.requests)
    raised, done = heap.open(), heap.open()
    frame.finals.append(final)
    machine.catchers += [raised] if handlers else []
    if any(map(_cuts, handlers)):
        heap.note(raised)
    try:
        machine.run(body)
    finally:
        del machine.catchers[len(machine.catchers) - bool(handlers) :]
    machine.run(otherwise)
    if raised.outcomes:
        heap.leave(done)
        _handle(machine, node, handlers, raised, failed_request=len(machine.requests) > before)
        heap.leave(done)
        machine.close(done)
    frame.finals.pop()
    machine.run(final)


@memoized
def _cuts(handler: Node) -> bool:
    """Whether a handler may take something out of a list. Running all the others would double the paths for nothing."""
    edits = (
        node
        for node in handler.walk()
        if isinstance(node, (ir.Delete, ir.Assign)) or node.text in ("pop", "popleft", "remove")
    )
    return any(
        not isinstance(edit, ir.Assign) or any(isinstance(part, ir.Slice) for part in edit.walk()) for edit in edits
    )


def _handle(machine: Machine, node: Node, handlers: list[ir.Handler], raised: Junction, failed_request: bool) -> None:
    def run(handler: ir.Handler) -> None:
        if handler.text:
            machine.heap.write(machine.frame.cell(handler.text), just(machine.unknown(handler, reasons)), None)
        if failed_request:
            machine.heap.write(machine.caught, just(machine.unknown(handler)), None)
        machine.run(handler.body)

    reasons = machine.fresh("event", node) if failed_request else frozenset()
    machine.close(raised)
    machine.branch(machine.guard(node, reasons), [partial(run, handler) for handler in handlers])
    machine.heap.guards = (*raised.guards, machine.guard(node, reasons))


def run_return(machine: Machine, node: ir.Return) -> None:
    value, frame = machine.eval(node.value), machine.frame
    for final in reversed(list(frame.finals)):
        if not final.contains(node):
            machine.run(final)
    if frame.exit and machine.heap.alive:
        machine.heap.write(frame.result, value, node)
        machine.heap.leave(frame.exit)


def run_raise(machine: Machine, node: Node) -> None:
    if machine.catchers:
        machine.heap.note(machine.catchers[-1])
    machine.heap.alive = False


def run_jump(machine: Machine, node: Node) -> None:
    if machine.frame.loops:
        machine.heap.leave(machine.frame.loops[-1][isinstance(node, ir.Continue)])


def run_expression(machine: Machine, node: ir.Expr) -> None:
    if not isinstance(node.value, ir.Str) and not _only_logs(machine, node.value):
        machine.eval(node.value)


def _only_logs(machine: Machine, call: Node) -> bool:
    """Whether the call only logs, and so can be skipped. Building log text is a large part of what agent code does."""
    if not isinstance(call, ir.Call) or not isinstance(call.callee, ir.Attribute) or call.callee.text not in LOG_LEVELS:
        return False
    logger = machine.eval(call.callee.owner).only(Unknown)
    return bool(logger and logger.name.startswith(LOGGERS)) and not any(
        node in machine.chain.targets or node in machine.chain.sites for node in call.walk()
    )


STATEMENTS: dict[type[Node], Callable[[Machine, Any], None]] = {
    ir.Expr: run_expression,
    ir.Assign: run_assign,
    ir.AnnAssign: run_assign,
    ir.AugAssign: run_augment,
    ir.Delete: run_delete,
    ir.If: run_if,
    ir.Match: patterns.run_match,
    ir.For: loops.run_for,
    ir.While: loops.run_while,
    ir.With: run_with,
    ir.Try: run_try,
    ir.Return: run_return,
    ir.Raise: run_raise,
    ir.Break: run_jump,
    ir.Continue: run_jump,
    ir.FunctionDef: decorators.run_def,
    ir.ClassDef: lambda machine, node: machine.heap.write(
        machine.frame.cell(node.text), classes.define(machine, node), None
    ),
    ir.Import: imports.run_import,
    ir.ImportFrom: imports.run_from,
    ir.Global: lambda machine, node: machine.frame.globals.update(kid.text for kid in node.kids),
    ir.Nonlocal: lambda machine, node: machine.frame.outer.update(kid.text for kid in node.kids),
    ir.Pass: lambda machine, node: None,
}
