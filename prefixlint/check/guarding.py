"""Plans the guard as the fix of last resort: picks the routes that a finding needs guarded, and checks the result."""

from collections.abc import Iterable
from pathlib import Path

from prefixlint.analyzer.locator.routes import Routes
from prefixlint.analyzer.model import Route
from prefixlint.check.describe import related
from prefixlint.check.lint import Linted
from prefixlint.check.pins import Pins
from prefixlint.check.verifying import broken_file
from prefixlint.check.workspace import Workspace, absolute
from prefixlint.checks.guarded import routes_of
from prefixlint.checks.rule import Issue
from prefixlint.fixes.edit.plan import Declined, Plan
from prefixlint.guard.codemod import Codemod
from prefixlint.report.text import place


class Guarding:
    """Plans the guard for one version of the project's files."""

    def __init__(self, linted: Linted, workspace: Workspace) -> None:
        self.project, self.routes, self.workspace = linted.project, linted.routes(), workspace
        self.sites = linted.traced.sites
        roots = {absolute(root) for root in workspace.roots or [workspace.base]}
        self.codemod = Codemod(self.project, roots, self._build_settings)
        self._plans: dict[frozenset[Route], Plan | Declined] = {}

    def for_issues(self, issues: Iterable[Issue]) -> Plan | Declined:
        return self._for_routes([route for issue in issues for route in routes_of(issue, self.routes)])

    def added_to(self, plan: Plan) -> Plan | Declined:
        """Extends a fix at the cause with the guard, if its stored conversations need one."""
        own = [route for request in plan.to_guard for route in self.routes.of(request.node, request)]
        if all(route.is_guarded for route in own):
            return plan
        guard = self._for_routes(own)
        return plan.with_guard(guard) if isinstance(guard, Plan) else Declined(f"it needs the guard, and {guard}")

    def _for_routes(self, own: list[Route]) -> Plan | Declined:
        """Plans the guard for these routes and the package's others, which may carry this history or a missed edit."""
        homes = tuple(f"{folder}/" for folder in self.codemod.homes(route for route in own if not route.obstacle))
        connected = self.project.connected({route.node.source.path for route in own})
        others = self.routes.within({path for path in connected if path.startswith(homes)})
        found = self.plan([*own, *(route for route in others if not self._is_needless(route))])
        if isinstance(found, Plan) and all(route.is_guarded or route in self.codemod.obstacles for route in own):
            blocked = next(route for route in own if not route.is_guarded)
            return Declined(f"the guard cannot cover {self.shown(blocked)}, because {self.codemod.obstacles[blocked]}")
        return found

    def _is_needless(self, route: Route) -> bool:
        """Whether a route would guard the whole process for a file that makes only one-shot requests."""
        statuses = {site.status for site in self.sites if site.node.source.path == route.node.source.path}
        return route.kind == "process" and statuses == {"one-shot"}

    def plan(self, routes: Iterable[Route]) -> Plan | Declined:
        wanted = frozenset(routes)
        if wanted not in self._plans:
            plan = self.codemod.plan(wanted)
            fault = self._fault(plan, wanted)
            self._plans[wanted] = Declined(f"the guard was rolled back: {fault}") if fault else plan
        return self._plans[wanted]

    def shown(self, route: Route) -> str:
        return place(related(route.node, "", self.workspace))

    def _build_settings(self, folder: Path) -> list[bytes]:
        script, files = f"{folder.as_posix()}/setup.py", self.project.layout.packaging_files
        manifests = Pins(self.workspace.manifests).manifests_in(folder)
        # A lock file names every package, the project's own too.
        return [*(data for data in manifests if b"[[package]]" not in data), files.get(script, b"")]

    def _fault(self, plan: Plan, routes: frozenset[Route]) -> str | None:
        """Why the plan fails verification, if it does. The guard changes no edit, so only the routes are recomputed."""
        changed = plan.apply()
        after = self.project.edited(changed)
        edited = changed.keys() - plan.creates
        for path in sorted(edited):
            if fault := broken_file(self.project, after, [path]):
                return f"in {self.workspace.shown(path)}, {fault}"
        placed = (route for route in self.routes.within(edited) if route in routes and not route.is_guarded)
        left = _unguarded(self.routes, edited) - sum(route not in self.codemod.obstacles for route in placed)
        return "it leaves a route unguarded" if _unguarded(Routes(after), edited) > left else None


def _unguarded(routes: Routes, paths: set[str]) -> int:
    return sum(not route.is_guarded and not route.obstacle for route in routes.within(paths))
