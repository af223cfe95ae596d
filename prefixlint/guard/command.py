"""`prefixlint guard`: guards every route of a project, whether or not `check` finds an edit on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from prefixlint.analyzer.frontend.programs import divided
from prefixlint.analyzer.frontend.source.limits import with_deep_stack
from prefixlint.analyzer.model import Route
from prefixlint.check import monorepo, writing
from prefixlint.check.guarding import Guarding
from prefixlint.check.lint import Linted, lint
from prefixlint.check.patches import patch
from prefixlint.check.workspace import Workspace
from prefixlint.fixes.edit.plan import Declined
from prefixlint.guard import codemod
from prefixlint.report.text import new_file


@dataclass(frozen=True)
class Outcome:
    patch: str
    changes: list[str]
    failures: list[str]
    """Each route that stays unguarded, and each file that could not be read or written."""


def guard(paths: Sequence[str], write: bool) -> Outcome:
    return with_deep_stack(lambda: _guard(paths, write))


def _guard(paths: Sequence[str], write: bool) -> Outcome:
    parts = monorepo.split(paths, Path.cwd(), lambda found: found)
    files, chosen = replace(parts[0][0], selected=set[str]().union(*(part.selected for part, _ in parts))), parts[0][1]
    guarded: dict[str, bytes] = {}
    changes, failures, errors, has_routes = [], [], dict(files.errors), False
    for project in divided(files.files, files.selected):
        linted = lint(project, files.selected, chosen, checks_syntax=files.has_small_selection)
        guarding, routes = Guarding(linted, files), _routes(linted, files)
        plan, obstacles = guarding.plan(routes), guarding.codemod.obstacles
        if isinstance(plan, Declined):
            return Outcome("", [], [f"Nothing was changed: {plan}."])
        guarded |= plan.apply()
        covered = (guarding.shown(route) for route in routes if not route.is_guarded and route not in obstacles)
        changes += [f"{'Guarded' if write else 'Would guard'} {place}" for place in dict.fromkeys(covered)]
        blocked = (route for route in routes if route in obstacles)
        failures += [f"{guarding.shown(route)} is not guarded: {obstacles[route]}." for route in blocked]
        errors |= linted.project.errors
        has_routes |= bool(routes)
    renewed = dict.fromkeys(files.selected.intersection(codemod.outdated(files.files)), codemod.source())
    changed = guarded | renewed
    if unwritten := writing.write_all(changed, files) if write else {}:
        return Outcome(
            "", [], [f"{files.shown(path)}: nothing was written, because {why}" for path, why in unwritten.items()]
        )
    changes += [new_file(files.shown(path)) for path in sorted(guarded.keys() - files.files.keys())]
    changes += [f"{'Renewed' if write else 'Would renew'} {files.shown(path)}" for path in sorted(renewed)]
    failures += [f"{files.shown(path)}: {why}" for path, why in sorted(errors.items())]
    idle = "Nothing to change." if has_routes else "Found no Claude client outside tests."
    return Outcome(patch(files.files, changed, files.top).decode(errors="surrogateescape"), changes or [idle], failures)


def _routes(linted: Linted, files: Workspace) -> list[Route]:
    """The routes that are set up in the selected files, and the routes that those files' requests take."""
    own = {path for path in files.selected.intersection(linted.project.files) if not linted.project.is_test(path)}
    found = dict.fromkeys([*linted.routes().within(own), *_of_requests(linted, own)])
    return sorted(found, key=lambda route: route.node.order)


def _of_requests(linted: Linted, paths: set[str]) -> Iterator[Route]:
    """The routes of the requests in these files, except one-shot requests, which have no prefix to protect."""
    for site in linted.traced.sites:
        if site.node.source.path in paths and site.status != "one-shot":
            yield from linted.routes().of(site.node, site.request)
