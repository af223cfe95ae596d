"""What a trace knows of the ways to a request: the part of the call graph that has been grown so far."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.index.names import qualified, unit_of


@dataclass(frozen=True, eq=False)
class Chain:
    sites: frozenset[Node]
    units: Mapping[Node, int]
    """Each function or module that leads to a request, with a rank that is lower for a nearer one."""
    targets: Mapping[Node, tuple[Node, ...]]
    """For a name or attribute, the units that it may mean, the nearest to a request first."""
    steps: Mapping[Node, tuple[Node, ...]]
    """For each unit, its sites and its uses of other units."""
    called: frozenset[Node]
    """Units that the project itself calls, unlike handlers."""
    ancestors: Mapping[Node, frozenset[Node]]
    """For the class of each method among the units."""
    seams: Mapping[Node, str]
    """Adapters that cost too much to run on a whole history, each with the parameter that takes it."""

    def rank(self, unit: Node) -> int:
        return self.units.get(unit, len(self.units))

    def implementers(self, cls: Node) -> list[Node]:
        """The subclasses that override a method with one of the chain, the nearest to a request first."""
        below = [owner for owner, above in self.ancestors.items() if cls in above and owner is not cls]
        methods = {one.text for one in cls.body.kids if one.kind == "def"} - {"__init__"}
        return [owner for owner in below if any(one in self.units and one.text in methods for one in owner.body.kids)]

    @cached_property
    def digest(self) -> str:
        """Of all of it in names, which stay the same when code is moved up or down."""
        uses = {
            unit: [(use.text, *map(name_of, self.targets.get(use, ()))) for use in own]
            for unit, own in self.steps.items()
        }
        units = [(name_of(one), uses.get(one), one in self.called, self.seams.get(one)) for one in self.units]
        outline = ascii([units, [sorted(map(name_of, above)) for above in self.ancestors.values()]])
        return hashlib.sha256(outline.encode()).hexdigest()


@lru_cache(maxsize=50_000)
def name_of(node: Node) -> str:
    unit = unit_of(node)
    is_named = node is unit or node.kind == "class"
    return f"{node.source.path}:{qualified(node)}:{0 if is_named else node.start - unit.start}"
