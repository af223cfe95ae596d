"""The chain: the functions that are known to lead to a request. It grows outward from the requests."""

from collections.abc import Iterable

from prefixlint.analyzer.index import names
from prefixlint.analyzer.index.graph import CallGraph
from prefixlint.analyzer.index.names import unit_of
from prefixlint.analyzer.index.project import Project
from prefixlint.analyzer.slicing import one_shots
from prefixlint.analyzer.syntax.node import Node


class Callers:
    def __init__(self, project: Project, sites: list[Node]) -> None:
        self.graph = CallGraph(project)
        self.sites = sites
        self.users: dict[Node, set[Node]] = {unit_of(site): set() for site in sites}
        """Each unit of the chain, with those that use it."""
        self.targets: dict[Node, list[Node]] = {}
        """For a name or attribute, the units of the chain that it may mean, the nearest to a request first."""
        self.steps: dict[Node, list[Node]] = {}
        """For each unit, its sites and its uses of other units."""
        for site in sites:
            self.steps.setdefault(unit_of(site), []).append(site)
        self.searched: set[Node] = set()
        self.called: set[Node] = set()
        """Units that the project itself calls, unlike handlers."""

    def __contains__(self, unit: Node) -> bool:
        return unit in self.users

    def rank(self, unit: Node) -> int:
        """Lower for a unit that is nearer to a request."""
        return next((at for at, one in enumerate(self.users) if one is unit), len(self.users))

    def first_level(self) -> list[Node]:
        """The units with a request whose history a caller could have a hand in."""
        sites = (site for site in self.sites if not self.graph.project.is_test(site.source.path))
        return list(dict.fromkeys(unit_of(site) for site in sites if not one_shots.is_one_shot(site)))

    def uses(self, unit: Node) -> list[Node]:
        self.searched.add(unit)
        held_as = tuple(name for site in self.sites if unit_of(site) is unit for name in _holders(site))
        uses = [use for use in self.graph.uses(unit, held_as) if unit_of(use) is not unit]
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
            self.targets.setdefault(use, []).append(unit)
            self.steps.setdefault(user, []).append(use)
            self.users[unit].add(user)
            self.users.setdefault(user, set())
        return {user: not one_shots.only_asks(own, unit) for user, own in found.items()}

    def implementers(self, cls: Node) -> list[Node]:
        """The subclasses that override a method with one of the chain, the nearest to a request first."""
        owners = dict.fromkeys(owner for unit in self.users if (owner := unit.inside("class")) and owner is not cls)
        below = [owner for owner in owners if cls in self.graph.ancestors(owner)]
        methods = {one.text for one in cls.body.kids if one.kind == "def"} - {"__init__"}
        return [owner for owner in below if any(one in self.users and one.text in methods for one in owner.body.kids)]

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
