"""The standard library, and what is read from outside the program."""

from collections.abc import Callable
from functools import partial

from prefixlint.analyzer.interpreter.semantics import calls, copies, dicts, imports, lists, loops
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    UNSET,
    Cell,
    Function,
    Items,
    ListObject,
    Native,
    Record,
    Text,
    Unknown,
    Value,
    just,
    text,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments
from prefixlint.analyzer.interpreter.values.inspect import field, origins_of
from prefixlint.analyzer.libraries.catalog.schedulers import SCHEDULERS
from prefixlint.analyzer.libraries.catalog.volatility import kind_of_call
from prefixlint.analyzer.model import Cut
from prefixlint.analyzer.origins import POSITIONAL, UNORDERED, Origin, of_kind, without


def call(machine: Machine, callee: Unknown, arguments: Arguments) -> Value | None:
    name, node = callee.name, arguments.node
    last = name.rpartition(".")[2]
    if function := FUNCTIONS.get(name):
        return function(machine, arguments)
    if last in SCHEDULERS and len(arguments.positional) > SCHEDULERS[last]:
        target, *rest = arguments.positional[SCHEDULERS[last] :]
        result = machine.call(target, Arguments(node, rest, arguments.named, arguments.open))
        return just(machine.record(node, "sdk", result=just(Native(lambda _: result)))) if last == "submit" else result
    if last in ("Thread", "Process") and "target" in arguments.named:
        given = Arguments(node, [item.value for item in lists.flatten(machine, arguments.keyword("args"), node).items])
        calls.spread(machine, given, arguments.keyword("kwargs"), node)
        machine.call(arguments.named["target"], given)
        return machine.config(node)
    if name == "threading.Timer":
        machine.world.timers.setdefault(node, arguments.get(1, "function"))
        return machine.config(node)
    if last in ("run_until_complete", "create_task", "sync_to_async", "Json", "Jsonb"):
        return arguments.get(0)
    kind = kind_of_call(name, len(arguments.positional))
    return _read(machine, kind, name, arguments) if kind and kind not in ("file", "database") else None


def _read(machine: Machine, kind: str, name: str, arguments: Arguments) -> Value:
    node = arguments.node
    if name.endswith(("stdin.read", "stdin.readline")):
        return text(machine.fresh(kind, node))
    given = origins_of(*arguments.values) if kind in ("network", "random") else frozenset()
    result = just(machine.unknown(node, machine.fresh(kind, node) | without(given, UNORDERED), name + "()"))
    if (
        kind == "widget"
        and (key := arguments.named.get("key"))
        and "streamlit.session_state" in machine.world.externals
    ):
        dicts.write(
            machine, machine.world.externals["streamlit.session_state"].each(Record), dicts.key_of(key), result, node
        )
    return result


def _partial(machine: Machine, bound: Arguments) -> Value:
    def run(given: Arguments) -> Value:
        positional, named = [*bound.positional[1:], *given.positional], {**bound.named, **given.named}
        node = bound.node if "messages" in bound.named else given.node
        return machine.call(bound.get(0), Arguments(node, positional, named, bound.open or given.open))

    machine.world.handlers.update({function.node: function for function in bound.get(0).each(Function)})
    return just(Native(run))


def _deque(machine: Machine, arguments: Arguments) -> Value:
    node = arguments.node
    listing = ListObject(node, machine.tick(), lists.flatten(machine, arguments.get(0), node).items)
    limit = arguments.get(1, "maxlen")
    if limit.atoms and limit != NONE:
        listing.maxlen = node
        listing.cell.value = Items(tuple(lists.marked(listing.items, Cut("tail", node, machine.tick()))))
    return just(listing)


def _mapping(machine: Machine, arguments: Arguments) -> Value:
    record = machine.record(arguments.node)
    record.factory = arguments.get(0) if arguments.node.first.text == "defaultdict" else None
    return just(record)


def _replace(machine: Machine, arguments: Arguments) -> Value:
    def copy(source: Record | Unknown) -> Value:
        kind, cls = (source.kind, source.cls) if isinstance(source, Record) else ("dict", None)
        record = dicts.copy(machine, source, arguments.node, kind)
        record.cls = cls
        for key, value in arguments.named.items():
            dicts.write(machine, [record], key, value, arguments.node)
        return just(record)

    value = arguments.get(0)
    if value.each(ListObject) or any(unknown.view for unknown in value.each(Unknown)):
        return just(lists.flatten(machine, value, arguments.node))
    return machine.each(arguments.node, value, dicts.owners_in(value), copy)


def _context_variable(machine: Machine, made: Arguments) -> Value:
    cell = Cell(made.named.get("default", UNSET), machine.now)

    def get(given: Arguments) -> Value:
        value: Value = cell.value
        return (
            value
            if value.atoms
            else union([given.get(0), machine.world.memo.setdefault(cell, machine.config(made.node))])
        )

    def put(given: Arguments) -> Value:
        token = machine.record(given.node, "object", old_value=cell.value)
        machine.heap.write(cell, given.get(0), given.node)
        return just(token)

    def reset(given: Arguments) -> Value:
        machine.heap.write(cell, field(given.get(0), "old_value"), None)
        return NONE

    return just(
        machine.record(made.node, "sdk", get=just(Native(get)), set=just(Native(put)), reset=just(Native(reset)))
    )


def _environment(machine: Machine, arguments: Arguments) -> Value:
    setting = Text(frozenset({Origin("config", 0, str(arguments.get(0).constant), arguments.node)}))
    return union([just(setting), arguments.get(1, "default")])


def serialize(machine: Machine, arguments: Arguments) -> Value:
    value, node = arguments.get(0), arguments.node
    for listing in value.each(ListObject):
        machine.use(listing, "exports", node)
    default = arguments.named.get("default", NONE).only(Unknown)
    form = "lossy" if default and default.name in ("builtins.str", "builtins.repr") else "plain"
    origins = origins_of(value)
    if not arguments.named.get("sort_keys") and any(
        origin.detail == "jsonb" for origin in of_kind(origins, ["database"])
    ):
        origins |= machine.fresh("jsonb", node)
    result = machine.unknown(node, origins, "json")
    result.payload = copies.deep(machine, value, node, form)
    return just(result)


def deserialize(machine: Machine, arguments: Arguments) -> Value:
    def load(atom: object) -> Value:
        if isinstance(atom, Unknown) and atom.payload:
            return copies.deep(machine, atom.payload, arguments.node, "loaded")
        return (
            just(machine.unknown(arguments.node, atom.origins, "loaded")) if isinstance(atom, Unknown | Text) else NONE
        )

    loaded = [value for atom in arguments.get(0).atoms if (value := load(atom)) is not NONE]
    return union(loaded) if loaded else machine.config(arguments.node)


def _islice(machine: Machine, arguments: Arguments) -> Value:
    node = arguments.node
    cut = Cut(
        "tail" if len(arguments.positional) > 2 and arguments.get(1).constant != 0 else "head", node, machine.tick()
    )
    return machine.listing(node, lists.marked(lists.flatten(machine, arguments.get(0), node).items, cut))


def _drop_while(machine: Machine, arguments: Arguments) -> Value:
    """Models `dropwhile`. It is a cut if its test reads a clock or a position, but not if it only looks for a role."""
    node, source = arguments.node, lists.flatten(machine, arguments.get(1), arguments.node)
    tests = (machine.call(arguments.get(0), Arguments(node, [item.value])) for item in source.items[:1])
    is_cut = of_kind(origins_of(*tests), POSITIONAL)
    return machine.listing(
        node, lists.marked(source.items, Cut("tail", node, machine.tick())) if is_cut else source.items
    )


def _reduce(machine: Machine, arguments: Arguments) -> Value:
    values = [item.value for item in lists.flatten(machine, arguments.get(1), arguments.node).items]
    result, *rest = [*arguments.positional[2:], *values] or [NONE]
    for value in rest:
        result = machine.call(arguments.get(0), Arguments(arguments.node, [result, value]))
    return result


def _passes(index: int, machine: Machine, arguments: Arguments) -> Value:
    return arguments.get(index)


FUNCTIONS: dict[str, Callable[[Machine, Arguments], Value]] = {
    "functools.partial": _partial,
    "collections.deque": _deque,
    "collections.defaultdict": _mapping,
    "collections.OrderedDict": _mapping,
    "cachetools.TTLCache": _mapping,
    "copy.copy": _replace,
    "dataclasses.replace": _replace,
    "copy.deepcopy": lambda machine, given: copies.deep(machine, given.get(0), given.node),
    "dataclasses.asdict": lambda machine, given: copies.deep(machine, given.get(0), given.node, "plain"),
    "types.SimpleNamespace": lambda machine, given: just(machine.record(given.node, "object", **given.named)),
    "importlib.import_module": imports.by_name,
    "builtins.__import__": imports.by_name,
    "contextvars.ContextVar": _context_variable,
    "functools.wraps": lambda machine, given: just(Native(lambda inner: inner.get(0))),
    "os.getenv": _environment,
    "os.environ.get": _environment,
    "typing.cast": partial(_passes, 1),
    "functools.reduce": _reduce,
    "itertools.islice": _islice,
    "itertools.dropwhile": _drop_while,
    "itertools.chain.from_iterable": lambda machine, given: loops.chained(machine, given.get(0), given.node),
    "itertools.chain": lambda machine, given: lists.concatenate(
        machine, given.node, [lists.flatten(machine, part, given.node) for part in given.positional]
    ),
    "asyncio.gather": lambda machine, given: machine.list_of(given.node, given.positional),
    **dict.fromkeys(["json.dumps", "orjson.dumps", "pickle.dumps"], serialize),
    **dict.fromkeys(["json.loads", "orjson.loads", "pickle.loads"], deserialize),
    **dict.fromkeys(
        ["asyncio.run", "asyncio.wait_for", "asyncio.ensure_future", "asyncio.shield", "textwrap.dedent", "tqdm.tqdm"],
        partial(_passes, 0),
    ),
}
