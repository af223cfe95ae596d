"""Finds the globals and fields that hold a history at the end of a trace."""

from collections.abc import Iterator

from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import Record, Value, union
from prefixlint.analyzer.interpreter.values.inspect import known_lists, parts, sent_messages
from prefixlint.analyzer.model import Holder


def holders(machine: Machine) -> Iterator[tuple[Holder, object]]:
    """Each global or field that has a history, with one of its messages."""
    for frame in machine.world.modules.values():
        for name, cell in frame.cells.items():
            yield from _held(name, cell.value, is_field=False)
    sessions = (session for value in machine.world.externals.values() for session in value.each(Record))
    for record in (*machine.world.instances.values(), *sessions):
        for key, value in record.entries():
            yield from _held(key, value, is_field=True) if isinstance(key, str) else ()


def _held(name: str, value: Value, is_field: bool) -> Iterator[tuple[Holder, object]]:
    entries = union(part for record in value.each(Record) if not record.cls for part in parts(record))
    for is_keyed, lists in enumerate((value, entries)):
        for listing in known_lists(lists):
            for message in sent_messages(listing.items)[-1:]:
                yield Holder(name, is_field, bool(is_keyed)), message.root
