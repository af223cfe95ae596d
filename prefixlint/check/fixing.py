"""Applies fixes in memory, pass after pass, and keeps only those that a fresh analysis confirms."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from prefixlint.analyzer.frontend.source.text import Source
from prefixlint.analyzer.origins import of_kind
from prefixlint.check.fingerprints import scope_name, shape
from prefixlint.check.lint import Linted
from prefixlint.check.verifying import broken_file
from prefixlint.checks import stored_prefix
from prefixlint.checks.rule import SEVERITIES, Issue
from prefixlint.fixes.edit.plan import Declined, Plan, between

Key = tuple[str, str, str, str]


def key(issue: Issue) -> Key:
    return issue.rule, issue.node.source.path, scope_name(issue.node), str(shape(issue.node))


Refusals = dict[str, Declined]
"""Why each recipe was declined, by the recipe's name."""
Planner = Callable[[Issue, Linted, Refusals], Plan | Declined | None]


@dataclass
class Fixer:
    files: dict[str, bytes]
    linted: Linted
    relint: Callable[[Mapping[str, bytes]], Linted]
    planner: Planner
    """Plans the fix for an issue, or returns None if the issue is not to be fixed in this run."""
    fixed: list[tuple[Issue, Plan]] = field(default_factory=list)
    refused: defaultdict[Key, Refusals] = field(default_factory=lambda: defaultdict(dict))

    def run(self) -> None:
        """Applies fixes until none is left. This terminates, as each pass removes findings or refuses a recipe."""
        files, linted = dict(self.files), self.linted
        self._passes()
        while self._refuse_futile():
            self.files, self.linted, self.fixed = dict(files), linted, []
            self._passes()

    def only(self, chosen: list[Issue]) -> "Fixer":
        """Fixes only the chosen issues or, if that fails, them and the other issues of their conversations."""
        wanted = set(map(key, chosen))
        for is_wanted in (
            lambda issue: key(issue) in wanted,
            lambda issue: any(_shares_conversation(issue, other) for other in chosen),
        ):
            trial = Fixer(dict(self.files), self.linted, self.relint, _limited(self.planner, is_wanted))
            trial.run()
            if wanted & {key(issue) for issue, _ in trial.fixed}:
                return trial
        return self

    def together(self, issue: Issue) -> Plan | None:
        """A combined plan for an issue and the others of its conversation, for one that cannot be fixed by itself."""
        trial = Fixer(
            dict(self.files), self.linted, self.relint, _limited(self.planner, partial(_shares_conversation, issue))
        )
        trial.run()
        plans = {key(fixed): plan for fixed, plan in trial.fixed}
        if key(issue) not in plans:
            return None
        new = frozenset(trial.files.keys() - self.files.keys())
        paths = sorted(path for path, data in self.files.items() if data is not trial.files[path])
        pairs = [
            (self.linted.project.trees[path].source, trial.linted.project.trees[path].source.text) for path in paths
        ]
        pairs += [(Source(path, ""), trial.files[path].decode()) for path in sorted(new)]
        splices = tuple(splice for source, text in pairs for splice in between(source, text))
        changes = " ".join(dict.fromkeys(plan.changes for plan in plans.values())).strip()
        return Plan(
            f"{plans[key(issue)].title}, along with the conversation's other fixes", splices, changes, creates=new
        )

    def add_guard(self, issues: list[Issue], plan: Plan) -> None:
        """Applies the guard's plan and records the issues as fixed. Their findings remain, at a lower severity."""
        self.files.update(plan.apply())
        self.linted = self.relint(self.files)
        self.fixed += [(issue, plan) for issue in issues]

    def _passes(self) -> None:
        size = None
        while batch := self._batch()[:size]:
            # One bad fix must not cost the others: a batch that fails is halved, and the rest wait.
            while (fault := self._attempt(batch)) and len(batch) > 1:
                batch = batch[: len(batch) // 2]
            if fault:
                self.refused[key(batch[0][0])][batch[0][1].recipe] = Declined(fault)
            # The batch grows back gradually, so that many bad fixes do not each cost a full bisection.
            size = 1 if fault else size and 2 * size

    def _refuse_futile(self) -> bool:
        """Refuses each fix that gives up a limit or reasoning while the API would still reject its conversation."""
        edits = (issue for issue in self.linted.everything if issue.problem.edit and issue.problem.edit.thinking)
        left = [issue for issue in edits if issue.problem.bare_severity != "note"]
        futile = [
            (issue, plan, other)
            for issue, plan in self.fixed
            for other in left
            if plan.needs_acceptance
            and plan.recipe not in self.refused[key(issue)]
            and _shares_conversation(issue, other)
        ]
        for issue, plan, other in futile:
            why = f"the request would still be refused for `{other.node.brief()}`; fix that first"
            self.refused[key(issue)][plan.recipe] = Declined(why)
        return bool(futile)

    def _batch(self) -> list[tuple[Issue, Plan]]:
        """Picks at most one fix for each request, so that the next sees the betas and arguments that this one adds."""
        batch: list[tuple[Issue, Plan]] = []
        taken: set[object] = set()
        for issue in self.linted.issues:
            requests = {request.node for conversation, _ in issue.cases for request in conversation.sites}
            plan = None if requests & taken else self.planner(issue, self.linted, self.refused[key(issue)])
            if isinstance(plan, Plan) and not any(plan.collides(other) for _, other in batch):
                batch.append((issue, plan))
                taken |= requests
        return batch

    def _attempt(self, batch: list[tuple[Issue, Plan]]) -> str | None:
        try:
            changed = Plan("", tuple(splice for _, plan in batch for splice in plan.splices)).apply()
        except UnicodeError:
            return "the file's encoding cannot hold the new code"
        after = self.relint({**self.files, **changed})
        if fault := self._fault(batch, after, changed):
            return f"the fix was rolled back: {fault}"
        self._record(batch, after)
        self.files.update(changed)
        self.linted = after
        return None

    def _fault(self, batch: list[tuple[Issue, Plan]], after: Linted, changed: Mapping[str, bytes]) -> str | None:
        if fault := broken_file(self.linted.project, after.project, changed.keys() - after.project.guards):
            return fault
        if after.project.errors.keys() - self.linted.project.errors.keys():
            return "the result could not be analyzed"
        if len(after.traced.compaction_hazards) > len(self.linted.traced.compaction_hazards):
            hazard = after.traced.compaction_hazards[-1]
            return f"`{hazard.brief()}` is not ready for a reply that begins with a compaction block"
        if _replaying(after) < _replaying(self.linted):
            return "the history could no longer be traced"
        if _repeating(after) - _repeating(self.linted):
            return "it would send a message twice"
        before, now = _tally(self.linted), _tally(after)
        if worse := sorted(kind for kind in now - before if kind[0] != stored_prefix.RULE.name):
            return f"it would add a {worse[0][0]} finding"
        mended = ((issue.rule, issue.problem.bare_severity) for issue, _ in batch)
        if any(now[kind] >= before[kind] for kind in mended):
            return "it leaves its finding"
        return None

    def _record(self, batch: list[tuple[Issue, Plan]], after: Linted) -> None:
        """Records the batch's issues as fixed, and any others that vanished with them: one fix may resolve several."""
        spare = Counter(issue.rule for issue in self.linted.issues) - Counter(issue.rule for issue in after.issues)
        remaining = {key(issue) for issue in after.issues}
        plans = dict(batch)
        for issue in sorted(self.linted.issues, key=lambda issue: issue not in plans):
            if issue in plans or (spare[issue.rule] > 0 and key(issue) not in remaining):
                spare[issue.rule] -= 1
                shared = (plan for other, plan in batch if not set(other.paths).isdisjoint(issue.paths))
                self.fixed.append((issue, plans.get(issue) or next(shared, batch[0][1])))


def _shares_conversation(issue: Issue, other: Issue) -> bool:
    return not _senders(issue).isdisjoint(_senders(other))


def _limited(planner: Planner, is_wanted: Callable[[Issue], bool]) -> Planner:
    return lambda issue, linted, refused: planner(issue, linted, refused) if is_wanted(issue) else None


def _senders(issue: Issue) -> set[tuple[tuple[str, str], ...]]:
    """The call stacks of an issue's requests, as file and scope names, which stay the same as fixes move lines."""
    requests = (request for conversation, _ in issue.cases for request in conversation.requests)
    return {
        tuple((node.source.path, scope_name(node)) for node in (*request.stack, request.node)) for request in requests
    }


def _tally(linted: Linted) -> Counter[tuple[str, str]]:
    """How many findings of each rule are at each severity or above."""
    return Counter(
        (issue.rule, level)
        for issue in linted.everything
        for level in SEVERITIES[: SEVERITIES.index(issue.problem.bare_severity) + 1]
    )


def _replaying(linted: Linted) -> int:
    requests = (request for conversation in linted.traced.conversations for request in conversation.requests)
    return len({request.node for request in requests if request.replays})


def _repeating(linted: Linted) -> set[tuple[str, str]]:
    """The functions that store a message which is sent twice. A message sent out of order is already a finding."""
    requests = (request for conversation in linted.traced.conversations for request in conversation.requests)
    repeated = (message for request in requests for message in request.messages if message.is_repeated)
    repeated = (
        message for message in repeated if of_kind(message.content, ["typed", "input", "reply"])
    )  # A reminder may recur.
    return {(message.node.source.path, scope_name(message.node)) for message in repeated}
