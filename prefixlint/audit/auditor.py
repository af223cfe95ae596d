"""Judges each exchange of a capture."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prefixlint.analyzer.contract import wire
from prefixlint.analyzer.contract.models import MISMATCH, Model, is_other_vendor, model
from prefixlint.audit import breaks
from prefixlint.audit.breaks import Break
from prefixlint.audit.capture import Exchange, Sent
from prefixlint.audit.threads import Threads

CONSEQUENCES = {
    "thinking": "the thinking behind it is invalidated",
    "cache": "only the prompt cache is lost",
    "reasoning": "the model loses its reasoning",
    "refused": "the API refuses the request",
}
MAX_REFUSALS = 10_000


@dataclass(frozen=True)
class Verdict:
    found: Break
    severity: str
    sent: Sent
    previous: int | None

    @property
    def message(self) -> str:
        return f"{self.found.what}; {CONSEQUENCES[self.found.effect]}"


class Auditor:
    def __init__(self, target_model: str | None) -> None:
        self.target_model = target_model
        self.threads = Threads()
        self.refused: dict[tuple[object, ...], int] = {}

    def judge(self, exchange: Exchange) -> list[Verdict]:
        sent = exchange.sent
        if not sent.turns or is_other_vendor(sent.model):
            return []
        judged = model(self.target_model or sent.model)
        if (exchange.body.get("thread") or {}).get("type") == "continue":
            # It holds only its new messages, so only the API's own answer can show an edit.
            return [Verdict(one, _severity(one, sent, judged, False), sent, None) for one in _admitted(exchange)]
        before = self.threads.predecessor(sent)
        found = [
            *(breaks.between(before, sent) if before else ()),
            *self._malformed(exchange, judged),
            *self._retry(sent),
        ]
        if not any(one.effect in ("thinking", "refused") for one in found):
            found += _admitted(exchange)
        if not sent.error:
            self.threads.remember(sent)
        caching = sent.caching or bool(before and before.caching)
        return [
            Verdict(one, _severity(one, sent, judged, caching), sent, before.line if before else None) for one in found
        ]

    def _malformed(self, exchange: Exchange, judged: Model) -> Iterator[Break]:
        for at, why in wire.misplaced(exchange.body, judged):
            yield Break("system-misplaced", f"messages.{at}", why, "refused")
        for beta in wire.missing_betas(exchange.body, exchange.betas) if exchange.betas is not None else ():
            yield Break("beta-missing", "headers", f"the beta `{beta}` is not sent", "refused")

    def _retry(self, sent: Sent) -> Iterator[Break]:
        key = sent.setup, sent.prefixes[-1], sent.binding, sum(len(turn.thinking) for turn in sent.turns)
        if key in self.refused:
            yield Break(
                "blind-retry", "messages", f"the request of line {self.refused[key]} is sent again unchanged", "refused"
            )
        if MISMATCH in sent.error:
            self.refused = self.refused if len(self.refused) < MAX_REFUSALS else {}
            self.refused[key] = sent.line


def _admitted(exchange: Exchange) -> Iterator[Break]:
    """What the API itself reported, where the capture does not show the edit."""
    error = exchange.sent.error
    if MISMATCH in error:
        path = re.match(r"[\w.]*", error)
        yield Break(
            "history-rewritten",
            path[0] if path else "",
            "the API found an edit that the capture does not show",
            "refused",
        )
    elif error.endswith("Extra inputs are not permitted") and re.search(
        r"(block_binding|clear_at|output_config):", error
    ):
        yield Break("beta-missing", "headers", "a feature is used without its beta", "refused")
    changes = exchange.response.get("input_transformations") or []
    for change in [one for one in changes if one.get("reason") == "prefix_binding_mismatch"][:1]:
        what = f"the API reports `{change.get('type')}` for an edit made before this request"
        yield Break("thinking-dropped", str(change.get("path")), what, "reasoning", is_echo=True)


def _severity(found: Break, sent: Sent, judged: Model, caching: bool) -> str:
    if found.effect == "refused":
        return "error"
    if found.effect == "thinking":
        return "error" if judged.checks and sent.binding != "drop_block" else "warning"
    return "warning" if caching or found.effect == "reasoning" else "note"
