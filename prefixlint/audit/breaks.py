"""Compares a request with the one it continues, and yields each prefix edit as a `Break`."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from prefixlint.audit.capture import Part, Sent, Turn

NUMBERS = re.compile(r"[0-9a-f-]{8,}|\d+")
CONTEXT = 40


@dataclass(frozen=True)
class Break:
    rule: str
    path: str
    what: str
    effect: str
    """One of `thinking` (invalidated), `cache` (only the cache is lost), `reasoning` (lost) and `refused`."""
    diff: str = ""
    is_echo: bool = False
    """Whether it is the API's report of an edit that was made earlier."""
    prompts: tuple[str, str] = ("", "")
    """The system prompt before and after, if that is what changed."""


def between(before: Sent, after: Sent) -> Iterator[Break]:
    effect = _effect(after.turns[(_compaction(after) or [0])[0] :])
    yield from _system(before, after, effect)
    yield from _tools(before, after, effect)
    yield from _messages(before, after)
    yield from _behind_threshold(before, after)
    yield from _thinking(before, after)


def _effect(behind: Sequence[Turn]) -> str:
    return "thinking" if any(turn.thinking for turn in behind) else "cache"


def diff(old: str, new: str) -> str:
    """The first place where two texts differ, with a little context."""
    start = max(len(os.path.commonprefix([old, new])) - CONTEXT, 0)
    if old == new:
        return "(they differ further on than is kept for comparing)"
    sides = (("-", old), ("+", new))
    return "\n".join(
        f"{sign} {'...' * bool(start)}{' '.join(text[start : start + 3 * CONTEXT].split())}"
        for sign, text in sides
        if text
    )


def _text(parts: Sequence[Part]) -> str:
    return "\n".join(part.excerpt for part in parts)


def _system(before: Sent, after: Sent, effect: str) -> Iterator[Break]:
    if [block.digest for block in before.system] == [block.digest for block in after.system]:
        return
    after.system_changed = True
    old, new = _text(before.system), _text(after.system)
    if old != new and sorted(re.findall(r"\w+", old)) == sorted(re.findall(r"\w+", new)):
        rule, what = "unstable-order", "the system prompt has the same words in another order"
    else:
        is_volatile = before.system_changed or NUMBERS.sub("", old) == NUMBERS.sub("", new)
        rule, what = "system-volatile" if is_volatile else "system-reassigned", "the system prompt differs"
    yield Break(rule, "system", what, effect, diff(old, new), prompts=(old, new))


def _tools(before: Sent, after: Sent, effect: str) -> Iterator[Break]:
    old = {name: tool for name, tool in before.tools.items() if name in after.tools or name not in before.deferred}
    new = {name: tool for name, tool in after.tools.items() if name in old or name not in after.deferred}
    reworded = [name for name in old if name in new and old[name].digest != new[name].digest]
    lines = [f"- {name}" for name in old if name not in new] + [f"+ {name}" for name in new if name not in old]
    lines += [diff(old[name].excerpt, new[name].excerpt) for name in reworded]
    if lines:
        yield Break("tools-changed", "tools", "the tools differ", effect, "\n".join(lines[:6]))
    elif list(old) != list(new):
        yield Break(
            "unstable-order", "tools", "the tools are in another order", "cache", diff(", ".join(old), ", ".join(new))
        )


def _with_reply(sent: Sent) -> list[Turn]:
    return [*sent.turns, *filter(None, [sent.reply])]


def _compaction(sent: Sent) -> tuple[int, Part] | None:
    """The last compaction block, as (turn index, block). The server ignores everything before that block."""
    blocks = [(at, block) for at, turn in enumerate(sent.turns) for block in turn.parts if block.kind == "compaction"]
    return blocks[-1] if blocks else None


def _since_compaction(before: Sent, after: Sent) -> tuple[int, int]:
    """The index of the first turn to compare in each request, skipping what a compaction block replaced."""
    if not (last := _compaction(after)):
        return 0, 0
    same = next((at for at, turn in enumerate(before.turns) if turn.digest == after.turns[last[0]].digest), None)
    summarised = [turn.digest for turn in after.summarised or ()]
    if same is None and summarised and summarised == [turn.digest for turn in before.turns[: len(summarised)]]:
        return len(summarised), last[0] + 1  # The kept turns must be those that followed.
    return len(before.turns) if same is None else same, last[0]


def _behind_threshold(before: Sent, after: Sent) -> Iterator[Break]:
    """Finds older thinking placed after a new unsigned (threshold) compaction block, which invalidates it."""
    last, earlier = _compaction(after), _with_reply(before)
    if last and not last[1].token and all(block.digest != last[1].digest for turn in earlier for block in turn.parts):
        known = {block.token for turn in earlier for block in turn.thinking}
        kept = (
            at
            for at, turn in enumerate(after.turns)
            for block in turn.thinking
            if at > last[0] and block.token in known
        )
        for at in list(kept)[:1]:
            yield Break(
                "history-compacted", f"messages.{at}", "turns were put back behind a compaction block", "thinking"
            )


def _messages(before: Sent, after: Sent) -> Iterator[Break]:
    skipped, offset = _since_compaction(before, after)
    old, new = before.turns[skipped:], after.turns[offset:]
    at = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0].digest != pair[1].digest), None)
    if at is None and old and len(new) > len(old) and new[len(old)].role != "assistant" and before.reply:
        at = len(old)
    if at is None and (moved := _moved_up(before, old, new)) is not None:
        yield Break("history-truncated", f"messages.{offset + moved}", "messages that were sent are gone", "thinking")
    # With no assistant turn after the difference, this is a retry, a rewind or a new branch.
    if at is None or all(turn.role != "assistant" for turn in new[at:]):
        return
    rule, what = _classify(old, new, at)
    had_thinking = {turn.digest for turn in [*old, *filter(None, [before.reply])] if turn.thinking}
    is_stripped = _effect(new[at:]) == "cache" and any(turn.digest in had_thinking for turn in new[at:])
    if is_stripped and rule in ("history-truncated", "history-compacted"):
        return
    was, now = old[at].parts if at < len(old) else [], new[at].parts
    block = next(
        (n for n, pair in enumerate(zip(was, now, strict=False)) if pair[0].digest != pair[1].digest),
        min(len(was), len(now)),
    )
    path = f"messages.{offset + at}"
    if rule == "history-rewritten" or what.endswith("another form"):
        path += f".content.{now[block].position if block < len(now) else len(now) + len(new[at].thinking)}"
        was, now = was[block : block + 1], now[block : block + 1]
    is_own = bool(now) and any(thought.position > now[0].position for thought in new[at].thinking)
    effect = "thinking" if is_own else _effect(new[at + (rule == "history-rewritten") :])
    yield Break(rule, path, what, effect, diff(_text(was), _text(now)))


def _moved_up(before: Sent, old: Sequence[Turn], new: Sequence[Turn]) -> int | None:
    """The index of the first turn that moved earlier, going by its signature, as turns can have identical text."""
    places = [
        (block.token, at) for at, turn in enumerate([*old, *filter(None, [before.reply])]) for block in turn.thinking
    ]
    counts = Counter(token for token, _ in places)
    was = {token: at for token, at in places if token and counts[token] == 1}
    return next((at for at, turn in enumerate(new) for block in turn.thinking if was.get(block.token, at) > at), None)


def _classify(old: Sequence[Turn], new: Sequence[Turn], at: int) -> tuple[str, str]:
    olds, news = [turn.digest for turn in old], [turn.digest for turn in new]
    was_last = all(turn.role != "assistant" for turn in old[at:])
    resumes = next(((n, olds.index(news[n], at)) for n in range(at, len(new)) if news[n] in olds[at:]), None)
    if at == len(old) or (
        resumes
        and resumes[1] == at
        and all(turn.role != "assistant" or not turn.thinking for turn in new[at : resumes[0]])
    ):
        return "history-inserted", "a message was put ahead of ones already sent"
    if was_last and not old[at].has("tool_result"):
        fate = (
            "is kept in another form"
            if new[at].role == old[at].role and not (resumes and resumes[0] == at)
            else "is gone"
        )
        return "ephemeral-message", f"a message that was sent {fate}"
    if resumes and resumes[1] > resumes[0]:
        if resumes[0] == at:
            return "history-truncated", "messages that were sent are gone"
        return "history-compacted", "earlier messages were replaced, and later ones kept"
    if not resumes and new[at].role != old[at].role:
        return "history-truncated", "messages that were sent are gone"
    return "history-rewritten", "a message that was sent has changed"


def _thinking(before: Sent, after: Sent) -> Iterator[Break]:
    known = [block for turn in _with_reply(before) for block in turn.thinking]
    counts = Counter(block.token for block in known)
    order = {
        block.token: at for at, block in enumerate(known) if counts[block.token] == 1
    }  # A mock repeats its signature.
    previous = None
    for at, turn in enumerate(after.turns):
        for block in (block for block in turn.thinking if block.token in order):
            path, place = f"messages.{at}.content.{block.position}", order[block.token]
            if known[place].digest != block.digest:
                yield Break(
                    "history-rewritten",
                    path,
                    "a thinking block was altered",
                    "refused",
                    diff(known[place].excerpt, block.excerpt),
                )
            elif previous is not None and place != previous + 1:
                yield Break(
                    "thinking-dropped", path, "thinking ahead of this block was dropped or reordered", "thinking"
                )
                return
            previous = place
    yield from list(_regrouped(before, after))[:1] or _replay(before, after)


def _regrouped(before: Sent, after: Sent) -> Iterator[Break]:
    """Finds adjacent thinking blocks that are only partly replayed, and thinking that was omitted and then resent."""
    earlier = _with_reply(before)
    sent = {block.token for turn in after.turns for block in turn.thinking}
    for at, (old, new) in enumerate(zip(earlier, after.turns, strict=False)):
        if old.digest != new.digest:
            return
        is_followed = any(block.token in sent for turn in earlier[at + 1 :] for block in turn.thinking)
        if new.thinking and not old.thinking and is_followed:
            yield Break("history-rewritten", f"messages.{at}", "thinking that was left out is sent again", "thinking")
        for first, second in pairwise(old.thinking):
            if second.position == first.position + 1 and (first.token in sent) != (second.token in sent):
                yield Break("thinking-dropped", f"messages.{at}", "only some of adjacent thinking is kept", "thinking")


def _replay(before: Sent, after: Sent) -> Iterator[Break]:
    at = max((at for at, turn in enumerate(after.turns) if turn.role == "assistant"), default=None)
    if at is None or not before.reply:
        return
    reply, stored = before.reply, after.turns[at]
    places = {block.token: block.position for block in reply.thinking}
    if reply.thinking and not stored.thinking and stored.has("tool_use") and after.turns[-1].has("tool_result"):
        yield Break(
            "thinking-dropped", f"messages.{at}", "the reply lost its thinking inside a tool round", "reasoning"
        )
    for block in (block for block in stored.thinking if block.token in places):
        came = [part.digest for part in reply.parts if part.position < places[block.token]]
        if came != [part.digest for part in stored.parts if part.position < block.position]:
            what = "the blocks ahead of this thinking are not those that the reply had"
            yield Break("history-rewritten", f"messages.{at}.content.{block.position}", what, "thinking")
            return
