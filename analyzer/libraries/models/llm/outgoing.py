"""A request in the Messages API's own terms, whichever library sends it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from prefixlint.analyzer.contract.models import CLAUDE, betas_for, is_other_vendor
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.semantics import lists
from prefixlint.analyzer.interpreter.semantics.machine import Machine
from prefixlint.analyzer.interpreter.values import inspect
from prefixlint.analyzer.interpreter.values.atoms import (
    NONE,
    UNSET,
    Const,
    HeapObject,
    Item,
    ListObject,
    Record,
    Unknown,
    Value,
    const,
    just,
    union,
)
from prefixlint.analyzer.interpreter.values.frames import Arguments, find_cell
from prefixlint.analyzer.interpreter.values.inspect import block_type, elements, origins_of, things
from prefixlint.analyzer.libraries.models.llm import snapshot
from prefixlint.analyzer.libraries.models.llm.replies import Reply
from prefixlint.analyzer.model import Betas, Fork, Message, Prompt, Request
from prefixlint.analyzer.origins import UNORDERED, causes, literals, of_kind

HEADER = "anthropic-beta"
ADDED_BY_LITELLM = ("compact_", "clear_t", "block_binding")


@dataclass
class Outgoing:
    node: Node
    api: str
    fields: dict[str, Value]
    method: str = "create"
    platform: str = "api"
    is_open: bool = False
    """Whether arguments that could not be followed may add fields."""
    default_headers: Value | None = field(default=UNSET)
    """The client's default headers; None if its construction was not seen."""
    has_own_client: bool = False
    adds_betas: tuple[str, ...] = ()
    """Name prefixes of the features whose betas the library adds by itself."""
    is_retried: bool = False

    def get(self, name: str) -> Value:
        return union([self.fields.get(name, UNSET), inspect.field(self.fields.get("extra_body", UNSET), name)])

    @property
    def models(self) -> tuple[str, ...]:
        model = self.get("model")
        return tuple(sorted(model.strings or filter(CLAUDE.search, literals(origins_of(model)))))

    def is_for_claude(self, machine: Machine) -> bool:
        """Whether a request made through a multi-vendor library is taken to go to Claude."""
        named = self.get("model").strings or sorted(literals(origins_of(self.get("model"))))
        if any(map(CLAUDE.search, named)):
            return True
        return not any(map(is_other_vendor, named)) and machine.project.names_claude


def hoist_system(machine: Machine, outgoing: Outgoing) -> Outgoing:
    """Moves the leading system messages into `system`, for libraries that take the prompt as messages."""
    source = lists.flatten(machine, outgoing.get("messages"), outgoing.node)
    items = list(source.items)
    leading: list[Item] = []
    while items and inspect.field(items[0].value, "role").constant == "system":
        leading.append(items[0].but(value=inspect.field(items.pop(0).value, "content")))
    messages = ListObject(outgoing.node, machine.tick(), items, source.taint)
    messages.filters = source.filters
    system = {"system": machine.listing(outgoing.node, leading)} if leading else {}
    return replace(outgoing, fields={**outgoing.fields, **system, "messages": just(messages)})


def send(machine: Machine, outgoing: Outgoing) -> Reply:
    for turn in machine.iterations:
        turn.drives = True
        if turn.subject:
            root = turn.subject.root
            turn.subject.drives = root.drives = isinstance(root, Unknown)
    histories = lists.as_lists(machine, outgoing.get("messages"), outgoing.node)
    request = _request(machine, outgoing, histories)
    machine.requests.append(request)
    _mark_skipped_calls_needed(machine, outgoing, request)
    _note_unknown_sources(machine, request)
    if outgoing.method != "count_tokens":
        snapshot.mark_sent(Value(tuple(histories)), request.tick)
    for catcher in machine.catchers[-1:]:
        machine.heap.note(catcher)
    machine.heap.write(machine.caught, NONE, None)
    machine.heap.write(machine.unanswered, const(request.tick), None)
    machine.tick()
    _fire_timers(machine)
    # If `tools` is passed but looks empty, assume that code which was not seen fills it in.
    with_tools = bool(outgoing.get("tools").atoms) or not request.tools.known
    return Reply(
        machine,
        outgoing.node,
        request.tick,
        with_tools,
        "compact_20260112" in request.features,
    )


def _note_unknown_sources(machine: Machine, request: Request) -> None:
    """Marks as unmodelled the unknown calls that fed this prompt anew, since each may return something else."""
    calls, machine.seen.unknown_calls = machine.seen.unknown_calls, {}
    prompt = request.system.origins | request.tools.origins if request.replays else ()
    machine.seen.unmodelled.update(dict.fromkeys(call for origin, call in calls.items() if origin in prompt))


def _fire_timers(machine: Machine) -> None:
    timers, machine.world.timers = machine.world.timers, {}
    for node, function in timers.items():
        machine.call(function, Arguments(node))


def _request(machine: Machine, outgoing: Outgoing, histories: list[ListObject]) -> Request:
    frozen = tuple(snapshot.history(machine, history) for history in histories)
    settings = [value for name, value in outgoing.fields.items() if name != "messages"]
    features = {name for history in frozen for message in history for name in message.features}
    marks = snapshot.features(list(things(union(settings), 3)))
    thinking = inspect.field(outgoing.get("thinking"), "type").strings
    thinking = [] if Const(None) in outgoing.get("thinking").atoms and "disabled" in thinking else thinking
    binding = inspect.field(outgoing.get("thinking"), "block_binding", "prefix_mismatch_behavior")
    chosen = origins_of(outgoing.get("model"), inspect.field(outgoing.get("thinking"), "type"))
    caught = machine.caught.value.each(Unknown)
    return Request(
        node=outgoing.node,
        tick=machine.tick(),
        stack=machine.calls,
        api=outgoing.api,
        method=outgoing.method,
        platforms=frozenset({outgoing.platform}),
        models=outgoing.models,
        system=replace(_prompt(outgoing, "system"), assigned=_assigned(machine, outgoing.node.keyword("system"))),
        tools=_prompt(outgoing, "tools"),
        histories=frozen,
        betas=_with_added(_betas(outgoing), outgoing),
        features=frozenset(features - {"cache_control", "cachePoint"}) | _features(outgoing),
        arguments=frozenset(outgoing.fields) | ({"**"} if outgoing.is_open else set()),
        caching=bool((features | marks) & {"cache_control", "cachePoint"})
        or any("cache_control" in name for name in outgoing.fields),
        thinking=_thinking(set(thinking), outgoing),
        settings=tuple(origin.node for origin in of_kind(chosen, ["literal"]) if origin.node),
        binding=frozenset(binding.strings or (["?"] if binding.atoms else [])),
        caught=tuple(error.node for error in caught) if len(caught) == len(machine.caught.value.atoms) else (),
        unanswered=frozenset(tick.value for tick in machine.unanswered.value.each(Const) if tick.value),
        lists=tuple(histories),
        steady=machine.steady,
        first_try=next(
            (
                previous.first_try or previous.tick
                for previous in machine.requests[-1:]
                if caught and previous.node is outgoing.node
            ),
            0,
        ),
        site=machine.site,
        assumes=frozenset(machine.seen.assumed),
        is_model_open=not all(isinstance(atom, Const) for atom in outgoing.get("model").atoms),
        is_retried=outgoing.is_retried,
        has_own_client=outgoing.has_own_client,
        is_persisted=_is_persisted(machine, frozen),
        forks=tuple(
            Fork((guard.node, guard.caller), guard.arm, guard.causes | causes(guard.iterations))
            for guard in machine.heap.guards
            if guard.arm is not None
        ),
    )


def _is_persisted(machine: Machine, histories: tuple[tuple[Message, ...], ...]) -> bool:
    items = (item for listing in machine.world.persisted_lists for item in listing.items)
    persisted = {thing.root for item in items for thing in item.value.each(HeapObject)}
    return any(message.identity in persisted for history in histories for message in history)


def _thinking(types: set[str], outgoing: Outgoing) -> str | None:
    if not types or types - {"disabled", "between_tools"}:
        return "on" if types else None
    return "between" if "between_tools" in types and outgoing.get("tools").atoms else "off"


def _features(outgoing: Outgoing) -> frozenset[str]:
    edits = elements(inspect.field(outgoing.get("context_management"), "edits"))
    found = {block_type(record) or "" for item in edits for record in item.value.each(Record)}
    found |= {name for name in ("compaction", "thread") if outgoing.get(name).each(Record)}
    if inspect.field(outgoing.get("thinking"), "block_binding").atoms:
        found.add("block_binding")
    return frozenset(found)


def _prompt(outgoing: Outgoing, name: str) -> Prompt:
    passed = outgoing.get(name)
    value = Value(tuple(atom for atom in passed.atoms if not _is_omitted(atom)), passed.taint)
    items = elements(value)
    taint = frozenset(origin for listing in value.each(ListObject) for origin in listing.taint)
    return Prompt(
        origins=origins_of(value),
        given=bool(items) or any(not isinstance(atom, ListObject) for atom in value.atoms),
        known=bool(value.atoms) or not outgoing.is_open,
        items=tuple((origins_of(item.value), item.placed or outgoing.node) for item in items),
        order=frozenset(of_kind(taint, UNORDERED)),
        definitions=tuple(_definitions(value)),
        is_text=not value.each(ListObject),
        may_be_omitted=value.atoms != passed.atoms,
        has_toolset=any(_is_nameless(tool) for item in items for tool in item.value.each(Record)),
    )


def _is_nameless(tool: Record) -> bool:
    return "type" in tool.fields and "name" not in tool.fields and not tool.rest


def _assigned(machine: Machine, argument: Node | None) -> Node | None:
    """For an argument such as `self.system`, the place where that field was last assigned."""
    if not isinstance(argument, ir.Attribute) or not isinstance(argument.owner, ir.Name):
        return None
    cell = find_cell(machine.frame, argument.owner.text)
    owner = cell and cell.value.only(Record)
    return owner.fields[argument.text].site if owner and argument.text in owner.fields else None


def _definitions(tools: Value) -> Iterator[tuple[Node | None, bool]]:
    options = tools.each(ListObject)
    if len(options) < len(tools.atoms):
        yield None, True
    for item in elements(tools):
        is_certain = all(
            any(candidate.value == item.value and not candidate.maybe for candidate in other.items) for other in options
        )
        for atom in item.value.atoms:
            is_written = isinstance(atom, Record) and atom.get("name").strings and not atom.source
            yield atom.node if isinstance(atom, Record) and is_written else None, not is_certain


def _is_omitted(atom: object) -> bool:
    if isinstance(atom, Unknown):
        return atom.name.lower().endswith(("not_given", "omit", "omit()", "notgiven()"))
    return atom in (Const(None), Const(""))


def _betas(outgoing: Outgoing) -> Betas:
    """The betas that are sent. `extra_headers` replaces `betas`, which replaces the client's default header."""
    headers, defaults = outgoing.get("extra_headers"), outgoing.default_headers or UNSET
    ways = [_header(headers), union([outgoing.get("betas"), outgoing.get("anthropic_beta")]), _header(defaults)]
    ways = [Value(tuple(atom for atom in way.atoms if not _is_omitted(atom))) for way in ways]
    given = [way for way in ways if way.atoms]
    is_hidden = outgoing.is_open or _is_opaque(headers)
    if not ways[0].atoms and not ways[1].atoms:
        is_hidden |= outgoing.default_headers is None or _is_opaque(defaults)
    is_readable = outgoing.default_headers is not None and not _is_opaque(defaults) and _is_spelled_out(ways[2])
    own = tuple(sorted(_names(ways[2]))) if is_readable else None
    if not given:
        return Betas(known=not is_hidden, defaults=own)
    built = next((atom.node for atom in given[0].each(ListObject)), None)
    replaced = frozenset(name for way in given[1:] for name in _names(way)) - _names(given[0])
    return Betas(_names(given[0]), not is_hidden and _is_spelled_out(given[0]), built, replaced, own)


def _with_added(betas: Betas, outgoing: Outgoing) -> Betas:
    features = (feature for feature in _features(outgoing) if feature.startswith(outgoing.adds_betas))
    return replace(betas, names=betas.names.union(*map(betas_for, features)))


def _header(headers: Value) -> Value:
    entries = (entry for record in headers.each(Record) for entry in record.entries())
    return union(value for key, value in entries if str(key).lower() == HEADER)


def _is_opaque(headers: Value) -> bool:
    return bool(headers.each(Unknown)) or any(record.rest for record in headers.each(Record))


def _is_spelled_out(value: Value) -> bool:
    return all(origin.kind in ("literal", "choice", "set") for origin in origins_of(value))


def _names(value: Value) -> frozenset[str]:
    spelled = [*value.strings, *(name for item in elements(value) for name in item.value.strings)]
    pieces = (piece.strip() for text in [*spelled, *literals(origins_of(value))] for piece in text.split(","))
    return frozenset(filter(None, pieces))


def _mark_skipped_calls_needed(machine: Machine, outgoing: Outgoing, request: Request) -> None:
    origins = set(origins_of(*(outgoing.get(name) for name in ("system", "tools", "betas"))))
    origins.update(
        origin for message in request.messages if message.role is None or message.foreign for origin in message.content
    )
    machine.needs(origins)
