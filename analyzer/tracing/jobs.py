"""Decides what to run. Each module that nothing else leads into is traced as a program of its own."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby

from prefixlint.analyzer import faults
from prefixlint.analyzer.interpret import classes, imports, loops
from prefixlint.analyzer.interpret.machine import Machine, OutOfSteps, Program
from prefixlint.analyzer.model import Request, Trace
from prefixlint.analyzer.origins import of_kind
from prefixlint.analyzer.slicing.callers import unit_of
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.tracing import entries
from prefixlint.analyzer.tracing.effort import COSTLY_CALL
from prefixlint.analyzer.tracing.interpreter import Interpreter
from prefixlint.analyzer.tracing.mutators import mutators
from prefixlint.analyzer.values.atoms import Function, Items, Value
from prefixlint.analyzer.values.heap import Heap
from prefixlint.analyzer.values.inspect import origins_of

RESTART_STEPS = 10_000
"""What reading more modules is taken to cost, which also bounds the number of attempts."""


class Incomplete(Exception):
    """A module that was skipped feeds a request."""


def worlds(program: Program) -> Iterator[Trace]:
    """Outermost code first. What it does not turn out to call is then an entry point itself."""
    callers = program.callers
    remaining = {unit for unit in callers.users if not callers.is_dead(unit)}
    while remaining:
        for tree, group in groupby(callers.tops(remaining), lambda unit: unit.root):
            if tops := [unit for unit in group if unit in remaining]:
                try:
                    m = _trace(program, tree, tops)
                except Exception as error:
                    program.project.errors[tree.source.path] = faults.internal(error)
                    remaining -= set(tops)
                    continue
                remaining -= {*tops, *(unit for unit in m.executed if unit.kind != "module")}
                remaining -= {unit for unit in remaining if program.effort.spent and _is_given_up(m, unit)}
                reads = "input_transformations" in m.state_read
                yield Trace(
                    tuple(m.requests),
                    tuple(m.uses.values()),
                    frozenset(m.forgotten),
                    tuple(m.bounded),
                    reads,
                    tuple(m.unready),
                )


def _is_given_up(m: Machine, unit: Node) -> bool:
    senders = m.program.effort.given_up(unit)
    m.bounded += sorted(senders, key=lambda one: one.order)
    return bool(senders)


def _trace(program: Program, tree: Node, tops: list[Node]) -> Machine:
    """Start again whenever a module that was skipped turns out to feed a request."""
    spent = 0
    while True:
        m = Interpreter(program, tree)
        m.spent = spent
        try:
            _run(m, tree, tops)
        except Incomplete:
            program.wanted.update(m.needed)
            spent = m.spent + RESTART_STEPS
        else:
            m.bounded += [request.node for request in m.requests[-1:] if not m.needed <= program.wanted]
            return m


def _run(m: Machine, tree: Node, tops: list[Node]) -> None:
    _run_module(m, tree)
    pending = [unit for unit in tops if unit.kind == "def" and unit not in m.executed]
    done = set(m.executed)
    for unit in [one for one in m.handlers if "on_chat_start" in classes.decorators(one) and one not in pending]:
        _event(m, unit, is_certain=True)  # Chainlit sets up each session there.
    chosen: list[Node] = []
    settled: set[Node] = set()

    def one_round() -> None:
        for unit in pending:
            if unit not in settled:
                before = len(m.requests)
                _event(m, unit)
                made = m.requests[before:]
                if (unit is not pending[0] and _continues(made)) or _is_one_shot(m, made):
                    settled.add(unit)
        # A handler is known only once the code that registers it has run, which may be another handler.
        while new := [one for one in m.handlers if one not in m.executed and one not in pending and _leads(m, one)]:
            for unit in new:
                pending.append(unit)
                _event(m, unit)
        if m.requests and not chosen:
            chosen.extend(unit for unit in mutators(m) if unit not in pending and unit not in done)
            for unit in chosen:
                _event(m, unit)

    _rounds(m, one_round)


def _run_module(m: Machine, tree: Node) -> None:
    execute = partial(_bounded, m, tree, partial(imports.execute, m, tree))

    def restart() -> None:
        m.modules, m.instances, m.memo, m.handlers, m.decorated = {}, {}, {}, {}, {}
        execute()

    if _is_streamlit(tree):
        _rounds(m, execute)
        return
    execute()
    if _resumes(m):
        _rounds(m, restart, done=1)


def _resumes(m: Machine) -> bool:
    """Whether a script loads a history and saves a reply, so that its next run continues the conversation."""
    loaded = (one for request in m.requests for one in request.messages if one.foreign)
    is_loaded = any(of_kind(one.content, ["file", "database"]) for one in loaded)
    return is_loaded and bool(of_kind(origins_of(*(cell.value for cell in m.saved.values())), ["reply"]))


def _continues(made: list[Request]) -> bool:
    """An entry point that took up a history which others had begun need not be called again."""
    return bool(made) and made[0].replays


def _is_one_shot(m: Machine, made: list[Request]) -> bool:
    """Whether a costly call began with nothing from outside and kept no reply, so that another would be the same."""
    if m.steps < COSTLY_CALL or any(one.foreign or one.replies for request in made for one in request.messages):
        return False
    began = min((request.tick for request in made), default=m.now)
    written = {cell for cell, _, _ in m.heap.trail if not cell.frame and cell.born < began}
    values = [cell.value for cell in written if isinstance(cell.value, Value)]
    values += [item.value for cell in written if isinstance(cell.value, Items) for item in cell.value.items]
    return not of_kind(origins_of(*values), ["reply"])


def _leads(m: Machine, handler: Node) -> bool:
    return unit_of(handler) in m.program.callers


def _is_streamlit(tree: Node) -> bool:
    """Streamlit runs the whole script again at each interaction."""
    return any(node.kind == "alias" and node.text == "streamlit" for node in tree.walk(into_scopes=False))


def _rounds(m: Machine, run: Callable[[], None], done: int = 0) -> None:
    for count in range(done + 1, loops.MAX_ROUNDS + 1):
        before = len(m.requests)
        run()
        if not loops.goes_again(count, m.requests[before:]):
            return


def _event(m: Machine, unit: Node, is_certain: bool = False) -> None:
    """A call that makes a request is taken to happen. Any other may or may not."""

    def run() -> None:
        module = imports.module_of(m, unit)
        bound = entries.instance_for(m, module, unit) if module and unit not in m.handlers else None
        function = m.handlers.get(unit) or (bound and bound.only(Function))
        if not function:
            return
        heap, before = m.heap, len(m.requests)
        junction = heap.open()
        heap.guards = (m.guard(unit, m.fresh("event", unit)),)
        entries.enter(m, function)
        if len(m.requests) == before and not is_certain:
            guard = heap.guards[:1]
            heap.leave(junction)
            heap.rewind(junction)
            heap.guards = tuple(m.guard(unit, one.causes) for one in guard)
            m.close(junction)

    _bounded(m, unit, run)


def _bounded(m: Machine, unit: Node, run: Callable[[], object]) -> None:
    if unit.kind != "module" and _is_given_up(m, unit):
        return
    m.steps, m.heap, before = 0, Heap(), len(m.requests)
    if not any(request.replays for request in m.requests):
        m.max_steps = min(m.max_steps, m.program.effort.allowance(unit))
    try:
        run()
    except (OutOfSteps, RecursionError):
        m.bounded.append(unit)
        del m.stack[1:], m.passes[:], m.catchers[:]
    m.spent += m.steps
    if not m.needed <= m.program.wanted and m.spent < m.max_steps:
        raise Incomplete
    m.program.effort.record(unit, m.steps, m.requests[before:])
