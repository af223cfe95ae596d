"""A costly adapter is judged once, by itself. In a conversation it gets one plain message in place of the history,
so that it still shapes the reply, and the request counts as sending what the adapter was given."""

from collections.abc import Callable
from dataclasses import replace

from prefixlint.analyzer import assumptions
from prefixlint.analyzer.interpreter.semantics.machine import Machine, Seam
from prefixlint.analyzer.interpreter.values.atoms import Function, Value, const, just
from prefixlint.analyzer.interpreter.values.frames import Arguments


def cross(m: Machine, function: Function, arguments: Arguments, run: Callable[[Arguments], Value]) -> Value:
    node, written = arguments.node, (function.wrapped or function).node
    name = m.program.chain.seams.get(written)
    parameters = [one.text for one in written.params.kids][function.receiver is not None :]
    if name not in parameters or m.seam or any(frame.call is written for frame in m.stack) or node is written:
        return run(arguments)
    at = parameters.index(name)
    history = arguments.get(at, name)
    plain = m.list_of(node, [just(m.record(node, role=const("user"), content=const("?")))])
    positional = [plain if place == at else value for place, value in enumerate(arguments.positional)]
    named = {key: plain if key == name else value for key, value in arguments.named.items()}
    m.seen.assumed.add(assumptions.SEAM)
    m.seam = Seam(history, len(m.catchers))
    try:
        return run(replace(arguments, positional=positional, named=named))
    finally:
        m.seam = None
