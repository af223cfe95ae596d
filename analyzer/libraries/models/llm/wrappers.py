"""Functions from outside the project that the settings declare to be requests."""

from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Unknown, Value, just
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.libraries.models.llm.outgoing import Outgoing, send


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    parameters = machine.context.wrappers.get(callee.name.replace("()", ""))
    if parameters is None:
        return None
    fields = {
        part: arguments.get(place) if isinstance(place, int) else arguments.get(len(arguments.positional), place)
        for part, place in parameters.items()
    }
    outgoing = Outgoing(arguments.node, "wrapper", fields, is_open=bool(arguments.open), default_headers=None)
    return just(send(machine, outgoing).message())
