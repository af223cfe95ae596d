"""Plans the trace: grows a call chain outward from the requests, and picks the functions at which to start."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.lowering import lowered
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.symbols import own_methods
from prefixlint.analyzer.frontend.facts.tree import Def, module_of, parent, scope_of, top_level
from prefixlint.analyzer.frontend.facts.types import is_getter
from prefixlint.analyzer.frontend.facts.variables import variable_of
from prefixlint.analyzer.frontend.project import closure
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.locator import one_shots
from prefixlint.analyzer.locator.call_chain import CallChain
from prefixlint.analyzer.locator.request_files import RequestMethods
from prefixlint.analyzer.locator.request_sites import request_sites

MAX_LEVELS = 3
"""The most levels of callers to add above the last function that passes a history down to a request."""
MAX_CALLERS = 60
"""The most callers in one chain. Each has to be parsed by libcst, and a trace has a limited budget of steps."""


class Conversations(NamedTuple):
    """The top-level functions in which the locator found conversations."""

    carriers: set[ast.AST]
    """The functions that pass a history down to a request."""
    turns: set[ast.AST]
    """The functions that send a history and add to it."""


def call_chains(program: Program, files: Mapping[str, RequestMethods], located: Conversations) -> Iterator[CallChain]:
    """Yields a call chain for each group of files that are connected by imports."""
    project, pending = program.project, set(files)
    while pending:
        group = closure({min(pending)}, lambda path: project.imports(path) | project.importers(path))
        modules = filter(None, map(project.module, sorted(group & pending)))
        pending -= group
        if sites := [site for module in modules for site in request_sites(module, files[module.path])]:
            yield Planner(program, group, located).chain_from(sites)


class Planner:
    def __init__(self, program: Program, paths: set[str], located: Conversations) -> None:
        self.program, self.project, self.paths, self.located = program, program.project, paths, located
        self.chain = CallChain()
        self.members: dict[ast.AST, list[ast.expr]] = {}
        """The request sites in each member of the chain."""

    def chain_from(self, sites: Collection[ast.expr]) -> CallChain:
        for site in sites:
            self._add(site, None)
        asking = (site for site in sites if not self.project.is_test(module_of(site).path))
        queue = list(dict.fromkeys(top_level(site) for site in asking if not one_shots.is_one_shot(site)))
        levels, limit = dict.fromkeys(queue, 0), len(self.members) + MAX_CALLERS
        searched = set()
        for member in queue:
            if levels[member] < MAX_LEVELS and len(self.members) < limit:
                searched.add(member)
                above = [caller for caller in self._climb(member) if caller not in levels]
                levels |= {caller: 0 if caller in self.located.carriers else levels[member] + 1 for caller in above}
                queue += above
        for member in self.members:
            self._describe(member, member in searched)
        return self.chain

    def _add(self, use: ast.expr, target: ast.AST | None) -> None:
        """Adds a request site, or a use of a member."""
        chain, node = self.chain, lowered(self.project, use)
        if node is None:
            return
        member = ir.top_level(node)
        self.members.setdefault(top_level(use), []).extend([] if target else [use])
        chain.callers.setdefault(member, set())
        chain.steps.setdefault(member, []).append(node)
        if target is None:
            chain.sites[node] = None
        elif callee := lowered(self.project, target):
            chain.targets.setdefault(node, []).append(callee)
            chain.callers[callee].add(member)
            chain.called.update([callee] if tree.call_of(use) else [])
        is_question = one_shots.only_asks([use], target) if target else one_shots.is_one_shot(use)
        chain.questions.update([node] if is_question else [])

    def _climb(self, member: ast.AST) -> list[ast.AST]:
        """Adds the callers of a member to the chain, and returns those that pass it more than a single question."""
        by_user: dict[ast.AST, list[ast.expr]] = defaultdict(list)
        for use in self._uses(member) if member in self.members else ():
            user = top_level(use)
            is_export = tree.name_of(user) == "__getattr__" and not tree.class_of(user)
            if user is not member and not is_export and module_of(use).path in self.paths:
                by_user[user].append(use)
                self._add(use, member)
        return [user for user, uses in by_user.items() if not one_shots.only_asks(uses, member)]

    def _uses(self, member: ast.AST) -> list[ast.expr]:
        kept = [use for site in self.members[member] for use in self._uses_of_kept_method(site)]
        return list(dict.fromkeys([*kept, *(uses_of(self.program, member) if isinstance(member, Def) else ())]))

    def _uses_of_kept_method(self, site: ast.expr) -> Iterator[ast.expr]:
        """The uses of a stored request method, such as those of `ask` after `ask = partial(client.messages.create)`."""
        statement, holder = tree.statement_of(site), parent(site)
        is_in_lambda = any(isinstance(outer, ast.Lambda) for outer in tree.around(site))
        is_run = isinstance(holder, ast.Call) and tree.last_name(holder) != "partial" and not is_in_lambda
        if isinstance(statement, ast.Assign | ast.AnnAssign) and not is_run:
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            if isinstance(target, ast.Attribute):
                yield from self.program.typing.uses(target)
            elif isinstance(target, ast.Name):
                yield from self.program.symbols.references(variable_of(target))

    def _describe(self, member: ast.AST, is_searched: bool) -> None:
        if (node := lowered(self.project, member)) is None:
            return
        if self.chain.callers[node] or not (is_searched and self._is_dead(member)):
            self.chain.entry_points.add(node)
        self.chain.turns.update([node] if member in self.located.turns else [])
        cls, subclass, name = tree.class_of(member), node.parent and node.parent.parent, tree.name_of(member)
        if cls and isinstance(subclass, ir.ClassDef) and name != "__init__":
            bases = (base for base in self.program.symbols.ancestry(cls)[1:] if own_methods(base, name))
            for base in filter(None, (lowered(self.project, base) for base in bases)):
                self.chain.implementers.setdefault(base, []).append(subclass)

    def _is_dead(self, function: ast.AST) -> bool:
        """Whether the function is private and nothing else refers to it."""
        if not isinstance(function, Def) or not function.name.startswith("_") or function.name.endswith("__"):
            return False
        module, cls = module_of(function), tree.class_of(function)
        is_hook = bool(function.decorator_list or (cls and cls.bases)) or "getattr(self" in module.source.text
        named = (
            use for index in (module.names, module.attributes, module.strings) for use in index.get(function.name, ())
        )
        return not is_hook and all(top_level(use) is function for use in named)


def uses_of(program: Program, function: Def) -> list[ast.expr]:
    """The names and attributes that call a function, or hand it on to be called."""
    calls, cls = program.calls, scope_of(function)
    invoked = [invocation.call.func for invocation in calls.callers(function) if not invocation.skipped]
    if not isinstance(cls, ast.ClassDef):
        named = calls.uses(function)
    elif function.name in ("__init__", "__call__"):
        named = list(filter(tree.call_of, calls.uses(cls)))
    elif is_getter(function):
        modules = program.symbols.naming(function.name, rb"\.")
        reads = (read for module in modules for read in module.attributes.get(function.name, ()))
        named = [read for read in reads if program.typing.may_be(read.value, cls)]
    else:
        named = [use for use in calls.uses(function) if use in invoked or _is_handed_on(program, use)]
    # A function that is stored in a field is used where that field is called.
    direct = [use for use in named if not _is_stored_in_field(use)]
    by_field = (callee for callee in invoked if isinstance(callee, ast.Attribute) and callee.attr != function.name)
    return [*direct, *(by_field if len(direct) < len(named) else ())]


def _is_handed_on(program: Program, method: ast.expr) -> bool:
    """Whether the method is passed as a value. On an untyped receiver, a one-word name is more likely a field."""
    is_likely = tree.call_with(method) is not None and "_" in tree.last_name(method)
    return not tree.call_of(method) and (is_likely or bool(program.calls.targets(method, is_called=False)))


def _is_stored_in_field(use: ast.expr) -> bool:
    holder = parent(use)
    target = holder.targets[0] if isinstance(holder, ast.Assign) else getattr(holder, "target", None)
    return isinstance(target, ast.Attribute)
