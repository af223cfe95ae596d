"""The results of the analysis, which are all that a rule may read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from prefixlint.analyzer.contract.models import THINKING, Model, betas_for
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.origins import NO_ORIGINS, Origin, Origins, without

TRY_RUN = "check it as it runs, with `prefixlint run`"
UNPROVEN = "nothing here shows that it differs, but if it does, the prefix is edited"


@dataclass(frozen=True)
class Cut:
    """Code that removed messages, or chose only some."""

    kind: str
    """`tail` keeps the end, `head` keeps the start, `filter` picks by position or age."""
    node: Node
    tick: int
    bound: str = ""
    """The slice's bound, to tell that `[:n]` and `[n:]` together lose nothing."""
    is_plain: bool = True
    """Whether it cuts a list of message dicts, rather than objects, pairs or a tuple."""


@dataclass(frozen=True)
class Change:
    """Code that altered part of a message that had been sent."""

    node: Node
    tick: int
    part: str
    """The type of the block, or `message`."""
    only_thinking: bool = False
    in_place: bool = True
    stack: tuple[Node, ...] = ()
    """The calls that led to it, outermost first."""


@dataclass(frozen=True)
class Use:
    """Code that reads a history: it `counts`, `indexes`, `slices`, `unpacks`, `iterates`, `exports` or `passes` it,
    or `undoes` a reply. An `argument` only hands it to one of the project's own functions."""

    kind: str
    node: Node
    message: object

    @property
    def subject(self) -> Node | None:
        """The expression for the history within this use, if there is one."""
        node = self.node.value if isinstance(self.node, ir.Delete) else self.node
        if self.kind in ("argument", "iterates"):
            return node
        return node.owner if isinstance(node, ir.Subscript) else node.last if self.kind == "counts" else None


@dataclass(frozen=True)
class Holder:
    """A global variable or a field that holds a history."""

    name: str
    is_field: bool
    is_keyed: bool
    """Whether it is a dict of histories."""


@dataclass(frozen=True)
class Block:
    type: str | None
    position: int | None
    """The block's index in the reply that it came from."""
    placed: Node | None
    loop: Node | None
    is_unsigned: bool = False
    """Whether it is thinking that was rebuilt without its signature."""
    first_loop: Node | None = None


@dataclass(frozen=True, eq=False)
class Message:
    role: str | None
    node: Node
    """Where it was built."""
    placed: Node
    """Where it was put into a list."""
    identity: object
    """An object that the message shares with all its copies."""
    born: int
    slot: int
    """Alternatives for one place in the list share a slot."""
    maybe: bool
    content: Origins
    content_node: Node | None = None
    blocks: tuple[Block, ...] = ()
    lost_thinking: bool = False
    """Whether it is a copy of a message that had thinking, made without it."""
    cuts: tuple[Cut, ...] = ()
    changes: tuple[Change, ...] = ()
    filtered_by: Node | None = None
    foreign: Node | None = None
    """If the message stands for a whole history that was not seen being built, the parameter or call it came from."""
    reloaded: bool = False
    """Whether it went through a file or a database."""
    is_derived: bool = False
    """Whether a loop over messages built it, other than as a copy of one of them."""
    features: frozenset[str] = frozenset()
    urls: tuple[tuple[str, Node], ...] = ()
    is_repeated: bool = False
    """Whether the same list has it in another place too."""

    @cached_property
    def replies(self) -> frozenset[int]:
        """The ticks of the requests whose reply it replays."""
        if self.role in ("user", "system"):
            return frozenset()
        return frozenset(origin.tick - 1 for origin in self.content if origin.kind == "reply")

    @cached_property
    def content_origins(self) -> Origins:
        """The origins of its content, without those of the branches and positions that selected it."""
        return without(self.content, ["choice", "position", "untraced"])

    @property
    def has_thinking(self) -> bool:
        return self.has(*THINKING)

    def has(self, *types: str) -> bool:
        return any(block.type in types for block in self.blocks)


def first_thinking(messages: Iterable[Message]) -> Node | None:
    """Where the first of these messages that has signed thinking is stored."""
    thinking = ((message, block) for message in messages for block in message.blocks if block.type in THINKING)
    return next((message.placed for message, block in thinking if not block.is_unsigned), None)


@dataclass(frozen=True)
class Prompt:
    """The value of a request's `system` or `tools`."""

    origins: Origins = NO_ORIGINS
    given: bool = False
    known: bool = True
    """False if an argument that could not be followed may supply it."""
    items: tuple[tuple[Origins, Node], ...] = ()
    """Each tool or block, and where it was put into the list."""
    order: Origins = NO_ORIGINS
    """What decides the order of the items themselves."""
    definitions: tuple[tuple[Node | None, bool], ...] = ()
    """Where each tool was written out, if it was, and whether it may be absent."""
    is_text: bool = False
    """Whether it is a string rather than a list."""
    assigned: Node | None = None
    """Where the field that holds it was last set."""
    may_be_omitted: bool = False
    has_toolset: bool = False
    """Whether one of the tools has no name."""


@dataclass(frozen=True)
class Betas:
    names: frozenset[str] = frozenset()
    known: bool = True
    built: Node | None = None
    """Where the list or header that takes precedence was built."""
    replaced: frozenset[str] = frozenset()
    """Betas that are not sent, because a setting of higher precedence replaces theirs."""
    defaults: tuple[str, ...] | None = ()
    """The betas in the client's default header; None if it could not be read."""


@dataclass(frozen=True, eq=False)
class Fork:
    """A test on the way to a request that the trace could not decide."""

    place: tuple[Node, Node | None]
    """The test, and the call of the function that holds it."""
    arm: int
    causes: Origins


@dataclass(frozen=True, eq=False)
class Request:
    node: Node
    tick: int
    stack: tuple[Node, ...]
    """The calls that led to it, outermost first."""
    api: str
    """`sdk`, or the framework."""
    method: str
    platforms: frozenset[str]
    models: tuple[str, ...]
    system: Prompt
    tools: Prompt
    histories: tuple[tuple[Message, ...], ...]
    """Each list that `messages` may be."""
    betas: Betas
    features: frozenset[str]
    arguments: frozenset[str]
    caching: bool
    thinking: str | None
    """`on`, `off`, `between` tool calls only, or None for the model's default."""
    binding: frozenset[str]
    caught: tuple[ir.Handler, ...]
    """The `except` handlers that lead here, if this request is made only after another has failed."""
    unanswered: frozenset[int]
    """The ticks of earlier requests whose reply may not have been stored."""
    lists: tuple[object, ...] = ()
    """The identity of each list that `messages` may be."""
    forks: tuple[Fork, ...] = ()
    steady: Origins = frozenset()
    """Values that select or reset the history. They count as constant, as a change begins another conversation."""
    is_model_open: bool = False
    """Whether the model may be one that `models` does not name."""
    first_try: int = 0
    """The tick of the request that it is a retry of."""
    site: Node | None = None
    """Where its method is named."""
    assumes: frozenset[str] = frozenset()
    settings: tuple[Node, ...] = ()
    """Where its model and its `thinking` are written."""
    is_retried: bool = False
    """Whether its library answers the mismatch 400 by sending it again without the thinking."""
    has_own_client: bool = False
    """Whether the call is made on the SDK's client itself, and not on something that stands in for it."""
    is_persisted: bool = False
    """Whether its history is in a mapping that saves itself."""

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        return tuple(message for history in self.histories for message in history)

    @cached_property
    def replays(self) -> bool:
        return any(message.replies for message in self.messages)

    @property
    def missing_features(self) -> list[str]:
        """The features that are used without any of the betas that allow them."""
        return sorted(
            name for name in self.features if betas_for(name) and self.betas.names.isdisjoint(betas_for(name))
        )


@dataclass(frozen=True)
class Trace:
    """What one program was seen to do."""

    requests: tuple[Request, ...]
    uses: tuple[Use, ...]
    forgotten: frozenset[object]
    """Messages that the trace dropped to keep a history short."""
    bounded: tuple[Node, ...]
    reads_transformations: bool
    compaction_hazards: tuple[Node, ...] = ()
    """Code that would take a compaction block for another kind."""
    passed: frozenset[Node] = frozenset()
    """The request sites that the trace reached, whether or not they made a Claude request."""
    first_blocks: tuple[tuple[Node, int], ...] = ()
    """Code that takes the first block of a reply for text, with the tick of the request."""
    escapes: tuple[Node, ...] = ()
    """Calls that hand a history to code that is not known."""
    unmodelled: tuple[Node, ...] = ()
    """Uses of a library that can change a request in a way that is not modelled."""
    holders: tuple[tuple[Holder, object], ...] = ()
    executed: frozenset[Node] = frozenset()
    """The functions and modules that ran to their end."""
    echoed: tuple[tuple[Node, Node], ...] = ()
    """Each history from outside that is given back with thinking in it, and where that is stored."""


@dataclass(frozen=True, eq=False)
class Edit:
    """One way in which a request does not extend the one before it."""

    kind: str
    node: Node
    request: Request
    thinking: Node | None
    """Where the thinking that follows the edited part is stored, if there is any."""
    before: Request | None = None
    related: tuple[tuple[Node, str], ...] = ()
    causes: tuple[Origin, ...] = ()
    message: Message | None = None
    stored: Message | None = None
    """What the history holds in place of `message`."""
    change: Change | None = None
    unproven: bool = False
    """Whether the value is only read again, with nothing to show that it changes."""
    decided: int = 0
    """For an edit made by a branch, when it was taken. Of several with one cause, the first is the one to change."""


@dataclass(frozen=True, eq=False)
class Conversation:
    requests: tuple[Request, ...]
    steps: tuple[tuple[Request, Request], ...]
    """Pairs of an earlier request and a request that continues it."""
    edits: tuple[Edit, ...]
    uses: tuple[Use, ...]
    models: dict[Request, tuple[Model, ...]] = field(default_factory=dict)
    """The models that each request is judged for, after applying `--target-model`."""
    reads_transformations: bool = False
    first_blocks: tuple[tuple[Node, Request], ...] = ()
    is_upgrade: bool = False
    """Whether it is judged for a target model."""
    holders: frozenset[Holder] = frozenset()
    executed: frozenset[Node] = frozenset()

    def edits_of(self, *kinds: str) -> list[Edit]:
        return [edit for edit in self.edits if edit.kind in kinds]

    @cached_property
    def caching(self) -> bool:
        return any(request.caching for request in self.requests)

    @property
    def outlives_process(self) -> bool:
        """Whether its history may have been sent by an earlier release."""
        is_loaded = any(
            message.reloaded or message.foreign for request in self.requests for message in request.messages
        )
        return is_loaded or any(request.is_persisted for request in self.requests)

    @cached_property
    def sites(self) -> list[Request]:
        return per_site(self.requests)


def per_site(requests: Iterable[Request]) -> list[Request]:
    """The last request made at each place in the code."""
    return list({request.node: request for request in requests}.values())


@dataclass(frozen=True)
class Site:
    """A place that makes requests."""

    node: Node
    status: str
    """`followed`, `one-shot` or `unfollowed`."""
    reason: str
    request: Request | None = None
    source: Node | None = None
    """Where the trail was lost."""


@dataclass(frozen=True)
class Route:
    """A client or library through which requests reach Claude, and which the guard has to cover."""

    node: Node
    kind: str
    """`client` for a call that builds one, `process` for a library that builds its own, or `none`."""
    is_guarded: bool = False
    obstacle: str = ""
    """Why the guard cannot be put on it, and what to do."""


class Place(NamedTuple):
    path: str
    line: int
    text: str


@dataclass(frozen=True)
class Judgement:
    """An edit that a judge found by reading one part of a conversation, without a trace."""

    rule: str
    node: Node
    what: str
    related: tuple[tuple[Node, str], ...]
    behind: frozenset[tuple[str, int, int]] = frozenset()
    """The file and line range of each function whose result reaches the request only through `node`."""
    is_clock: bool = False
    doubt: str = ""
    """What was not shown, if it is a guess."""
    is_traceable: bool = True
    """Whether a complete trace would see it too."""
    thinking: Node | None = None
    """Where the thinking that follows the edited part is stored, if any was traced there."""
    is_text_only: bool = False
    """Whether the replies after the edited part were seen to be stored without their thinking."""
    calls: tuple[Node, ...] = ()
    """The calls that lead from the edit to a request, outermost first."""
    assumes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Located:
    """The conversations that go through the requests of one file, as they are known without a trace."""

    sites: tuple[Site, ...]
    """The status that each request site has if no trace reaches it."""
    is_traceable: bool
    is_routed: bool
    """Whether its requests may turn out to go to another vendor."""
    is_kept: bool
    """Whether a holder or a store of the history was found."""
    is_loaded: bool
    """Whether the history comes from a store, and so outlives the process."""
    texts: tuple[Place, ...]
    """The strings that `system` and `tools` are made of."""
    judgements: tuple[Judgement, ...]
    passes: frozenset[tuple[str, int, int]]
    """The file, first line and last line of each function that the judges saw the messages go through."""
    converters: frozenset[tuple[str, int]]
    """The file and line of each statement that only puts a stored message into the API's form."""
    appends: frozenset[tuple[str, int]]
    """The file and line of each statement that permanently adds a message to the history."""
    thinking: Node | None
    """Where replies are kept with their thinking, if they are."""
    caching: bool
    models: tuple[Model, ...]
    senders: frozenset[str]
    """The files with the calls that hand the history to a request."""
    outline: tuple[tuple[str, Place], ...]
    """The kind and place of each part of the conversation."""


@dataclass(frozen=True)
class Refused:
    """A parameter that a request's model refuses, or code that raises on its reply."""

    kind: str
    node: Node
    request: Node
    model: Model
    paths: frozenset[str]
    """The files on the path between `node` and `request`, and those that the model's name comes from."""
    has_one_model: bool
    """Whether the request can go to no other model."""
    model_code: Node | None
    """The expression that gives the model at `node`, indexed by `model_key` if that is set."""
    model_key: str


@dataclass(frozen=True)
class Analysis:
    conversations: tuple[Conversation, ...] = ()
    bounded: tuple[Node, ...] = ()
    """Where a trace hit one of its bounds."""
    compaction_hazards: tuple[Node, ...] = ()
    """Code that would take a compaction block for another kind."""
    sites: tuple[Site, ...] = ()
    passed: frozenset[Node] = frozenset()
    """The request statements that a trace reached, including those that turned out to be another vendor's."""
    complete: frozenset[Conversation] = frozenset()
    """The conversations that were traced to the end, with no trail lost."""
    well_traced: frozenset[Conversation] = frozenset()
    """The complete conversations, and those whose only gap is an unmodelled library use. Their edits are trusted."""
    located: tuple[Located, ...] = ()
    refused: tuple[Refused, ...] = ()
