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
from prefixlint.analyzer.interpreter.values.atoms import UNSET, Function, Listing, Unknown, Value, just, union
from prefixlint.analyzer.interpreter.values.heap import Heap
from prefixlint.analyzer.interpreter.values.inspect import has_thinking, holds_history, origins_of, things
from prefixlint.analyzer.model import Request, Trace
from prefixlint.analyzer.origins import of_kind

MAX_RESTARTS = 4
STEPS_A_START = 4_000
"""A job with so many starts that this comes to more has that much, so that a module's last is traced like its first."""
IDLE_STEPS = 100_000
"""Past this, a job that has seen no conversation calls no further entry point."""


class Incomplete(Exception):
    """A call that was skipped feeds a request."""


def run_job(context: Context, entry_points: list[Node]) -> tuple[Trace, int]:
    """With the steps that it took. The entry points are all in one file."""
    machine = _job(context, entry_points)
    context.wanted.update(machine.seen.needed)
    return _trace(machine, entry_points), machine.budget.steps


def _trace(machine: Machine, tops: list[Node]) -> Trace:
    seen = machine.seen
    reads = "input_transformations" in seen.state_read
    held = tuple(holders.holders(machine))
    return Trace(
        requests=tuple(machine.requests),
        uses=tuple(seen.uses.values()),
        forgotten=frozenset(seen.forgotten),
        bounded=(*seen.bounded, *skipped_writers(machine, {holder.name for holder, _ in held})),
        reads_transformations=reads,
        unready=tuple(seen.unready),
        passed=frozenset(seen.passed),
        starts=tuple(tops),
        first_blocks=tuple(seen.first_blocks),
        escapes=tuple(seen.escapes),
        unmodelled=tuple(seen.unmodelled),
        holders=held,
        executed=frozenset(seen.executed - seen.abandoned),
        echoed=(*seen.echoed.items(), *_saved_with_thinking(machine)),
    )


def _saved_with_thinking(machine: Machine) -> Iterator[tuple[Node, Node]]:
    """A history that is loaded holds thinking if the program saves one that does."""
    saved = union(one.payload or UNSET for cell in machine.world.saved.values() for one in cell.value.each(Unknown))
    items = (item for one in things(saved, 3) if isinstance(one, Listing) for item in one.items)
    stored = next((item.placed for item in items if has_thinking(item.value)), None)
    for message in (one for request in machine.requests for one in request.messages) if stored else ():
        if stored and message.foreign and of_kind(message.content, ["file", "database"]):
            yield message.foreign, stored


def _is_open(machine: Machine) -> bool:
    is_given = any(not request.messages or any(one.foreign for one in request.messages) for request in machine.requests)
    return is_given or _keeps_history(machine)


def _keeps_history(machine: Machine) -> bool:
    saved = [cell.value for cell in machine.world.saved.values()]
    kept = [*saved, *map(just, machine.world.instances.values()), *machine.world.externals.values()]
    kept += [cell.value for frame in machine.world.modules.values() for cell in frame.cells.values()]
    return any(holds_history(value, 4) for value in kept) or bool(of_kind(origins_of(*saved), ["reply"]))


def _job(context: Context, tops: list[Node]) -> Machine:
    """Start again whenever a call that was skipped turns out to feed a request."""
    for attempt in range(MAX_RESTARTS):
        machine = Interpreter(context, tops[0].root)
        machine.budget.job_steps = max(JOB_STEPS, STEPS_A_START * len(tops))
        if any(isinstance(top, ir.FunctionDef) and any(top.spelling("assistant")) for top in tops):
            machine.budget.widen()  # It stores a reply itself, however late.
        try:
            _run(machine, tops[0].root, tops, may_restart=attempt < MAX_RESTARTS - 1)
        except Incomplete:
            context.wanted.update(machine.seen.needed)
        else:
            break
    return machine


def _run(machine: Machine, tree: Node, tops: list[Node], may_restart: bool) -> None:
    def check() -> None:
        # Following more calls cannot help a trace that has run out of steps before any request.
        is_lost = not machine.requests and any(top in machine.seen.bounded for top in tops)
        if may_restart and not is_lost and not machine.seen.needed <= machine.context.wanted:
            raise Incomplete

    _run_module(machine, tree, is_main=tree in tops)
    check()
    pending: list[Node] = [
        unit for unit in tops if isinstance(unit, ir.FunctionDef) and unit not in machine.seen.executed
    ]
    done = set(machine.seen.executed)
    for unit in [
        node
        for node, one in machine.world.handlers.items()
        if "chainlit.on_chat_start" in one.marks and node not in pending
    ]:
        _event(machine, unit, is_certain=True)  # Chainlit sets up each session there.
    chosen: list[Node] = []
    settled: set[Node] = set()

    def one_round() -> None:
        for unit in pending:
            if unit not in settled:
                before = len(machine.requests)
                _event(machine, unit)
                check()
                made = machine.requests[before:]
                if (unit is not pending[0] and _continues(made)) or unit in machine.seen.bounded:
                    settled.add(unit)
        # A handler is known only once the code that registers it has run, which may be another handler.
        while new := _new_handlers(machine, pending):
            for unit in new:
                pending.append(unit)
                _event(machine, unit)
        if not chosen and (not machine.requests or machine.budget.entry_steps == ENTRY_STEPS or _is_open(machine)):
            chosen.extend(unit for unit in mutators(machine) if unit not in pending and unit not in done)
            for unit in chosen:
                _event(machine, unit)
            if chosen and not machine.requests:
                one_round()  # One of them may have opened the session that the others look for.

    _rounds(machine, one_round)
    _serve(machine)


def _serve(machine: Machine) -> None:
    """Of the agents that were built at one place, one is run, unless the program has run any of them."""
    started = {agent.node for agent in machine.world.started}
    for node, turn in {
        agent.node: turn for agent, turn in machine.world.hosted.items() if agent.node not in started
    }.items():
        _rounds(machine, partial(_bounded, machine, node, turn))


def _new_handlers(machine: Machine, pending: list[Node]) -> list[Node]:
    return [
        one
        for one in machine.world.handlers
        if one not in machine.seen.executed and one not in pending and dispatch.leads(machine, one)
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
    loaded = (one for request in machine.requests for one in request.messages if one.foreign)
    is_loaded = any(of_kind(one.content, ["file", "database"]) for one in loaded)
    return is_loaded and bool(of_kind(origins_of(*(cell.value for cell in machine.world.saved.values())), ["reply"]))


def _continues(made: list[Request]) -> bool:
    """An entry point that took up a history which others had begun need not be called again."""
    return bool(made) and made[0].replays


def _is_streamlit(tree: Node) -> bool:
    """Streamlit runs the whole script again at each interaction."""
    return any(isinstance(node, ir.Alias) and node.text == "streamlit" for node in tree.walk(into_scopes=False))


def _rounds(machine: Machine, run: Callable[[], None], done: int = 0) -> None:
    for count in range(done + 1, loops.MAX_ROUNDS + 1):
        before = len(machine.requests)
        run()
        if not loops.goes_again(count, machine.requests[before:]):
            return


def _event(machine: Machine, unit: Node, is_certain: bool = False) -> Value:
    """A call that makes a request is taken to happen. Any other may or may not."""
    results = []
    if machine.budget.steps > (machine.budget.job_steps if machine.budget.entry_steps == ENTRY_STEPS else IDLE_STEPS):
        is_unseen = unit not in machine.seen.executed or not any(request.replays for request in machine.requests)
        machine.seen.bounded += [unit] if is_unseen and dispatch.leads(machine, unit) else []
        return UNSET

    def run() -> None:
        bound = instances.bound(machine, unit) if unit not in machine.world.handlers else None
        function = machine.world.handlers.get(unit) or (bound and bound.only(Function))
        if not function:
            return
        heap, before = machine.heap, len(machine.requests)
        junction = heap.open()
        heap.guards = (machine.guard(unit, machine.fresh("event", unit)),)
        machine.seen.assumed.add(assumptions.CALLED_AGAIN)
        results.append(entries.enter(machine, function))
        if len(machine.requests) == before and not is_certain:
            guard = heap.guards[:1]
            heap.leave(junction)
            heap.rewind(junction)
            heap.guards = tuple(machine.guard(unit, one.causes) for one in guard)
            machine.close(junction)

    _bounded(machine, unit, run)
    return union(results)


def _bounded(machine: Machine, unit: Node, run: Callable[[], object]) -> None:
    machine.heap = Heap()
    machine.budget.begin()
    try:
        run()
    except (OutOfSteps, RecursionError):
        machine.seen.bounded.append(unit)
        del machine.stack[1:], machine.passes[:], machine.catchers[:]
