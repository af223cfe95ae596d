"""The guard as the last fix: which routes a finding needs it on, and whether the result holds."""

from collections.abc import Iterable, Mapping

from prefixlint.analyzer.index.project import Project
from prefixlint.analyzer.locate.routes import Routes
from prefixlint.analyzer.model import Route
from prefixlint.check.lint import Linted
from prefixlint.check.verifying import broken_file
from prefixlint.check.workspace import Workspace, absolute
from prefixlint.checks.guarded import routes_of
from prefixlint.checks.rule import Issue
from prefixlint.fixes.edit.plan import Declined, Plan
from prefixlint.guard.codemod import Codemod


class Guarding:
    """For one state of the files."""

    def __init__(self, linted: Linted, workspace: Workspace) -> None:
        self.project, self.routes, self.workspace = linted.project, linted.routes(), workspace
        self.codemod = Codemod(self.project, {absolute(root) for root in workspace.roots or [workspace.base]})
        self._plans: dict[frozenset[Route], Plan | Declined] = {}

    def for_issues(self, issues: Iterable[Issue]) -> Plan | Declined:
        return self._for_routes([route for issue in issues for route in routes_of(issue, self.routes)])

    def added_to(self, plan: Plan) -> Plan | Declined:
        """A fix at the cause, with the guard that its stored conversations need."""
        own = [route for request in plan.to_guard for route in self.routes.of(request.node, request)]
        if all(route.is_guarded for route in own):
            return plan
        guard = self._for_routes(own)
        return plan.with_guard(guard) if isinstance(guard, Plan) else Declined(f"it needs the guard, and {guard}")

    def _for_routes(self, own: list[Route]) -> Plan | Declined:
        """The package's other routes come along, since they may carry the same history or an edit that was missed."""
        homes = tuple(f"{folder}/" for folder in self.codemod.homes(route for route in own if not route.obstacle))
        connected = self.project.connected({route.node.source.path for route in own})
        found = self.plan([*own, *self.routes.within({path for path in connected if path.startswith(homes)})])
        if isinstance(found, Plan) and all(route.is_guarded or route in self.codemod.obstacles for route in own):
            blocked = next(route for route in own if not route.is_guarded)
            return Declined(f"the guard cannot cover {self.shown(blocked)}, because {self.codemod.obstacles[blocked]}")
        return found

    def plan(self, routes: Iterable[Route]) -> Plan | Declined:
        wanted = frozenset(routes)
        if wanted not in self._plans:
            plan = self.codemod.plan(wanted)
            fault = self._fault(plan, wanted)
            self._plans[wanted] = Declined(f"the guard was rolled back: {fault}") if fault else plan
        return self._plans[wanted]

    def shown(self, route: Route) -> str:
        source = route.node.source
        return f"{self.workspace.shown(source.path)}:{source.position(route.node.start)[0]}"

    def _fault(self, plan: Plan, routes: frozenset[Route]) -> str | None:
        """The analysis looks through the guard and would find the same again, so only the routes are found anew."""
        changed = plan.apply()
        after = Project({**self._files(), **changed}, self.project.reader)
        edited = changed.keys() - plan.creates
        if fault := broken_file(self.project, after, edited):
            return fault
        covered = [route for route in routes if not route.is_guarded and route not in self.codemod.obstacles]
        left = _unguarded(self.routes, edited) - len(covered)
        return "it leaves a route unguarded" if _unguarded(Routes(after), edited) > max(left, 0) else None

    def _files(self) -> Mapping[str, bytes]:
        return {path: self.project.files.for_imports(path) for path in self.project.files}


def _unguarded(routes: Routes, paths: set[str]) -> int:
    return sum(not route.is_guarded and not route.obstacle for route in routes.within(paths))
