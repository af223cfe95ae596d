"""Evaluates conditions where it can, and otherwise runs both branches."""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from itertools import filterfalse

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import dicts
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    ANY_KEY,
    FALSE,
    TRUE,
    Atom,
    Const,
    HeapObject,
    ListObject,
    Record,
    Text,
    Unknown,
    Value,
    just,
    text,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import find_cell
from prefixlint.analyzer.interpreter.values.inspect import (
    contents,
    elements,
    field,
    has_sent_message,
    known_lists,
    origins_of,
    sent_messages,
)
from prefixlint.analyzer.origins import NO_ORIGINS, of_kind, without

Verdict = bool | None
Path = Callable[[], Value | None]
ORDERINGS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
NEGATIONS = {"NotEqual": "Equal", "IsNot": "Is", "NotIn": "In"}


def agree(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return found.pop() if len(found) == 1 else None


def truth(value: Value) -> Verdict:
    return _truth(value.atoms[0]) if len(value.atoms) == 1 else agree(map(_truth, value.atoms))


def _truth(atom: Atom) -> Verdict:
    if isinstance(atom, Const):
        return bool(atom.value)
    if isinstance(atom, Unknown):
        return True if atom.view and sent_messages(atom.view.items) else None
    if isinstance(atom, ListObject):
        return True if any(not item.maybe for item in atom.items) or sent_messages(atom.items) else _no(atom.items)
    if isinstance(atom, Record) and atom.kind == "dict":
        return True if atom.entries() else _no(atom.rest)
    return None if isinstance(atom, Text) else True


def _no(doubt: object) -> Verdict:
    return None if doubt else False


def answer(verdict: Verdict, *tested: Value) -> Value:
    if verdict is None:
        return text(without(origins_of(*tested, depth=3), ("literal",)))
    taint = NO_ORIGINS.union(*[value.taint for value in tested])
    return (TRUE if verdict else FALSE).tainted(taint)


def presence(value: Value) -> Value:
    """The part of a value that a truth test depends on: not the contents of dicts, objects and histories."""
    return Value(tuple(filterfalse(_is_present, value.atoms)), value.taint)


def _is_present(atom: Atom) -> bool:
    return (
        bool(_truth(atom))
        if isinstance(atom, Record)
        else isinstance(atom, ListObject) and has_sent_message(atom.items)
    )


def negated(verdict: Verdict) -> Verdict:
    return None if verdict is None else not verdict


def compare(machine: Machine, node: Node) -> Value:
    values = [machine.eval(kid) for kid in node.kids]
    if len(values) > 2:
        return answer(None, *values)
    name = NEGATIONS.get(node.text, node.text)
    verdict = agree(_compare(name, a, b) for a in values[0].atoms for b in values[1].atoms)
    if verdict is None and name in ("Equal", "In"):
        verdict = _names_vendor(machine, node, *values)
    elif verdict is None and name in ORDERINGS:
        verdict = _compare_lengths(machine, node)
    table = values[1].only(Record)
    tested = values[:1] if name == "In" and table else [*map(presence, values)] if name == "Is" else values
    if name == "In" and _is_slice(machine, values[1]):
        # Which messages a slice holds depends on where they stand.
        return answer(None, *tested, text(machine.fresh("position", node)))
    return answer(negated(verdict) if node.text in NEGATIONS else verdict, *tested)


def _is_slice(machine: Machine, value: Value) -> bool:
    running = {iteration.node for iteration in machine.iterations}
    cuts = {cut for item in elements(value) for cut in item.cuts if item.loop not in running}
    return bool(cuts and cuts - {cut for iteration in machine.iterations for cut in iteration.item.cuts})


def _names_vendor(machine: Machine, test: Node, left: Value, right: Value) -> Verdict:
    """Decide a test of a setting, such as `provider == "openai"`, on the assumption that Claude is configured."""
    setting, words = (
        (right, left) if left.only(Const) else (left, union([right, *map(contents, right.each(ListObject))]))
    )
    verdicts = {assumptions.is_claude(word) for word in words.strings}
    if not verdicts - {None} or of_kind(origins_of(setting, depth=1), ["typed", "reply", "widget"]):
        return None
    if True in verdicts and assumptions.PLATFORMS.search(test.statement.code):
        return None  # Other arms reach Claude too.
    machine.seen.assumed.add(assumptions.CONFIGURED_FOR_CLAUDE)
    return True if True in verdicts else agree(verdicts)


def _compare(name: str, left: Atom, right: Atom) -> Verdict:
    if name == "In":
        return contains(right, left)
    if isinstance(left, Text) and left.counted and isinstance(right, (Const, Text)):
        return _compare_count(name, left, right)
    if name in ORDERINGS:
        numbers = [atom.value for atom in (left, right) if isinstance(atom, Const) and isinstance(atom.value, int)]
        return bool(ORDERINGS[name](*numbers)) if len(numbers) == 2 else None
    return _equal(left, right)


def _compare_count(name: str, left: Text, right: Const | Text) -> Verdict:
    assert left.counted
    if left.position is not None:
        other = right.value if isinstance(right, Const) else right.position
        return left.position == other if name == "Equal" and other is not None else None
    size = right.value if isinstance(right, Const) else None
    if name == "Equal" and size in (0, 1) and sent_messages(left.counted.items):
        return False
    if size == 0 and name in ("Equal", "GreaterThan"):
        return _truth(left.counted) if name == "GreaterThan" else negated(_truth(left.counted))
    return None


def _compare_lengths(machine: Machine, test: Node) -> Verdict:
    """Decide a test such as `len(recent) < len(history)`, on the assumption that a cut removes something.

    The list that was cut last is then the shorter.
    """
    if not all(
        isinstance(operand, ir.Call) and operand.callee.text == "len" and len(operand.arguments) == 1
        for operand in test.kids
    ):
        return None
    if any(isinstance(node, ir.Call) for operand in test.kids for node in operand.last.walk()):
        return None
    sides = ([item for listing in known_lists(machine.eval(kid.last)) for item in listing.items] for kid in test.kids)
    left, right = (
        max((cut.tick for item in side for cut in item.cuts if cut.kind == "tail"), default=0) for side in sides
    )
    return bool(ORDERINGS[test.text](right, left)) if left != right else None


def equal(left: Value, right: Value) -> Verdict:
    return agree(_equal(atom, other) for atom in left.atoms for other in right.atoms)


def _equal(left: Atom, right: Atom) -> Verdict:
    if isinstance(left, Const) and isinstance(right, Const):
        return bool(left.value == right.value)
    if isinstance(left, Const):
        left, right = right, left
    if isinstance(left, (Text, Unknown)) or isinstance(right, (Text, Unknown)):
        is_count = isinstance(left, Text) and bool(of_kind(left.origins, ["counter"]))
        return False if right == Const(None) and (is_count or _truth(left)) else None
    if isinstance(right, Const):
        return False
    return True if left is right else None


def contains(container: Atom, member: Atom) -> Verdict:
    if isinstance(container, Const) and isinstance(member, Const):
        return str(member.value) in str(container.value)
    if isinstance(container, ListObject):
        verdicts = [(agree(_equal(member, atom) for atom in item.value.atoms), item) for item in container.items]
        if any(verdict and not item.maybe for verdict, item in verdicts):
            return True
        return _no(any(verdict is not False for verdict, _ in verdicts))
    if not isinstance(container, (Record, Unknown)):
        return None
    key = dicts.key_of(just(member))
    cell = container.fields.get(key) or container.fields.get(ANY_KEY)
    if isinstance(container, Unknown):
        return True if cell and cell.site and cell.value.atoms else None
    if cell and cell.value.atoms:
        return True
    return _no(container.rest or (key is ANY_KEY and container.entries()))


def decide(machine: Machine, test: Node, then: Path, otherwise: Path, body: Node | None = None) -> Value:
    value = machine.eval(test)
    verdict = truth(value)
    if verdict is None and body:
        verdict = _initializes(machine, test, body)
    if verdict and body and isinstance(body.last, ir.Raise):
        verdict = None  # Assume that the program works: untraced code has set up what this test finds missing.
    if verdict is not None:
        return (then() if verdict else otherwise()) or Value(())

    def path(holds: bool, run: Path) -> Value | None:
        narrow(machine, test, holds)
        return run()

    guard = machine.guard(test, origins_of(presence(value), depth=3))
    return machine.branch(guard, [partial(path, True, then), partial(path, False, otherwise)])


def _initializes(machine: Machine, test: Node, body: Node) -> Verdict:
    """Decide a lazy initialization, such as `if x is None: x = ...`, where a value is set once and then kept."""
    targets = _targets(body.kids)
    if isinstance(test, ir.Compare) and test.text == "NotIn":
        owner = test.right.code
        return True if any(target.kids and target.first.code == owner for target in targets) else None
    with_none = isinstance(test, ir.Compare) and test.right.text == "None"
    if (isinstance(test, ir.UnaryOp) and test.text == "not") or (with_none and test.text in ("Is", "Equal")):
        return False if _is_set(machine, test.first, targets) else None
    tested = test.first if with_none else test
    is_kept = (
        isinstance(body.last, ir.Return)
        and not _is_local(machine, tested)
        and _is_set(machine, tested, _set_after(test))
    )
    return is_kept or None


@memoized
def _set_after(test: Node) -> list[Node]:
    block = test.statement.parent or test
    return _targets(node for kid in block.kids if kid.start > test.end for node in kid.walk())


def _targets(statements: Iterable[Node]) -> list[Node]:
    return [statement.target for statement in statements if isinstance(statement, (ir.Assign, ir.AnnAssign))]


def _is_set(machine: Machine, tested: Node, targets: list[Node]) -> bool:
    if not any(target.code == tested.code for target in targets):
        return _is_returned_once(machine, tested)
    value = machine.eval(tested)
    if any(isinstance(atom, HeapObject) and _truth(atom) for atom in value.atoms):
        return True
    return any(isinstance(atom, (Text, Unknown)) for atom in value.atoms) and not _is_local(machine, tested)


def _is_returned_once(machine: Machine, tested: Node) -> bool:
    """Whether `state.get("day")` holds a value from an earlier turn, in a function that returns `{"day": ...}`."""
    if not isinstance(tested, ir.Call) or tested.callee.text != "get" or list(map(type, tested.arguments)) != [ir.Str]:
        return False
    keys = (node for node in tested.scope.spelling(tested.last.text) if isinstance(node.parent, ir.Pair))
    if not any(isinstance(key.statement, ir.Return) for key in keys):
        return False
    made = machine.eval(tested).atoms
    is_made = len(made) == 1 and isinstance(made[0], Text | Unknown)
    return is_made and any(0 < origin.tick < machine.last_request for origin in origins_of(just(made[0])))


def _is_local(machine: Machine, node: Node) -> bool:
    cell = find_cell(machine.frame, node.text) if isinstance(node, ir.Name) else None
    return bool(cell and cell.frame is machine.frame)


def narrow(machine: Machine, test: Node, holds: bool) -> None:
    """Narrow a tested variable to the atoms that it can be on this path."""
    if isinstance(test, ir.UnaryOp) and test.text == "not":
        narrow(machine, test.value, not holds)
    elif isinstance(test, ir.BoolOp) and holds == (test.text == "And"):
        for kid in test.kids:
            narrow(machine, kid, holds)
    elif (name := _subject(test)) and (cell := machine.frame.cells.get(name)) and len(cell.value.atoms) > 1:
        value, site = cell.value, cell.site
        kept = []
        for atom in value.atoms:
            cell.value = just(atom)
            kept += [atom] if truth(machine.eval(test)) in (holds, None) else []
        cell.value, cell.site = value, site
        machine.heap.write(cell, Value(tuple(kept) or value.atoms, value.taint), None)


@memoized
def _subject(test: Node) -> str:
    """The variable that a test without side effects is about."""
    if isinstance(test, ir.Call) and test.callee.text in ("isinstance", "hasattr") and len(test.kids) == 3:
        test = test.arguments[0]
    elif isinstance(test, ir.Compare) and not any(isinstance(node, ir.Call) for node in test.right.walk()):
        test = test.left
    while isinstance(test, ir.Attribute) or (isinstance(test, ir.Subscript) and isinstance(test.key, ir.Str)):
        test = test.owner
    return test.text if isinstance(test, ir.Name) else ""


def boolean(machine: Machine, node: ir.BoolOp, start: int = 0) -> Value:
    value = machine.eval(node.kids[start])
    if start == len(node.kids) - 1:
        return value
    stops_on = node.text == "Or"
    verdict = truth(value)
    if verdict is None and stops_on and _is_set(machine, node.kids[start], _targets([node.statement])):
        verdict = True  # `self.prompt = self.prompt or build()`
    if verdict is not None:
        return value if verdict == stops_on else boolean(machine, node, start + 1)
    stopping = tuple(atom for atom in value.atoms if _truth(atom) in (stops_on, None))
    if stops_on and isinstance(node.right, (ir.List, ir.Dict)) and not node.right.kids and value.each(HeapObject):
        return Value(stopping, value.taint)  # `history or []`
    tested = origins_of(presence(value), depth=3)

    def go_on() -> Value:
        narrow(machine, node.kids[start], not stops_on)
        return boolean(machine, node, start + 1)

    is_test = isinstance(node.kids[start], (ir.Compare, ir.UnaryOp))
    stopped = answer(stops_on) if is_test or not stops_on else Value(stopping, value.taint)
    return machine.branch(machine.guard(node, tested), [lambda: stopped, go_on])


def length(machine: Machine, value: Value, node: Node) -> Value:
    listings = known_lists(value)
    for listing in listings:
        machine.use(listing, "counts", node)
    is_history = any(sent_messages(listing.items) or field(contents(listing), "role").atoms for listing in listings)
    origins = machine.fresh("length", node) if is_history else origins_of(value, depth=3)
    return just(Text(origins, None, listings[0], listings[0].items) if len(listings) == 1 else Text(origins))
