"""Abstract values: the atoms that a value may be, and the branches that chose among them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Final, TypeVar

from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.model import Change, Cut
from prefixlint.analyzer.origins import NO_ORIGINS, Origin, Origins

if TYPE_CHECKING:
    from prefixlint.analyzer.interpreter.values.frames import Arguments, Frame
    from prefixlint.analyzer.interpreter.values.heap import PathCondition

A = TypeVar("A")
MAX_ALTERNATIVES = 16
MAX_VERSIONS = 2
NO_ALIASES: Mapping[str, str] = {}


@dataclass(slots=True, unsafe_hash=True)
class Const:
    value: Any
    origins: Origins = field(default=NO_ORIGINS, compare=False)


@dataclass(slots=True, unsafe_hash=True)
class Text:
    """A string or number that is known only by its origins."""

    origins: Origins
    position: int | None = None
    """The index that it stands for, if it is an index into `counted`."""
    counted: ListObject | None = None
    """The list that it indexes or, if `position` is None, the list whose length it is."""
    held: tuple[Item, ...] = field(default=(), compare=False)
    """What that list held when its length was taken."""


@dataclass(slots=True, unsafe_hash=True)
class Function:
    node: ir.Function
    closure: Frame
    defaults: tuple[Value, ...] = field(compare=False)
    receiver: Atom | None = None
    marks: frozenset[str] = field(default=frozenset(), compare=False)
    """Its decorators from outside the project, by the names that their imports resolve to."""
    wrapped: Function | None = field(default=None, compare=False)
    """The function as written, if this is what a decorator put in its place."""

    def bound_to(self, receiver: Atom) -> Function:
        return Function(self.node, self.closure, self.defaults, receiver, self.marks, self.wrapped)


@dataclass(slots=True, unsafe_hash=True)
class Native:
    """A callable that the interpreter implements itself."""

    run: Callable[[Arguments], Value]


@dataclass(slots=True, unsafe_hash=True)
class Module:
    name: str
    member: str = ""
    """Set for `from name import member`, which is looked up when it is used."""


@dataclass(slots=True, unsafe_hash=True)
class Deferred:
    """A definition at the top of a module, which is run when its name is first used."""

    statement: Node
    frame: Frame


@dataclass(eq=False)
class Class:
    node: ir.ClassDef
    bases: list[Atom]
    body: Frame

    def __post_init__(self) -> None:
        above = [ancestor for base in self.bases if isinstance(base, Class) for ancestor in base.lineage()]
        # A shared base class comes after all the classes that inherit from it.
        self._lineage: list[Class] = [self, *reversed(dict.fromkeys(reversed(above)))]

    def lineage(self) -> list[Class]:
        return self._lineage


@dataclass(frozen=True, eq=False)
class Mark:
    """A change to something already sent. The next request decides whether it is an edit."""

    change: Change
    repeats: bool
    """Whether the change was already made before the first send, so that it is an edit only if applied selectively."""
    guards: tuple[PathCondition, ...]
    slices: frozenset[Node]
    """The cuts in the lists that were being looped over."""


class Cell:
    """A variable, a field or a list's contents. Written only through the heap, which can undo it."""

    __slots__ = ("born", "frame", "site", "value")

    def __init__(self, value: Any, born: int, frame: Frame | None = None) -> None:
        self.value = value
        self.born = born
        self.frame = frame
        self.site: Node | None = None


class HeapObject:
    """An object with identity."""

    def __init__(self, node: Node, born: int) -> None:
        self.node = node
        self.born = born
        self.source: HeapObject | None = None
        """The object that this one was copied or converted from."""
        self.sent = 0
        """The tick of the first request that carried it or a copy of it, or 0."""
        self.is_turn = False
        """Whether it was carried as a message, rather than inside one."""
        self.changes = Cell(UNSET, born)
        self.prepared_by: set[Node] = set()
        """Code that changed it before it was first sent."""
        self.reloaded = False
        self.drives = False
        """Whether a loop makes a request for this item, which makes it a question and not a part of a history."""

    def lineage(self) -> Iterator[HeapObject]:
        thing: HeapObject | None = self
        while thing and (thing is self or not thing.drives):
            yield thing
            thing = thing.source

    @property
    def root(self) -> HeapObject:
        thing = self
        while thing.source and not thing.source.drives:
            thing = thing.source
        return thing


class ListObject(HeapObject):
    """A list, tuple, set or deque."""

    def __init__(self, node: Node, born: int, items: Iterable[Item] = (), taint: Origins = NO_ORIGINS) -> None:
        super().__init__(node, born)
        self.cell = Cell(Items(tuple(items), taint), born)
        self.kind = "list"
        self.maxlen: Node | None = None
        self.filters: tuple[PathCondition, ...] = ()
        """The tests that decided which items a loop put into it."""

    @property
    def one_sided_filters(self) -> list[PathCondition]:
        """The filters that add an item on one branch only. A test that adds one either way leaves nothing out."""
        return [
            guard
            for guard in self.filters
            if not any(other.tick == guard.tick and other is not guard for other in self.filters)
        ]

    @property
    def items(self) -> tuple[Item, ...]:
        items: tuple[Item, ...] = self.cell.value.items
        return items

    @property
    def taint(self) -> Origins:
        taint: Origins = self.cell.value.taint
        return taint


class Record(HeapObject):
    """A dict, an instance of a project class, or an SDK object."""

    def __init__(self, node: Node, born: int, kind: str = "dict", fields: dict[str, Value] | None = None) -> None:
        super().__init__(node, born)
        self.kind = kind
        self.fields: dict[Any, Cell] = {key: Cell(value, born) for key, value in (fields or {}).items()}
        self.cls: Class | None = None
        self.factory: Value | None = None
        self.rest: Unknown | None = None
        """Stands for the fields that are not known."""
        self.position: int | None = None
        """Its place in the reply that it is a block of."""
        self.aliases: Mapping[str, str] = NO_ALIASES
        """Other names that a library gives its fields."""

    def get(self, key: object) -> Value:
        cell = self.fields.get(key)
        value: Value = cell.value if cell else UNSET
        return value

    def entries(self) -> list[tuple[Any, Value]]:
        return [(key, cell.value) for key, cell in self.fields.items() if cell.value.atoms]


class Unknown(HeapObject):
    """A value from outside the traced code. Its fields and items are created as the program uses them."""

    def __init__(self, node: Node, born: int, name: str, origins: Origins) -> None:
        super().__init__(node, born)
        self.name = name
        """How it was reached, such as `anthropic.Anthropic().messages`."""
        self.origins = origins
        self.fields: dict[Any, Cell] = {}
        self.view: ListObject | None = None
        self.parent: Unknown | None = None
        self.is_element = False
        self.settings: dict[str, Value] = {}
        """Keyword arguments of the calls that led to it."""
        self.payload: Value | None = None
        """What it holds in serialized form."""
        self.table = ""
        """The store that it is a query on."""
        self.cuts: tuple[Cut, ...] = ()
        self.declared: tuple[Node, Frame] | None = None
        """Its annotation, and the scope in which the annotation's names are resolved."""


Atom = Const | Text | Function | Native | Module | Deferred | Class | HeapObject | Mark
PLAIN: Final = (Const, Text)


@dataclass(slots=True, unsafe_hash=True)
class Value:
    """The atoms that an expression may evaluate to.

    A value is never mutated. The class is not frozen only because that triples the cost of creating one.
    """

    atoms: tuple[Atom, ...]
    taint: Origins = NO_ORIGINS

    def each(self, kind: type[A]) -> list[A]:
        found: list[A] = []
        for atom in self.atoms:
            if isinstance(atom, kind):
                found.append(atom)
        return found

    def only(self, kind: type[A]) -> A | None:
        atoms = self.atoms
        return atoms[0] if len(atoms) == 1 and isinstance(atoms[0], kind) else None

    @property
    def constant(self) -> Any:
        atoms = self.atoms
        return atoms[0].value if len(atoms) == 1 and isinstance(atoms[0], Const) else None

    @property
    def strings(self) -> list[str]:
        return [const.value for const in self.atoms if isinstance(const, Const) and isinstance(const.value, str)]

    def tainted(self, taint: Origins) -> Value:
        return Value(self.atoms, self.taint | taint) if taint else self


@dataclass(slots=True, unsafe_hash=True)
class Item:
    value: Value
    placed: Node | None = field(default=None, compare=False)
    maybe: bool = False
    cuts: tuple[Cut, ...] = ()
    """A cut never removes what was sent. It marks the items, which keeps the conversation linked."""
    loop: Node | None = field(default=None, compare=False)
    """The loop over a reply's blocks that let this one through."""
    first_loop: Node | None = field(default=None, compare=False)
    """The loop over the reply itself, if that is an earlier one."""
    is_derived: bool = field(default=False, compare=False)

    def but(self, **changes: Any) -> Item:
        """Return a copy with `changes` applied, like `dataclasses.replace`, which is too slow for the joins."""
        copy = Item(self.value, self.placed, self.maybe, self.cuts, self.loop, self.first_loop, self.is_derived)
        for name, value in changes.items():
            setattr(copy, name, value)
        return copy


@dataclass(slots=True, unsafe_hash=True)
class Items:
    items: tuple[Item, ...]
    taint: Origins = NO_ORIGINS


ANY_KEY = object()
"""The one key shared by all keys that are not constants, since the trace follows one user's conversation."""


def latest(*groups: Sequence[Cut]) -> tuple[Cut, ...]:
    """The last cut made at each place."""
    if not any(groups):
        return ()
    return tuple({(cut.node, cut.kind): cut for cut in sorted(chain(*groups), key=attrgetter("tick"))}.values())


def just(atom: Atom) -> Value:
    return Value((atom,))


def const(value: Hashable, node: Node | None = None) -> Value:
    known, key = _constants(node) if node else {}, (type(value), value)
    if key not in known:
        text = "" if value is None else str(value).strip()
        known[key] = Value((Const(value, frozenset({Origin("literal", 0, text, node)}) if text else NO_ORIGINS),))
    return known[key]


@memoized
def _constants(node: Node) -> dict[object, Value]:
    return {}


def text(origins: Iterable[Origin]) -> Value:
    return Value((Text(frozenset(origins)),))


def union(values: Iterable[Value]) -> Value:
    found, taint, count = UNSET, NO_ORIGINS, 0
    every: tuple[Atom, ...] = ()
    for value in values:
        if value is not UNSET:
            found, count, every = value, count + 1, every + value.atoms
            if value.taint and value.taint is not taint:
                taint = taint | value.taint if taint else value.taint
    if count < 2:
        return found
    atoms = tuple(dict.fromkeys(every))
    return Value(_widened(atoms) if len(atoms) > MAX_VERSIONS else atoms, taint)


def _widened(atoms: tuple[Atom, ...]) -> tuple[Atom, ...]:
    atoms = _newest_versions(atoms)
    if len(atoms) <= MAX_ALTERNATIVES:
        return atoms
    texts = [atom for atom in atoms if isinstance(atom, PLAIN)]
    folded = [Text(NO_ORIGINS.union(*(atom.origins for atom in texts)))] if texts else []
    return (*folded, *[atom for atom in atoms if not isinstance(atom, PLAIN)][-MAX_ALTERNATIVES:])


def _newest_versions(atoms: tuple[Atom, ...]) -> tuple[Atom, ...]:
    """Keep only a few copies of each object, or repeated copying in branches would double their number each time."""
    versions: dict[object, list[HeapObject]] = {}
    for atom in atoms:
        if isinstance(atom, HeapObject):
            root = atom.root
            versions.setdefault(root.node if isinstance(root, Unknown) else root, []).append(atom)
    dropped: list[HeapObject] = []
    for group in versions.values():
        if len(group) > MAX_VERSIONS:
            dropped += sorted(group, key=_copy_rank, reverse=True)[MAX_VERSIONS:]
    return (
        tuple([atom for atom in atoms if not isinstance(atom, HeapObject) or atom not in dropped]) if dropped else atoms
    )


def _copy_rank(thing: HeapObject) -> tuple[int, int]:
    """Rank the copies of an object: prefer the longest list or the original record, and then the newest."""
    return len(thing.items) if isinstance(thing, ListObject) else isinstance(
        thing, Record
    ) and not thing.source, thing.born


UNSET = Value(())
NONE = const(None)
TRUE = const(True)
FALSE = const(False)
