"""Runs statements."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from prefixlint.analyzer.frontend.memo import remembered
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
from prefixlint.analyzer.interpreter.values.atoms import Cell, Const, Listing, Record, Unknown, Value, just, text, union
from prefixlint.analyzer.interpreter.values.frames import Arguments, cell_to_write, find_cell
from prefixlint.analyzer.interpreter.values.heap import Junction
from prefixlint.analyzer.interpreter.values.inspect import origins_of
from prefixlint.analyzer.interpreter.values.join import MANY_PATHS

LOG_LEVELS = frozenset({"debug", "info", "warning", "error", "exception", "critical", "trace"})
LOGGERS = ("logging", "loguru.", "structlog.")


def assign(m: Machine, target: Node, value: Value, site: Node) -> None:
    if isinstance(target, ir.Name):
        m.heap.write(cell_to_write(m.frame, target.text), value, site)
    elif isinstance(target, ir.Access):
        access.assign(m, target, value, site)
    elif isinstance(target, (ir.Tuple, ir.List)):
        _unpack(m, target.kids, value, site)


def _unpack(m: Machine, targets: Sequence[Node], value: Value, site: Node) -> None:
    for listing in value.each(Listing):
        m.use(listing, "unpacks", site)
    star = next((at for at, target in enumerate(targets) if isinstance(target, ir.Star)), len(targets))
    for at, target in enumerate(targets):
        if at == star:
            items = lists.flatten(m, value, site).items
            m.assign(target.first, m.listing(site, items[at : len(items) - (len(targets) - at - 1)]), site)
            continue
        index = at if at < star else at - len(targets)
        parts = [_part(m, just(atom), index, target) for atom in value.atoms]
        differ = len({part.atoms for part in parts if part.atoms}) > 1
        m.assign(target, union(parts).tainted(value.taint if differ else frozenset()), site)


def _part(m: Machine, value: Value, index: int, node: Node) -> Value:
    if unknown := value.only(Unknown):
        found: Value = dicts.cell_of(m, unknown, index, node).value
        return found
    record = value.only(Record)
    if record and record.kind == "object":
        return union(part for _, part in record.entries()[index:][:1])
    items = lists.flatten(m, value, node).items
    return union(items[at].value for at in lists.places(items, index) or range(len(items)))


def run_assign(m: Machine, node: ir.Assign | ir.AnnAssign) -> None:
    if isinstance(node.value, ir.Empty):
        return
    value = m.eval(node.value)
    for target in node.kids[:1] if isinstance(node, ir.AnnAssign) else node.targets:
        if m.heap.alive:
            m.assign(target, value, node)
    if isinstance(node, ir.AnnAssign):
        classes.declare(value, node.annotation, m.frame)


def run_augment(m: Machine, node: Node) -> None:
    target, operand = node.kids
    old, new = m.eval(target), m.eval(operand)
    if node.text == "Add" and (record := old.only(Record)) and (add := m.method(record, "__iadd__", node)):
        m.assign(target, m.call(add, Arguments(node, [new])), node)
        return
    receivers = Value((*old.each(Listing), *old.each(Unknown)))
    if node.text in ("Add", "BitOr") and receivers.atoms and union([old, new]).each(Listing):
        for listing in lists.as_lists(m, receivers, node):
            list_edits.extend(m, listing, new, node)
        return
    value = operate(m, node, node.text, [(old, target), (new, operand)])
    if any(isinstance(atom.value, int) for side in (old, new) for atom in side.each(Const)) or _counts(old):
        cell = _cell(m, target)
        outlives = cell is not None and cell.born < m.last_request
        value = text(origins_of(value) | m.fresh("counter" if outlives else "position", node))
    order = frozenset(origin for turn in m.passes if not turn.drives for origin in turn.order)
    m.assign(target, value.tainted(order), node)


def _counts(value: Value) -> bool:
    return any(origin.kind in ("counter", "position") for origin in origins_of(value, depth=1)) and not any(
        origin.kind == "literal" and not origin.detail.isdigit() for origin in origins_of(value, depth=1)
    )


def _cell(m: Machine, target: Node) -> Cell | None:
    if isinstance(target, ir.Name):
        return find_cell(m.frame, target.text)
    owners = dicts.owners_in(m.eval(target.owner)) if isinstance(target, ir.Access) else []
    return next((cell for owner in owners for cell in owner.fields.values()), None)


def run_delete(m: Machine, node: ir.Delete) -> None:
    target = node.value
    for each in target.kids if isinstance(target, ir.Tuple) else [target]:
        if isinstance(each, ir.Access):
            access.assign(m, each, None, node)


def run_if(m: Machine, node: Node, start: int = 0) -> None:
    rest = node.kids[start : start + 2]
    if len(node.kids) > 2 * MANY_PATHS:
        _run_long_if(m, node)
    elif len(rest) == 1:
        m.run(rest[0])
    elif rest:
        conditions.decide(m, rest[0], partial(m.run, rest[1]), partial(run_if, m, node, start + 2), rest[1])


def _run_long_if(m: Machine, node: Node) -> None:
    """All arms meet at one junction. Nested, each would be joined again for every arm above it."""
    end = m.heap.open()

    def arm(block: Node) -> None:
        m.run(block)
        m.heap.leave(end)

    for test, block in zip(node.kids[::2], node.kids[1::2], strict=False):
        if m.heap.alive:
            conditions.decide(m, test, partial(arm, block), lambda: None, block)
    if len(node.kids) % 2:
        m.run(node.last)
    m.close(end)


def run_with(m: Machine, node: ir.With) -> None:
    for item in node.items:
        value = m.eval(item.value)
        if record := value.only(Record):
            enter = m.method(record, "__enter__", item) or m.method(record, "__aenter__", item)
            value = m.call(enter, Arguments(item)) if enter else value
        m.assign(item.target, value, item)
    m.run(node.body)


def run_try(m: Machine, node: ir.Try) -> None:
    """Handlers start from the state at each request or `raise` in the body, or else at its start."""
    body, handlers, otherwise, final = node.body, node.handlers, node.otherwise, node.final
    heap, frame, before = m.heap, m.frame, len(m.requests)
    raised, done = heap.open(), heap.open()
    frame.finals.append(final)
    m.catchers += [raised] if handlers else []
    if any(map(_cuts, handlers)):
        heap.note(raised)
    try:
        m.run(body)
    finally:
        del m.catchers[len(m.catchers) - bool(handlers) :]
    m.run(otherwise)
    if raised.outcomes:
        heap.leave(done)
        _handle(m, node, handlers, raised, failed_request=len(m.requests) > before)
        heap.leave(done)
        m.close(done)
    frame.finals.pop()
    m.run(final)


@remembered
def _cuts(handler: Node) -> bool:
    """Whether a handler may take something out of a list. Running all the others would double the paths for nothing."""
    edits = (
        one
        for one in handler.walk()
        if isinstance(one, (ir.Delete, ir.Assign)) or one.text in ("pop", "popleft", "remove")
    )
    return any(
        not isinstance(one, ir.Assign) or any(isinstance(part, ir.Slice) for part in one.walk()) for one in edits
    )


def _handle(m: Machine, node: Node, handlers: list[ir.Handler], raised: Junction, failed_request: bool) -> None:
    def run(handler: ir.Handler) -> None:
        if handler.text:
            m.heap.write(m.frame.cell(handler.text), just(m.unknown(handler, reasons)), None)
        if failed_request:
            m.heap.write(m.caught, just(m.unknown(handler)), None)
        m.run(handler.body)

    reasons = m.fresh("event", node) if failed_request else frozenset()
    m.close(raised)
    m.branch(m.guard(node, reasons), [partial(run, handler) for handler in handlers])
    m.heap.guards = (*raised.guards, m.guard(node, reasons))


def run_return(m: Machine, node: ir.Return) -> None:
    value, frame = m.eval(node.value), m.frame
    for final in reversed(list(frame.finals)):
        if not final.contains(node):
            m.run(final)
    if frame.exit and m.heap.alive:
        m.heap.write(frame.result, value, node)
        m.heap.leave(frame.exit)


def run_raise(m: Machine, node: Node) -> None:
    if m.catchers:
        m.heap.note(m.catchers[-1])
    m.heap.alive = False


def run_jump(m: Machine, node: Node) -> None:
    if m.frame.loops:
        m.heap.leave(m.frame.loops[-1][isinstance(node, ir.Continue)])


def run_expression(m: Machine, node: ir.Expr) -> None:
    if not isinstance(node.value, ir.Str) and not _only_logs(m, node.value):
        m.eval(node.value)


def _only_logs(m: Machine, call: Node) -> bool:
    """Building the text of log lines is a large part of what an agent's code does."""
    if not isinstance(call, ir.Call) or not isinstance(call.callee, ir.Attribute) or call.callee.text not in LOG_LEVELS:
        return False
    logger = m.eval(call.callee.owner).only(Unknown)
    return bool(logger and logger.name.startswith(LOGGERS)) and not any(
        one in m.chain.targets or one in m.chain.sites for one in call.walk()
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
    ir.ClassDef: lambda m, node: m.heap.write(m.frame.cell(node.text), classes.define(m, node), None),
    ir.Import: imports.run_import,
    ir.ImportFrom: imports.run_from,
    ir.Global: lambda m, node: m.frame.globals.update(kid.text for kid in node.kids),
    ir.Nonlocal: lambda m, node: m.frame.outer.update(kid.text for kid in node.kids),
    ir.Pass: lambda m, node: None,
}
