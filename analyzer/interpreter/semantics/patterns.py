"""`match` statements."""

from collections.abc import Callable
from functools import partial

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import access, builtins, conditions, dicts, lists
from prefixlint.analyzer.interpreter.semantics.conditions import Verdict
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Value, just, union
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import contents, origins_of

Bindings = list[tuple[Node, Value]]


def run_match(machine: Machine, node: ir.Match) -> None:
    subject = left = machine.eval(node.subject)
    paths: list[Callable[[], None]] = []
    for case in node.cases:
        verdicts = {atom: _matches(machine, case.pattern, just(atom), []) for atom in left.atoms}
        if taken := tuple(atom for atom, verdict in verdicts.items() if verdict is not False):
            paths.append(partial(_run_case, machine, case, Value(taken, subject.taint)))
        if isinstance(case.guard, ir.Empty):
            left = Value(tuple(atom for atom, verdict in verdicts.items() if not verdict))
    paths += [lambda: None] if left.atoms or not paths else []
    machine.each(node, Value((), origins_of(subject, depth=1)), paths, lambda path: path(), tested=True)


def _run_case(machine: Machine, case: ir.Case, subject: Value) -> None:
    bindings: Bindings = []
    _matches(machine, case.pattern, subject, bindings)
    if (
        isinstance(case.parent, ir.Match)
        and isinstance(case.parent.subject, ir.Name)
        and case.parent.subject.text in machine.frame.cells
    ):
        machine.heap.write(machine.frame.cell(case.parent.subject.text), subject, None)
    for name, value in bindings:
        machine.assign(name, value, name)
    if isinstance(case.guard, ir.Empty):
        machine.run(case.body)
    else:
        conditions.decide(machine, case.guard, partial(machine.run, case.body), lambda: None)


def _matches(machine: Machine, pattern: Node, value: Value, bindings: Bindings) -> Verdict:
    inner = [kid for kid in pattern.kids if isinstance(kid, ir.Pattern)]
    plain = [kid for kid in pattern.kids if not isinstance(kid, (ir.Pattern, ir.Opaque))]
    match pattern.text:
        case "MatchValue" | "MatchSingleton":
            return conditions.equal(value, machine.eval(plain[0]))
        case "MatchOr":
            verdicts = {_matches(machine, alternative, value, bindings) for alternative in inner}
            return True if True in verdicts else conditions.agree(verdicts)
        case "MatchClass":
            is_instance = builtins.is_instance(machine, Arguments(pattern, [value, machine.eval(plain[0])]))
            return _all(
                [
                    conditions.truth(is_instance),
                    *(_matches(machine, subpattern, value, bindings) for subpattern in inner),
                ]
            )
        case "MatchKeywordElement":
            return _matches(machine, inner[0], access.attribute(machine, value, plain[0].text, plain[0]), bindings)
        case "MatchMappingElement":
            entry = union(
                dicts.read(machine, owner, machine.eval(plain[0]), pattern) for owner in dicts.owners_in(value)
            )
            return _matches(machine, inner[0], entry, bindings) if entry.atoms else False
        case "MatchList" | "MatchTuple":
            items = lists.flatten(machine, value, pattern)
            for subpattern in inner:
                _matches(
                    machine, subpattern, just(items) if subpattern.text == "MatchStar" else contents(items), bindings
                )
            return None
    bindings += [(name, value) for name in plain if isinstance(name, ir.Name)]
    return _all([_matches(machine, subpattern, value, bindings) for subpattern in inner])


def _all(verdicts: list[Verdict]) -> Verdict:
    return False if False in verdicts else None if None in verdicts else True
