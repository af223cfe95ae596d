"""Grows the chain outward from the requests of one program."""

from collections.abc import Iterable

from prefixlint.analyzer.frontend.project import closure
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index import names
from prefixlint.analyzer.index.graph import CallGraph
from prefixlint.analyzer.index.names import unit_of
from prefixlint.analyzer.slicing import one_shots
from prefixlint.analyzer.slicing.chain import Chain


class Callers:
    def __init__(self, graph: CallGraph, sites: list[Node]) -> None:
        self.graph = graph
        self.sites = sites
        self.users: dict[Node, set[Node]] = {unit_of(site): set() for site in sites}
        """Each unit of the chain, with those that use it."""
        self.targets: dict[Node, list[Node]] = {}
        self.steps: dict[Node, list[Node]] = {}
        for site in sites:
            self.steps.setdefault(unit_of(site), []).append(site)
        self.searched: set[Node] = set()
        self.called: set[Node] = set()
        self.seams: dict[Node, str] = {}

    def chain(self) -> Chain:
        owners = (owner for unit in self.users if (owner := unit.inside("class")))
        return Chain(
            sites=frozenset(self.sites),
            units={unit: rank for rank, unit in enumerate(self.users)},
            targets={use: tuple(units) for use, units in self.targets.items()},
            steps={unit: tuple(uses) for unit, uses in self.steps.items()},
            called=frozenset(self.called),
            ancestors={owner: frozenset(self.graph.ancestors(owner)) for owner in owners},
            seams=dict(self.seams),
        )

    def first_level(self) -> list[Node]:
        """The units with a request whose history a caller could have a hand in."""
        sites = (site for site in self.sites if not self.graph.project.is_test(site.source.path))
        return list(dict.fromkeys(unit_of(site) for site in sites if not one_shots.is_one_shot(site)))

    def uses(self, unit: Node) -> list[Node]:
        self.searched.add(unit)
        held_as = tuple(
            name for site in self.steps.get(unit, ()) if site not in self.targets for name in _holders(site)
        )
        # A module's `__getattr__` only hands a function on.
        uses = [use for use in self.graph.uses(unit, held_as) if unit_of(use) is not unit and not _is_export(use)]
        fields = dict.fromkeys(name for use in uses if (name := _field_of(use)))
        uses = [use for use in uses if not _field_of(use)]
        uses += [
            use for name in fields for use in self.graph.calls_of_field(name, unit.root) if unit_of(use) is not unit
        ]
        self.called.update(
            [unit] if any(use.parent and use.parent.kind == "call" and use.parent.callee is use for use in uses) else []
        )
        return uses

    def climb(self, unit: Node, uses: list[Node]) -> dict[Node, bool]:
        """Puts the users of a unit on the chain. Says of each whether it does more than ask one question."""
        found: dict[Node, list[Node]] = {}
        for use in uses:
            user = unit_of(use)
            found.setdefault(user, []).append(use)
            if unit not in self.targets.setdefault(use, []):
                self.targets[use].append(unit)
                self.steps.setdefault(user, []).append(use)
            self.users[unit].add(user)
            self.users.setdefault(user, set())
        return {user: not one_shots.only_asks(own, unit) for user, own in found.items()}

    def is_dead(self, unit: Node) -> bool:
        """A private function that nothing names."""
        name = unit.text
        if unit not in self.searched or not name.startswith("_") or name.endswith("__") or unit.decorators.kids:
            return False
        owner = unit.inside("class")
        is_spelled = any(node.kind == "str" for node in unit.root.spelling(name)) or "getattr(self" in unit.source.text
        is_named = is_spelled or any(unit_of(use) is not unit for use in names.mentions(name, unit.root))
        return not (owner and owner.bases.kids) and not self.users[unit] and not is_named

    def tops(self, among: Iterable[Node]) -> list[Node]:
        """Those that none of the others use. In a cycle, all of them. Those that ask only once come last."""
        remaining = set(among)
        tops = [unit for unit in remaining if not self.users[unit] & remaining] or remaining
        return sorted(tops, key=lambda unit: (unit.source.path, unit not in self.searched, unit.start))


def _holders(site: Node) -> list[str]:
    """The names under which a request's method is kept, as in `ask = partial(client.messages.create)`."""
    statement, call = site.statement, site.parent
    is_passed = call and call.kind == "call" and call.callee.text != "partial"
    is_kept = statement.kind in ("assign", "declare") and (not is_passed or site.inside("lambda"))
    return [statement.target.text] if is_kept and statement.target.kind in ("name", "attr") else []


def _field_of(use: Node) -> str:
    """For `self.complete = function`, the name under which it is then called."""
    statement = use.statement
    is_kept = statement.kind in ("assign", "declare") and statement.value is use and statement.target.kind == "attr"
    return statement.target.text if is_kept else ""


def _is_export(use: Node) -> bool:
    return unit_of(use).text == "__getattr__" and not use.inside("class")


def programs(graph: CallGraph, sites: list[Node]) -> list[Callers]:
    """Files that no row of imports joins have nothing to do with each other's requests."""
    project = graph.project
    groups: dict[str, list[Node]] = {}
    for site in sites:
        if (path := site.source.path) not in groups:
            groups.update(dict.fromkeys(closure({path}, lambda one: project.imports(one) | project.importers(one)), []))
        groups[path].append(site)
    return [Callers(graph, own) for own in {id(own): own for own in groups.values()}.values()]
