"""Climbs from request sites to the code that reaches them, by name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from prefixlint.analyzer.index.project import Project, closure
from prefixlint.analyzer.slicing import one_shots
from prefixlint.analyzer.syntax.node import Node

MAX_LEVELS = 12
MAX_FILES_PER_NAME = 40
SMALL_PROJECT = 300


def unit_of(node: Node) -> Node:
    """The outermost function or method around a node, or else its module."""
    return next((one for one in reversed([node, *node.ancestors()]) if one.kind == "def"), node.root)


def units(tree: Node) -> Iterator[Node]:
    """A module's functions and methods."""
    for node in tree.walk(into_scopes=False):
        if node.kind == "def":
            yield node
        elif node.kind == "class" and node is not tree:
            yield from units(node)


class Mentions:
    """Which functions of a file use each name."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, Node], dict[Node, list[Node]]] = {}

    def of(self, name: str, tree: Node) -> dict[Node, list[Node]]:
        """Each user, with its uses."""
        if (name, tree) not in self._found:
            nodes = list(tree.spelling(name))
            aliases = [node.bound.text for node in nodes if node.kind == "alias" and node.bound.text]
            nodes += [node for alias in aliases for node in tree.spelling(alias)]
            found = self._found[name, tree] = {}
            for node in (node for node in nodes if node.kind in ("name", "attr")):
                found.setdefault(unit_of(node), []).append(node)
        return self._found[name, tree]


class Callers:
    """The functions and modules that may lead to a request. A match by name can be wrong; the trace decides."""

    def __init__(self, project: Project, sites: list[Node]) -> None:
        self.project = project
        self.mentions = Mentions()
        self.users: dict[Node, set[Node]] = {unit_of(site): set() for site in sites}
        self.sites = sites
        self.held: dict[Node, list[str]] = {}
        """The names under which a unit keeps a request's method, as in `ask = partial(client.messages.create)`."""
        for site in sites:
            self.held.setdefault(unit_of(site), []).extend(_holders(site))
        self.bounded: list[Node] = []
        """Units with callers that the search left out."""
        level = list(dict.fromkeys(unit_of(site) for site in sites if not one_shots.is_one_shot(site)))
        self.climbed = set(level)
        """The units whose callers were searched."""
        for _ in range(MAX_LEVELS):
            level = [unit for unit in self._climb(level) if unit not in self.climbed]
            self.climbed.update(level)
        self.bounded += [unit for unit in level if unit.kind == "def"]
        self.paths = {unit.source.path for unit in self.users}
        self.methods: dict[str, list[Node]] = {}
        for unit in self.users:
            if unit.inside("class"):
                self.methods.setdefault(unit.text, []).append(unit)

    def __contains__(self, unit: Node) -> bool:
        return unit in self.users

    def _climb(self, level: list[Node]) -> list[Node]:
        named = [(unit, name) for unit in level for name in (*_names(unit), *self.held.get(unit, ()))]
        searches = [(unit, name, self._files(unit, name)) for unit, name in named]
        self.project.read_all({path for _, _, paths in searches for path in paths})
        found: dict[Node, None] = {}
        for unit, name, paths in searches:
            for tree in filter(None, map(self.project.tree, paths)):
                users = {user: uses for user, uses in self.mentions.of(name, tree).items() if user is not unit}
                self.users[unit].update(users)
                self.users.update({user: set() for user in users if user not in self.users})
                found.update({user: None for user, uses in users.items() if not one_shots.only_asks(unit, uses)})
        return list(found)

    def _files(self, unit: Node, name: str) -> list[str]:
        project, path = self.project, unit.source.path
        near = set(project.importers(path))
        near |= {far for one in near if one.endswith("__init__.py") for far in project.importers(one)}
        if unit.inside("class") and name == unit.text and len(project.files) <= SMALL_PROJECT:
            # Code that never imports a class can get its object from a factory, or be handed one.
            near |= {far for one in near for far in project.importers(one)}
            near |= {other for one in near for other in project.imports(one)} | project.imports(path)
        word = name.encode()
        others = [one for one in sorted(near - {path}) if word in project.files[one] and not project.is_test(one)]
        self.bounded += [unit] if len(others) > MAX_FILES_PER_NAME else []
        return [path, *others[:MAX_FILES_PER_NAME]]

    def is_dead(self, unit: Node) -> bool:
        """A private function that nothing names."""
        name = unit.text
        if unit not in self.climbed or not name.startswith("_") or name.endswith("__") or unit.decorators.kids:
            return False
        owner = unit.inside("class")
        overrides = bool(owner and owner.bases.kids)
        return not overrides and not self.users[unit] and not set(self.mentions.of(name, unit.root)) - {unit}

    def senders(self, unit: Node) -> set[Node]:
        """The units with a request site that this one may lead to."""
        return self._senders.get(unit_of(unit), set())

    @cached_property
    def reach(self) -> dict[Node, set[Node]]:
        """For each unit with a request site, the units that may lead to it."""
        return {sender: closure({sender}, self.users.__getitem__) for sender in map(unit_of, self.sites)}

    @cached_property
    def _senders(self) -> dict[Node, set[Node]]:
        found = defaultdict(set)
        for sender, users in self.reach.items():
            for unit in users:
                found[unit].add(sender)
        return found

    def tops(self, among: Iterable[Node]) -> list[Node]:
        """Those that none of the others use. In a cycle, all of them. Those that ask only once come last."""
        remaining = set(among)
        tops = [unit for unit in remaining if not self.users[unit] & remaining] or remaining
        return sorted(tops, key=lambda unit: (unit.source.path, unit not in self.climbed, unit.start))


def _names(unit: Node) -> list[str]:
    if unit.kind != "def":
        return []
    owner = unit.inside("class")
    return [owner.text] if owner and unit.text in ("__init__", "__call__") else [unit.text]


def _holders(site: Node) -> list[str]:
    statement, call = site.statement, site.parent
    is_passed = call and call.kind == "call" and call.callee.text != "partial"
    is_kept = statement.kind in ("assign", "declare") and (not is_passed or site.inside("lambda"))
    return [statement.target.text] if is_kept and statement.target.kind in ("name", "attr") else []
