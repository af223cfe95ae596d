"""Reads what the probe logged, and audits it."""

import base64
import contextlib
import json
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from prefixlint.analyzer.contract.models import MISMATCH
from prefixlint.analyzer.contract.wire import Json
from prefixlint.audit import capture, traffic
from prefixlint.audit.auditor import NAMED_CAUSES, Auditor, Verdict
from prefixlint.audit.breaks import Break
from prefixlint.check.cache import digest_of
from prefixlint.check.settings import Settings
from prefixlint.checks.causes import CUTS
from prefixlint.runtime.probe.log import INTACT, ORDER

LOST = "some of its requests could not be recorded, as on a full disk, so not every one was audited"


class Frame(NamedTuple):
    path: str
    line: int
    function: int
    """The first line of the frame's function, or 0 at module level."""


Stack = tuple[Frame, ...]
"""The user's frames, innermost first."""


@dataclass
class Recording:
    requests: int = 0
    conversations: int = 0
    stacks: set[Stack] = field(default_factory=set)
    breaks: dict[tuple[str, Stack], list[Verdict]] = field(default_factory=lambda: defaultdict(list))
    """The verdicts, by rule and by the stack that sent the request."""
    problems: list[tuple[Stack, str]] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    """The first error of each call site whose requests all failed with no break to explain it."""
    dropped: dict[tuple[Stack, str], list[int]] = field(default_factory=lambda: defaultdict(list))
    """By stack and cause, how many replies lost their thinking to the guard in each request."""
    is_partial: bool = False
    unchecked: int = 0


def audit(folder: Path, settings: Settings, kept: BinaryIO | None = None) -> Recording:
    found, auditor, rules = Recording(), Auditor(settings.target_model), settings.rules
    judged: list[tuple[Stack, Verdict]] = []
    recovered: set[bytes] = set()
    errors: dict[Stack, list[str]] = defaultdict(list)
    for head, answer in _logged(folder):
        stack = tuple(Frame(*frame) for frame in head["stack"])
        found.stacks.add(stack)
        if head.get("stopped"):
            found.problems.append((stack, f"a request to {head['path']} may be for Claude, and was stopped"))
            continue
        try:
            if not (record := traffic.record(head["path"], base64.b64decode(head["body"]), head["betas"], answer)):
                continue
            found.requests += 1
            line = json.dumps(record).encode() + b"\n"
            if kept:
                kept.write(line)
            verdicts = auditor.judge(exchange := capture.read(found.requests, line))
        except (capture.BadLine, ValueError, LookupError, TypeError, AttributeError) as error:
            found.problems.append(
                (stack, str(error) if isinstance(error, capture.BadLine) else f"a request could not be read: {error!r}")
            )
            continue
        errors[stack[:1]].append("" if verdicts else exchange.sent.error)
        is_stripped = not exchange.sent.error and not any(turn.thinking for turn in exchange.sent.turns)
        recovered.update(exchange.sent.prefixes[-1:] if exchange.sent.binding == "drop_block" or is_stripped else [])
        guard = head.get("guard")
        if guard and guard["lost"] and not exchange.sent.error:
            found.dropped[stack, guard["cause"]].append(guard["lost"])
            if not any(_explains_loss(verdict, guard) for verdict in verdicts):
                verdicts.append(_seen_by_guard(guard, exchange.sent))
        verdicts = [_behind_guard(verdict, guard) for verdict in verdicts] if guard else verdicts
        judged += [(stack, verdict) for verdict in verdicts if verdict.found.rule in rules]
    for stack, verdict in _adjusted_for_recovery(judged, recovered):
        found.breaks[verdict.found.rule, stack].append(verdict)
    found.refusals = list(dict.fromkeys(own[0] for own in errors.values() if all(own)))
    found.is_partial = not (folder / INTACT).exists()
    found.conversations, found.unchecked = auditor.threads.conversations, auditor.threads.unchecked
    return found


def _explains_loss(verdict: Verdict, guard: Json) -> bool:
    """Whether the edit is in a part of the request that the guard blames. If it names no part, any edit may be."""
    parts = re.findall(r"`(\w+)`", guard["cause"])
    return not parts or verdict.found.path.partition(".")[0] in parts


def _seen_by_guard(guard: Json, sent: capture.Sent) -> Verdict:
    """A verdict for an edit that only the guard saw, such as one made since an earlier run."""
    part = guard["cause"].strip("`")
    found = Break(
        NAMED_CAUSES.get(part, "history-rewritten"),
        part if part in NAMED_CAUSES else "messages",
        f"{guard['cause']} changed",
        "reasoning",
    )
    return Verdict(found, "warning", sent, None)


def _behind_guard(verdict: Verdict, guard: Json) -> Verdict:
    """Regrades a verdict on a request that went through the guard.

    The recorded request shows an edit with no thinking after it; only the guard knows that it removed some.
    """
    if MISMATCH in verdict.sent.error:
        return replace(verdict, severity="warning") if guard["retries"] else verdict
    if not guard["lost"] or verdict.found.effect == "refused" or not _explains_loss(verdict, guard):
        return verdict
    is_minor = verdict.found.rule in CUTS and verdict.severity == "note"
    cost = "; ".join(filter(None, [f"replies whose thinking the guard left out: {guard['lost']}", verdict.cost]))
    found = replace(verdict.found, effect="reasoning")
    return replace(verdict, found=found, severity="note" if is_minor else "warning", cost=cost)


def _adjusted_for_recovery(
    judged: list[tuple[Stack, Verdict]], recovered: set[bytes]
) -> Iterator[tuple[Stack, Verdict]]:
    """Downgrades refusals that the program recovered from, and drops the API's later reports of the same edit.

    A refusal that is retried without its thinking costs only reasoning.
    """
    broken = set()
    for stack, verdict in judged:
        is_refusal = verdict.found.effect == "thinking" or MISMATCH in verdict.sent.error
        is_retried = is_refusal and verdict.sent.prefixes[-1] in recovered
        if not (verdict.found.is_echo and verdict.sent.conversation in broken):
            yield stack, replace(verdict, severity="warning") if is_retried else verdict
        broken.add(verdict.sent.conversation)


def _logged(folder: Path) -> Iterator[tuple[Json, bytes]]:
    """Each request, in the order sent, with as much of its response as the program read."""
    probed: Counter[str] = Counter()
    for name in _names(folder):
        lines = []
        with contextlib.suppress(ValueError, OSError):  # A process that is killed leaves half a line.
            for line in (folder / name).read_bytes().splitlines():
                lines.append(json.loads(line))
        if not lines or "path" not in lines[0]:
            continue
        body = digest_of(lines[0].get("body", "").encode())
        if lines[0].get("relayed") and probed[body]:
            probed[body] -= 1  # Skip the relay's duplicate: the probe's copy has the stack.
        else:
            probed[body] += not lines[0].get("relayed")
            yield lines[0], b"".join(base64.b64decode(piece["data"]) for piece in lines[1:])


def _names(folder: Path) -> list[str]:
    return (folder / ORDER).read_text().split() if (folder / ORDER).exists() else []


def merge_recordings(folder: Path, outer: Path) -> None:
    """Adds one folder's recordings to another's."""
    for name in _names(folder):
        with contextlib.suppress(FileNotFoundError):
            shutil.copy(folder / name, outer)
        with (outer / ORDER).open("a") as order:
            order.write(name + "\n")
    if not (folder / INTACT).exists():
        (outer / INTACT).unlink(missing_ok=True)
