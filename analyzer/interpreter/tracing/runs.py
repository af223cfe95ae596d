"""Runs one job: a module, and then its entry points, round after round."""

from collections.abc import Callable, Iterator
from functools import partial

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import dispatch, imports, instances, loops
from prefixlint.analyzer.interpreter.semantics.budget import ENTRY_STEPS, JOB_STEPS, OutOfSteps
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.semantics.state import Context
from prefixlint.analyzer.interpreter.tracing import entries, holders
from prefixlint.analyzer.interpreter.tracing.interpreter import Interpreter
from prefixlint.analyzer.interpreter.tracing.mutators import mutators, skipped_writers
from prefixlint.analyzer.interpreter.values.atoms import UNSET, Function, ListObject, Unknown, just, union
from prefixlint.analyzer.interpreter.values.heap import Heap
from prefixlint.analyzer.interpreter.values.inspect import has_thinking, holds_history, origins_of, things
from prefixlint.analyzer.model import Request, Trace
from prefixlint.analyzer.origins import of_kind

MAX_RESTARTS = 4
STEPS_A_START = 4_000
"""Steps for each entry point, if the total exceeds `JOB_STEPS`, so that a module's last is traced like its first."""
IDLE_STEPS = 100_000
"""After this many steps, a job that has seen no conversation calls no further entry point."""


class Incomplete(Exception):
    """Raised to restart a job when the result of a skipped call reaches a request."""


def run_job(context: Context, entry_points: list[Node]) -> tuple[Trace, int]:
    """Trace entry points that are all in one file. Return the trace and the number of steps that it took."""
    machine = _job(context, entry_points)
    context.wanted.update(machine.seen.needed)
    return _trace(machine, entry_points), machine.budget.steps


def _trace(machine: Machine, entry_points: list[Node]) -> Trace:
    seen = machine.seen
    reads = "input_transformations" in seen.state_read
    held = tuple(holders.holders(machine))
    return Trace(
        requests=tuple(machine.requests),
        uses=tuple(seen.uses.values()),
        forgotten=frozenset(seen.forgotten),
        bounded=(*seen.bounded, *skipped_writers(machine, {holder.name for holder, _ in held})),
        reads_transformations=reads,
        compaction_hazards=tuple(seen.compaction_hazards),
        passed=frozenset(seen.passed),
        first_blocks=tuple(seen.first_blocks),
        escapes=tuple(seen.escapes),
        unmodelled=tuple(seen.unmodelled),
        holders=held,
        executed=frozenset(seen.executed - seen.abandoned),
        echoed=(*seen.echoed.items(), *_saved_with_thinking(machine)),
    )


def _saved_with_thinking(machine: Machine) -> Iterator[tuple[Node, Node]]:
    """Pair each loaded history with where thinking is stored, if the program saves a history that has thinking."""
    saved = union(
        unknown.payload or UNSET for cell in machine.world.saved.values() for unknown in cell.value.each(Unknown)
    )
    items = (item for thing in things(saved, 3) if isinstance(thing, ListObject) for item in thing.items)
    stored = next((item.placed for item in items if has_thinking(item.value)), None)
    for message in (sent for request in machine.requests for sent in request.messages) if stored else ():
        if stored and message.foreign and of_kind(message.content, ["file", "database"]):
            yield message.foreign, stored


def _is_open(machine: Machine) -> bool:
    is_given = any(
        not request.messages or any(message.foreign for message in request.messages) for request in machine.requests
    )
    return is_given or _keeps_history(machine)


def _keeps_history(machine: Machine) -> bool:
    saved = [cell.value for cell in machine.world.saved.values()]
    kept = [*saved, *map(just, machine.world.instances.values()), *machine.world.externals.values()]
    kept += [cell.value for frame in machine.world.modules.values() for cell in frame.cells.values()]
    return any(holds_history(value, 4) for value in kept) or bool(of_kind(origins_of(*saved), ["reply"]))


def _job(context: Context, entry_points: list[Node]) -> Machine:
    """Run a job, and restart it whenever the result of a skipped call turns out to reach a request."""
    for attempt in range(MAX_RESTARTS):
        machine = Interpreter(context, entry_points[0].root)
        machine.budget.job_steps = max(JOB_STEPS, STEPS_A_START * len(entry_points))
        if any(isinstance(top, ir.FunctionDef) and any(top.spelling("assistant")) for top in entry_points):
            machine.budget.widen()  # An entry point stores a reply itself, though perhaps late in its run.
        try:
            _run(machine, entry_points[0].root, entry_points, may_restart=attempt < MAX_RESTARTS - 1)
        except Incomplete:
            context.wanted.update(machine.seen.needed)
        else:
            break
    return machine


def _run(machine: Machine, tree: Node, entry_points: list[Node], may_restart: bool) -> None:
    def check() -> None:
        # Following more calls cannot help a trace that has run out of steps before any request.
        is_lost = not machine.requests and any(top in machine.seen.bounded for top in entry_points)
        if may_restart and not is_lost and not machine.seen.needed <= machine.context.wanted:
            raise Incomplete

    _run_module(machine, tree, is_main=tree in entry_points)
    check()
    pending: list[Node] = [
        unit for unit in entry_points if isinstance(unit, ir.FunctionDef) and unit not in machine.seen.executed
    ]
    done = set(machine.seen.executed)
    for unit in [
        node
        for node, handler in machine.world.handlers.items()
        if "chainlit.on_chat_start" in handler.marks and node not in pending
    ]:
        _call_entry_point(machine, unit, is_certain=True)  # Chainlit sets up each session there.
    chosen: list[Node] = []
    settled: set[Node] = set()

    def run_round() -> None:
        for unit in pending:
            if unit not in settled:
                before = len(machine.requests)
                _call_entry_point(machine, unit)
                check()
                made = machine.requests[before:]
                if (unit is not pending[0] and _continues(made)) or unit in machine.seen.bounded:
                    settled.add(unit)
        # A handler is known only once the code that registers it has run, which may be another handler.
        while new := _new_handlers(machine, pending):
            for unit in new:
                pending.append(unit)
                _call_entry_point(machine, unit)
        if not chosen and (not machine.requests or machine.budget.entry_steps == ENTRY_STEPS or _is_open(machine)):
            chosen.extend(unit for unit in mutators(machine) if unit not in pending and unit not in done)
            for unit in chosen:
                _call_entry_point(machine, unit)
            if chosen and not machine.requests:
                run_round()  # One of them may have opened the session that the others look for.

    _rounds(machine, run_round)
    _serve(machine)


def _serve(machine: Machine) -> None:
    """Run one of the agents built at each place, as a server would, unless the program has run one of them itself."""
    started = {agent.node for agent in machine.world.started}
    for node, turn in {
        agent.node: turn for agent, turn in machine.world.hosted.items() if agent.node not in started
    }.items():
        _rounds(machine, partial(_bounded, machine, node, turn))


def _new_handlers(machine: Machine, pending: list[Node]) -> list[Node]:
    return [
        handler
        for handler in machine.world.handlers
        if handler not in machine.seen.executed and handler not in pending and dispatch.leads(machine, handler)
    ]


def _run_module(machine: Machine, tree: Node, is_main: bool) -> None:
    execute = partial(_bounded, machine, tree, partial(imports.execute, machine, tree, is_main))

    def restart() -> None:
        machine.world = machine.world.restarted()
        execute()

    if _is_streamlit(tree):
        _rounds(machine, execute)
        return
    execute()
    if _resumes(machine):
        _rounds(machine, restart, done=1)


def _resumes(machine: Machine) -> bool:
    """Whether a script loads a history and saves a reply, so that its next run continues the conversation."""
    loaded = (message for request in machine.requests for message in request.messages if message.foreign)
    is_loaded = any(of_kind(message.content, ["file", "database"]) for message in loaded)
    return is_loaded and bool(of_kind(origins_of(*(cell.value for cell in machine.world.saved.values())), ["reply"]))


def _continues(made: list[Request]) -> bool:
    """Whether an entry point continued a history that others began, so that it need not be called again."""
    return bool(made) and made[0].replays


def _is_streamlit(tree: Node) -> bool:
    """Whether the script imports Streamlit, which runs the whole script again at each interaction."""
    return any(isinstance(node, ir.Alias) and node.text == "streamlit" for node in tree.walk(into_scopes=False))


def _rounds(machine: Machine, run: Callable[[], None], done: int = 0) -> None:
    for count in range(done + 1, loops.MAX_ROUNDS + 1):
        before = len(machine.requests)
        run()
        if not loops.goes_again(count, machine.requests[before:]):
            return


def _call_entry_point(machine: Machine, unit: Node, is_certain: bool = False) -> None:
    """Call an entry point. Unless it makes a request or `is_certain` is set, the call may or may not happen."""
    if machine.budget.steps > (machine.budget.job_steps if machine.budget.entry_steps == ENTRY_STEPS else IDLE_STEPS):
        is_unseen = unit not in machine.seen.executed or not any(request.replays for request in machine.requests)
        machine.seen.bounded += [unit] if is_unseen and dispatch.leads(machine, unit) else []
        return

    def run() -> None:
        bound = instances.bound(machine, unit) if unit not in machine.world.handlers else None
        function = machine.world.handlers.get(unit) or (bound and bound.only(Function))
        if not function:
            return
        heap, before = machine.heap, len(machine.requests)
        junction = heap.open()
        heap.guards = (machine.guard(unit, machine.fresh("event", unit)),)
        machine.seen.assumed.add(assumptions.CALLED_AGAIN)
        entries.enter(machine, function)
        if len(machine.requests) == before and not is_certain:
            guard = heap.guards[:1]
            heap.leave(junction)
            heap.rewind(junction)
            heap.guards = tuple(machine.guard(unit, test.causes) for test in guard)
            machine.close(junction)

    _bounded(machine, unit, run)


def _bounded(machine: Machine, unit: Node, run: Callable[[], object]) -> None:
    machine.heap = Heap()
    machine.budget.begin()
    try:
        run()
    except (OutOfSteps, RecursionError):
        machine.seen.bounded.append(unit)
        del machine.stack[1:], machine.iterations[:], machine.catchers[:]
