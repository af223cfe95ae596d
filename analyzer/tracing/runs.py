"""Runs one job: a module, and then its entry points, round after round."""

from collections.abc import Callable
from functools import partial

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.interpret import dispatch, imports, instances, loops
from prefixlint.analyzer.interpret.budget import OutOfSteps
from prefixlint.analyzer.interpret.machine import Machine
from prefixlint.analyzer.interpret.state import Program
from prefixlint.analyzer.model import Request
from prefixlint.analyzer.origins import of_kind
from prefixlint.analyzer.syntax.node import Node
from prefixlint.analyzer.tracing import entries
from prefixlint.analyzer.tracing.interpreter import Interpreter
from prefixlint.analyzer.tracing.mutators import mutators
from prefixlint.analyzer.values.atoms import Function, Value, union
from prefixlint.analyzer.values.heap import Heap
from prefixlint.analyzer.values.inspect import origins_of

MAX_RESTARTS = 4


class Incomplete(Exception):
    """A call that was skipped feeds a request."""


def scout(program: Program, unit: Node) -> tuple[Machine, Value]:
    """One call of a function, and its result. Only the steps of the call are counted."""
    m = Interpreter(program, unit.root)
    _bounded(m, unit.root, partial(imports.execute, m, unit.root))
    _bounded(m, unit, partial(instances.bound, m, unit))
    m.budget.steps, m.requests = 0, []
    result = _event(m, unit)
    for handler in [one for one in _new_handlers(m, [unit]) if unit.contains(one)]:
        _event(m, handler)
    return m, result


def run(program: Program, tree: Node, tops: list[Node]) -> Machine:
    """Start again whenever a call that was skipped turns out to feed a request."""
    for attempt in range(MAX_RESTARTS):
        m = Interpreter(program, tree)
        try:
            _run(m, tree, tops, may_restart=attempt < MAX_RESTARTS - 1)
        except Incomplete:
            program.wanted.update(m.seen.needed)
        else:
            break
    return m


def _run(m: Machine, tree: Node, tops: list[Node], may_restart: bool) -> None:
    def check() -> None:
        if may_restart and not m.seen.needed <= m.program.wanted:
            raise Incomplete

    _run_module(m, tree, is_main=tree in tops)
    check()
    pending = [unit for unit in tops if unit.kind == "def" and unit not in m.seen.executed]
    done = set(m.seen.executed)
    for unit in [
        node for node, one in m.world.handlers.items() if "chainlit.on_chat_start" in one.marks and node not in pending
    ]:
        _event(m, unit, is_certain=True)  # Chainlit sets up each session there.
    chosen: list[Node] = []
    settled: set[Node] = set()

    def one_round() -> None:
        for unit in pending:
            if unit not in settled:
                before = len(m.requests)
                _event(m, unit)
                check()
                made = m.requests[before:]
                if (unit is not pending[0] and _continues(made)) or unit in m.seen.bounded:
                    settled.add(unit)
        # A handler is known only once the code that registers it has run, which may be another handler.
        while new := _new_handlers(m, pending):
            for unit in new:
                pending.append(unit)
                _event(m, unit)
        if not chosen:
            chosen.extend(unit for unit in mutators(m) if unit not in pending and unit not in done)
            for unit in chosen:
                _event(m, unit)
            if chosen and not m.requests:
                one_round()  # One of them may have opened the session that the others look for.

    _rounds(m, one_round)


def _new_handlers(m: Machine, pending: list[Node]) -> list[Node]:
    return [
        one for one in m.world.handlers if one not in m.seen.executed and one not in pending and dispatch.leads(m, one)
    ]


def _run_module(m: Machine, tree: Node, is_main: bool) -> None:
    execute = partial(_bounded, m, tree, partial(imports.execute, m, tree, is_main))

    def restart() -> None:
        m.world = m.world.restarted()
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
    return is_loaded and bool(of_kind(origins_of(*(cell.value for cell in m.world.saved.values())), ["reply"]))


def _continues(made: list[Request]) -> bool:
    """An entry point that took up a history which others had begun need not be called again."""
    return bool(made) and made[0].replays


def _is_streamlit(tree: Node) -> bool:
    """Streamlit runs the whole script again at each interaction."""
    return any(node.kind == "alias" and node.text == "streamlit" for node in tree.walk(into_scopes=False))


def _rounds(m: Machine, run: Callable[[], None], done: int = 0) -> None:
    for count in range(done + 1, loops.MAX_ROUNDS + 1):
        before = len(m.requests)
        run()
        if not loops.goes_again(count, m.requests[before:]):
            return


def _event(m: Machine, unit: Node, is_certain: bool = False) -> Value:
    """A call that makes a request is taken to happen. Any other may or may not."""
    results = []

    def run() -> None:
        bound = instances.bound(m, unit) if unit not in m.world.handlers else None
        function = m.world.handlers.get(unit) or (bound and bound.only(Function))
        if not function:
            return
        heap, before = m.heap, len(m.requests)
        junction = heap.open()
        heap.guards = (m.guard(unit, m.fresh("event", unit)),)
        m.seen.assumed.add(assumptions.CALLED_AGAIN)
        results.append(entries.enter(m, function))
        if len(m.requests) == before and not is_certain:
            guard = heap.guards[:1]
            heap.leave(junction)
            heap.rewind(junction)
            heap.guards = tuple(m.guard(unit, one.causes) for one in guard)
            m.close(junction)

    _bounded(m, unit, run)
    return union(results)


def _bounded(m: Machine, unit: Node, run: Callable[[], object]) -> None:
    m.heap = Heap()
    m.budget.begin()
    try:
        run()
    except (OutOfSteps, RecursionError):
        m.seen.bounded.append(unit)
        del m.stack[1:], m.passes[:], m.catchers[:]
