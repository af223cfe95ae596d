"""Finds the breaks in each exchange of a capture, and gives them a severity and a cost."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prefixlint.analyzer.contract import refusals
from prefixlint.analyzer.contract.models import MISMATCH, MODEL_ID, Model, is_other_vendor, model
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
LATENT = "the API keeps the thinking here, but where it is checked the thinking behind it is invalidated"
NAMED_CAUSES = {"system": "system-reassigned", "tools": "tools-changed"}
"""The rule to report for each part that the last sentence of the API's prefix-mismatch error can name."""
MAX_REFUSALS = 10_000


@dataclass(frozen=True)
class Verdict:
    found: Break
    severity: str
    sent: Sent
    previous: int | None
    is_checked: bool = True
    """Whether the API validates the thinking blocks that follow the edit."""
    cost: str = ""

    @property
    def message(self) -> str:
        is_latent = self.found.effect == "thinking" and not self.is_checked
        return f"{self.found.what}; {LATENT if is_latent else CONSEQUENCES[self.found.effect]}"


class Auditor:
    def __init__(self, target_model: str | None) -> None:
        self.target_model = target_model
        self.threads = Threads()
        self.refused: dict[tuple[object, ...], int] = {}

    def judge(self, exchange: Exchange) -> list[Verdict]:
        sent = exchange.sent
        if not sent.turns or is_other_vendor(sent.model):
            return []
        if (exchange.body.get("thread") or {}).get("type") == "continue":
            # A thread continuation holds only its new messages, so only the API's response can reveal an edit.
            return [Verdict(edit, _severity(edit, sent, True, False), sent, None) for edit in _admitted(exchange)]
        before = self._link(sent)
        found = [*(breaks.between(before, sent) if before else ()), *self._malformed(exchange), *self._retry(sent)]
        if not any(edit.effect in ("thinking", "refused") for edit in found):
            found += _admitted(exchange)
        if not sent.error:
            self.threads.remember(sent)
        caching, checked = sent.caching or bool(before and before.caching), self._is_checked(exchange)
        previous = before.line if before else None
        return [
            Verdict(
                edit,
                _severity(edit, sent, checked, caching),
                sent,
                previous,
                checked,
                _cost(edit, before, sent, checked),
            )
            for edit in _one_for_each_place(found)
        ]

    def _model(self, sent: Sent) -> Model:
        return model(self.target_model or sent.model)

    def _link(self, sent: Sent) -> Sent | None:
        """Returns the request that `sent` continues, and fills in `sent.summarised` and `sent.unchecked`."""
        before, summariser = self.threads.predecessor(sent), self.threads.summariser(sent)
        sent.summarised = summariser.turns if summariser else None
        if before and (before.unchecked or not self._model(before).checks):
            made = before.reply.thinking if before.reply and not self._model(before).checks else []
            sent.unchecked = before.unchecked.union(block.token for block in made)
        return before

    def _is_checked(self, exchange: Exchange) -> bool:
        """Whether the API validates this request's thinking blocks.

        The recorded response overrides the contract's prediction, but an acceptance does not clear a target model, to
        which the request was not sent.
        """
        sent = exchange.sent
        if MISMATCH in sent.error:
            return True
        is_cleared = not self.target_model and exchange.response.get("input_transformations") == []
        tokens = (block.token for turn in sent.turns for block in turn.thinking)
        return self._model(sent).checks and not is_cleared and not sent.unchecked.issuperset(tokens)

    def _malformed(self, exchange: Exchange) -> Iterator[Break]:
        """The contract's refusals for this request.

        A recorded reply proves that the model, or a gateway in front of it, accepts the parameters.
        """
        was_taken = exchange.sent.reply and not self.target_model
        is_named = self.target_model or MODEL_ID.search(exchange.sent.model) or exchange.sent.error
        for rule, path, words in refusals.of(exchange.body, exchange.betas, self._model(exchange.sent)):
            if rule != "request-refused" or (is_named and not was_taken):
                yield Break(rule, path, words.removesuffix("."), "refused")

    def _retry(self, sent: Sent) -> Iterator[Break]:
        key = sent.setup, sent.prefixes[-1], sent.binding, sum(len(turn.thinking) for turn in sent.turns)
        if key in self.refused:
            yield Break("blind-retry", "messages", f"request {self.refused[key]} is sent again unchanged", "refused")
        if MISMATCH in sent.error:
            self.refused = self.refused if len(self.refused) < MAX_REFUSALS else {}
            self.refused[key] = sent.line


def _admitted(exchange: Exchange) -> Iterator[Break]:
    """The breaks that the API itself reported, for when the capture does not show the edit."""
    error = exchange.sent.error
    if MISMATCH in error:
        path, cause = re.match(r"[\w.]*", error), re.split(r"(?<=\.) ", error.strip())[-1]
        part = next((name for name in NAMED_CAUSES if f"`{name}`" in cause), "")
        what = "the API found an edit that the capture does not show" + f" ({cause})" * ("differ" in cause)
        yield Break(NAMED_CAUSES.get(part, "history-rewritten"), part or (path[0] if path else ""), what, "refused")
    elif error.endswith("Extra inputs are not permitted") and re.search(
        r"(block_binding|clear_at|output_config):", error
    ):
        yield Break("beta-missing", "headers", "a feature is used without its beta", "refused")
    changes = exchange.response.get("input_transformations") or []
    for change in [change for change in changes if change.get("reason") == "prefix_binding_mismatch"][:1]:
        what = f"the API reports `{change.get('type')}` for an edit made before this request"
        yield Break("thinking-dropped", str(change.get("path")), what, "reasoning", is_echo=True)


def _one_for_each_place(found: list[Break]) -> list[Break]:
    """Keeps only the refusal where one edit gives two breaks, such as a cut between a tool call and its result."""
    refused = {edit.rule for edit in found if edit.effect == "refused"} & {"history-truncated", "tools-changed"}
    return [edit for edit in found if edit.effect == "refused" or edit.rule not in refused]


def _severity(found: Break, sent: Sent, is_checked: bool, caching: bool) -> str:
    if found.effect == "refused":
        return "error"
    if found.effect == "thinking":
        return "error" if is_checked and sent.binding != "drop_block" else "warning"
    return "warning" if caching or found.effect == "reasoning" else "note"


def _cost(found: Break, before: Sent | None, sent: Sent, is_checked: bool) -> str:
    """Describes what the edit cost: thinking blocks lost, and tokens of the previous prompt not read from the cache."""
    start = re.match(r"messages\.(\d+)", found.path)
    blocks = sum(len(turn.thinking) for turn in sent.turns[int(start[1]) if start else 0 :])
    parts = [f"thinking blocks lost: {blocks}"] if found.effect == "thinking" and is_checked else []
    if before and before.usage and sent.usage and found.effect != "refused":
        parts.append(f"tokens that missed the cache: {max(min(before.usage[0], sent.usage[0]) - sent.usage[1], 0):,}")
    return "; ".join(parts)
