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
    m = _job(context, entry_points)
    context.wanted.update(m.seen.needed)
    return _trace(m, entry_points), m.budget.steps


def _trace(m: Machine, tops: list[Node]) -> Trace:
    seen = m.seen
    reads = "input_transformations" in seen.state_read
    held = tuple(holders.holders(m))
    return Trace(
        requests=tuple(m.requests),
        uses=tuple(seen.uses.values()),
        forgotten=frozenset(seen.forgotten),
        bounded=(*seen.bounded, *skipped_writers(m, {holder.name for holder, _ in held})),
        reads_transformations=reads,
        unready=tuple(seen.unready),
        passed=frozenset(seen.passed),
        starts=tuple(tops),
        first_blocks=tuple(seen.first_blocks),
        escapes=tuple(seen.escapes),
        unmodelled=tuple(seen.unmodelled),
        holders=held,
        executed=frozenset(seen.executed - seen.abandoned),
        echoed=(*seen.echoed.items(), *_saved_with_thinking(m)),
    )


def _saved_with_thinking(m: Machine) -> Iterator[tuple[Node, Node]]:
    """A history that is loaded holds thinking if the program saves one that does."""
    saved = union(one.payload or UNSET for cell in m.world.saved.values() for one in cell.value.each(Unknown))
    items = (item for one in things(saved, 3) if isinstance(one, Listing) for item in one.items)
    stored = next((item.placed for item in items if has_thinking(item.value)), None)
    for message in (one for request in m.requests for one in request.messages) if stored else ():
        if stored and message.foreign and of_kind(message.content, ["file", "database"]):
            yield message.foreign, stored


def _is_open(m: Machine) -> bool:
    is_given = any(not request.messages or any(one.foreign for one in request.messages) for request in m.requests)
    return is_given or _keeps_history(m)


def _keeps_history(m: Machine) -> bool:
    saved = [cell.value for cell in m.world.saved.values()]
    kept = [*saved, *map(just, m.world.instances.values()), *m.world.externals.values()]
    kept += [cell.value for frame in m.world.modules.values() for cell in frame.cells.values()]
    return any(holds_history(value, 4) for value in kept) or bool(of_kind(origins_of(*saved), ["reply"]))


def _job(context: Context, tops: list[Node]) -> Machine:
    """Start again whenever a call that was skipped turns out to feed a request."""
    for attempt in range(MAX_RESTARTS):
        m = Interpreter(context, tops[0].root)
        m.budget.job_steps = max(JOB_STEPS, STEPS_A_START * len(tops))
        if any(isinstance(top, ir.FunctionDef) and any(top.spelling("assistant")) for top in tops):
            m.budget.widen()  # It stores a reply itself, however late.
        try:
            _run(m, tops[0].root, tops, may_restart=attempt < MAX_RESTARTS - 1)
        except Incomplete:
            context.wanted.update(m.seen.needed)
        else:
            break
    return m


def _run(m: Machine, tree: Node, tops: list[Node], may_restart: bool) -> None:
    def check() -> None:
        # Following more calls cannot help a trace that has run out of steps before any request.
        is_lost = not m.requests and any(top in m.seen.bounded for top in tops)
        if may_restart and not is_lost and not m.seen.needed <= m.context.wanted:
            raise Incomplete

    _run_module(m, tree, is_main=tree in tops)
    check()
    pending: list[Node] = [unit for unit in tops if isinstance(unit, ir.FunctionDef) and unit not in m.seen.executed]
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
        if not chosen and (not m.requests or m.budget.entry_steps == ENTRY_STEPS or _is_open(m)):
            chosen.extend(unit for unit in mutators(m) if unit not in pending and unit not in done)
            for unit in chosen:
                _event(m, unit)
            if chosen and not m.requests:
                one_round()  # One of them may have opened the session that the others look for.

    _rounds(m, one_round)
    _serve(m)


def _serve(m: Machine) -> None:
    """Of the agents that were built at one place, one is run, unless the program has run any of them."""
    started = {agent.node for agent in m.world.started}
    for node, turn in {agent.node: turn for agent, turn in m.world.hosted.items() if agent.node not in started}.items():
        _rounds(m, partial(_bounded, m, node, turn))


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
    return any(isinstance(node, ir.Alias) and node.text == "streamlit" for node in tree.walk(into_scopes=False))


def _rounds(m: Machine, run: Callable[[], None], done: int = 0) -> None:
    for count in range(done + 1, loops.MAX_ROUNDS + 1):
        before = len(m.requests)
        run()
        if not loops.goes_again(count, m.requests[before:]):
            return


def _event(m: Machine, unit: Node, is_certain: bool = False) -> Value:
    """A call that makes a request is taken to happen. Any other may or may not."""
    results = []
    if m.budget.steps > (m.budget.job_steps if m.budget.entry_steps == ENTRY_STEPS else IDLE_STEPS):
        is_unseen = unit not in m.seen.executed or not any(request.replays for request in m.requests)
        m.seen.bounded += [unit] if is_unseen and dispatch.leads(m, unit) else []
        return UNSET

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
