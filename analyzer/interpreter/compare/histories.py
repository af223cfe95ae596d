"""Finds the ways in which the messages of a request fail to extend those of the request before it."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.compare.matching import fresh, is_proven, same_message
from prefixlint.analyzer.model import Cut, Edit, Message, Request, first_thinking
from prefixlint.analyzer.origins import CHANGING, STORES, literals, of_kind

TOOL_BLOCKS = ("tool_use", "tool_result")


def edits(
    before: Request, after: Request, first_sent: dict[object, int], forgotten: Container[object]
) -> Iterator[Edit]:
    """Yield the history edits. If `messages` may be several lists, each is compared with its closest counterpart."""
    pairs = [
        Pair(before, after, old, new, first_sent, forgotten) for old in before.histories for new in after.histories
    ]
    pairs = sorted((pair for pair in pairs if pair.is_linked), key=lambda pair: pair.distance)
    for pair in {id(pair.new): pair for pair in reversed(pairs)}.values():
        yield from pair.edits()
    kept = {old for pair in pairs for old in pair.matches}
    # A list that shares nothing with the next request was sent on a path that began another conversation.
    pairs = [pair for pair in pairs if pair.matches] or pairs
    for pair in {id(pair.old): pair for pair in reversed(pairs)}.values():
        yield from (edit for old, edit in pair.losses if old not in kept)


@dataclass
class Pair:
    before: Request
    after: Request
    old: Sequence[Message]
    new: Sequence[Message]
    first_sent: dict[object, int]
    """The tick of the request that first carried each message."""
    forgotten: Container[object]
    """Messages that the trace dropped, not the program."""

    @cached_property
    def reply_at(self) -> int | None:
        return next((at for at, message in enumerate(self.new) if self.before.tick in message.replies), None)

    @cached_property
    def prefix(self) -> Sequence[Message]:
        """The new request's messages ahead of the reply, which must equal those that were sent."""
        end = len(self.new) if self.reply_at is None else self.reply_at
        return [message for message in self.new[:end] if self.reply_at is None or message.slot < self.new[end].slot]

    @cached_property
    def matches(self) -> dict[Message, Message]:
        """For each old message, the new one that stands for it: the same object if possible, or else an equal one."""
        found: dict[Message, Message] = {}
        taken: set[Message] = set()
        for old in self.old:
            twins = self._by_identity.get(old.identity) or [
                new for new in self.prefix if same_message(old, new, self.after)
            ]
            if twins:
                found[old] = max(twins, key=lambda new: (new not in taken, new.content_origins == old.content_origins))
                taken.add(found[old])
        return found

    @cached_property
    def _by_identity(self) -> dict[object, list[Message]]:
        found: dict[object, list[Message]] = {}
        for message in self.prefix:
            found.setdefault(message.identity, []).append(message)
        return found

    @property
    def is_linked(self) -> bool:
        return self.reply_at is not None or any(message.foreign for message in self.matches)

    @property
    def distance(self) -> tuple[int, int]:
        return len(self.old) - len(self.matches) + len(self._unsent_messages), -len(self.matches)

    @cached_property
    def losses(self) -> list[tuple[Message, Edit]]:
        """Each message that is gone, unless a cut accounts for it."""
        if self.reply_at is None:
            return []
        losses = [(old, edit) for old in self._missing() if (edit := self._loss(old))]
        if self._mixes_retry_paths(losses):
            return []
        if self._new_cuts() or (losses and all(old.maybe for old, _ in losses) and self._is_window):
            return [(old, edit) for old, edit in losses if edit.kind == "stored-otherwise"]
        return losses

    def _mixes_retry_paths(self, losses: list[tuple[Message, Edit]]) -> bool:
        """Whether the losses are scattered around a retry, which shows that the trace has mixed up paths."""
        places = {old.slot for old, edit in losses if edit.kind != "cut"}
        return len(places) > 1 and bool(self.before.caught or self.after.caught)

    @property
    def _is_window(self) -> bool:
        """Whether the old history had already been cut, which explains the loss of an optional message."""
        return any(cut.kind != "head" for message in self.old for cut in message.cuts)

    def edit(self, kind: str, node: Node, at: Message | None, **details: object) -> Edit:
        behind = self.new[self.new.index(at) :] if at else self.new
        return Edit(kind, node, self.after, first_thinking(behind), self.before, **details)  # type: ignore[arg-type]

    def edits(self) -> Iterator[Edit]:
        cuts = self._new_cuts()
        changes = list(self._changes(bool(cuts)))
        yield from self._harmful(cuts)
        yield from self._kept_behind_block()
        yield from changes
        yield from self._reordered_keys()
        if self.reply_at is not None:
            yield from self._altered({edit.message for edit in changes})
            yield from self._rewritten_preamble()
            yield from self._inserted() if not cuts and not self.losses else ()

    def _new_cuts(self) -> list[Cut]:
        matched = set(self.matches.values())
        kept = [message for message in self.new if message in matched or self.before.tick in message.replies]
        cuts = {
            cut.node: cut
            for message in kept
            for cut in message.cuts
            if cut.tick > self.before.tick and cut.kind != "head"
        }
        return list(cuts.values())

    def _harmful(self, cuts: list[Cut]) -> Iterator[Edit]:
        for cut in cuts:
            seeks_block = any(isinstance(node, ir.Str) for node in cut.node.scope.spelling("compaction"))
            if "compact_20260112" in self.after.features and seeks_block:
                continue  # The cut drops only what the server has summarized and ignores anyway.
            tail = [message for message in self.new if cut in message.cuts]
            # After a branch, a turn may be there in both forms: stripped on the path that cut, whole on the other.
            stripped = {message.identity for message in tail if message.lost_thinking and message.blocks}
            if stripped and all(message.identity in stripped for message in tail if message.has_thinking):
                continue
            summaries = [message for message in self.new[: self.new.index(tail[0])] if self._is_summary(message)]
            related = tuple((summary.placed, "the summary goes ahead of it here") for summary in summaries[:1])
            yield self.edit("compacted" if summaries else "cut", cut.node, None, related=related, message=tail[0])

    def _kept_behind_block(self) -> Iterator[Edit]:
        """Yield edits for turns that a compaction block summarizes, but that are sent again after it."""
        sent = {message.identity for message in self.old if not any(cut.kind == "head" for cut in message.cuts)}
        has_block = not self.before.features.isdisjoint(("compaction", "compact_20260112"))
        behind = self.new[1:] if has_block and self.reply_at == 0 else ()
        for message in (candidate for candidate in behind if candidate.identity in sent and candidate.has_thinking):
            for cut in (
                candidate
                for candidate in message.cuts
                if candidate.tick > self.before.tick and candidate.bound.startswith("-")
            ):
                yield self.edit("summarized", cut.node, message, message=message)

    def _is_summary(self, message: Message) -> bool:
        is_new = message.born > self.before.tick and message.role is not None and not message.foreign
        return is_new and bool(of_kind(message.content, CHANGING - {"length", "counter"}))

    def _changes(self, was_cut: bool) -> Iterator[Edit]:
        sent = {message.identity for message in self.matches.values()}
        for message in (candidate for candidate in self.prefix if candidate.identity in sent):
            for change in message.changes:
                if change.tick > self.before.tick and not (change.only_thinking and was_cut):
                    kind = "stripped" if change.only_thinking else "changed"
                    yield self.edit(kind, change.node, message, message=message, change=change)

    def _reordered_keys(self) -> Iterator[Edit]:
        for message in self.matches.values():
            for origin in of_kind(message.content, ["jsonb"]):
                if origin.node and origin.tick > self.before.tick:
                    yield self.edit("order", origin.node, message, causes=(origin,))

    def _altered(self, explained: set[Message | None]) -> Iterator[Edit]:
        """Yield edits for messages that are sent again but rendered differently."""
        for old, new in self.matches.items():
            twins = self._by_identity.get(old.identity, [])
            if (
                not twins
                and old.node is new.node
                and not (old.foreign or new.replies or new.reloaded or new.is_derived)
            ):
                yield from self._read_again(old, new)
            if old.foreign or new not in twins or any(twin in explained or twin.changes for twin in twins):
                continue
            was, now = old.content_origins, new.content_origins
            lost = was != now and (of_kind(was - now, CHANGING | {"input"}) or literals(was) - literals(now))
            causes = fresh(was, now, self.after) if lost else []
            if is_proven(causes) and lost:
                yield self.edit("rerendered", _content_site(new), new, message=new, causes=tuple(causes))
            elif lost and self._is_new(old) and not causes and not _has_tools(old):
                yield self.edit("stored-otherwise", _content_site(old), new, message=old, stored=new)
            elif (lost and not causes) or (_has_tools(old) and not _has_tools(new)):
                yield self.edit("flattened", _content_site(new), new, message=new)

    def _read_again(self, old: Message, new: Message) -> Iterator[Edit]:
        """Yield an edit for a message that is rebuilt for each request from a file or another store."""
        if causes := tuple(of_kind(new.content_origins - old.content_origins, STORES)):
            yield self.edit("rerendered", new.placed, new, message=new, causes=causes, unproven=True)

    def _rewritten_preamble(self) -> Iterator[Edit]:
        """Yield edits for messages that are rebuilt from a store that the program has since written to.

        This covers the case in which a cut or an untraced history hides the loss of the old message.
        """
        last_kept = max((message.slot for message in self.matches), default=-1)
        explained = {old.node for old, _ in self.losses}
        gone = {
            message.node: message for message in self.old if message not in self.matches and message.slot < last_kept
        }
        for new in (message for message in self.prefix if message.node in gone and message.node not in explained):
            is_built = self.first_sent[new.identity] == self.after.tick and new.role == "user"
            causes = of_kind(
                fresh(gone[new.node].content_origins, new.content_origins, self.after), STORES | {"written"}
            )
            if is_built and is_proven(causes) and not (new.reloaded or new.is_derived or new.foreign or new.cuts):
                yield self.edit("rerendered", new.placed, new, message=new, causes=tuple(causes))

    def _is_new(self, message: Message) -> bool:
        return self.first_sent[message.identity] >= (self.before.first_try or self.before.tick) and not message.replies

    @cached_property
    def _unsent_messages(self) -> list[Message]:
        """Messages ahead of the reply that no request has carried."""
        slots = {message.slot for message in self.matches.values()}
        unsent = [message for message in self.prefix if self.first_sent[message.identity] == self.after.tick]
        began = min((self.first_sent[message.identity] for message in self.old), default=0)
        ours = [message for message in unsent if all(tick < began for tick in message.replies)]
        ours = [message for message in ours if not message.foreign and message.identity not in self.forgotten]
        return [message for message in ours if message.slot not in slots and not self._is_doubtful(message)]

    def _is_doubtful(self, message: Message) -> bool:
        """Whether the message is optional and is rebuilt by a converter, or belongs to an error or retry path."""
        answered_later = self.reply_at is not None and max(self.new[self.reply_at].replies) > self.before.tick
        in_handler = bool(message.placed.inside(ir.Handler))
        return message.maybe and (message.is_derived or answered_later or in_handler)

    def _missing(self) -> Iterator[Message]:
        slots = {message.slot for message in self.matches}
        # A message that preceded an untraced history and is now gone began its own history on another path.
        start = max((message.slot for message in self.matches if message.foreign), default=0)
        for old in (message for message in self.old if message.slot >= start):
            is_kept = old in self.matches or (old.slot in slots and not self._is_new(old))
            if not (is_kept or old.foreign or old.identity in self.forgotten or (old.maybe and old.is_derived)):
                yield old

    def _loss(self, old: Message) -> Edit | None:
        later = next(
            (self.matches[message] for message in self.old if message.slot > old.slot and message in self.matches), None
        )
        at = later or self.new[self.reply_at or 0]
        rebuilt = next((stranger for stranger in self._unsent_messages if stranger.node is old.node), None)
        if rebuilt and later:
            causes = tuple(fresh(old.content_origins, rebuilt.content_origins, self.after))
            return self.edit("rerendered", _content_site(rebuilt), rebuilt, message=rebuilt, causes=causes)
        if old.replies or old.has("tool_result") or old.role == "tool":
            # Keeping only the final text of each turn is common, and harmless unless thinking follows.
            is_harmful = first_thinking(self.new[self.new.index(at) :])
            return self.edit("cut", at.filtered_by, at, message=at) if is_harmful and at.filtered_by else None
        if stored := next(
            (stranger for stranger in reversed(self._unsent_messages) if stranger.role == old.role), None
        ):
            # An attachment has to be sent, so the place to fix is where it is stored.
            site = _content_site(stored if old.has("image", "document") else old)
            return self.edit("stored-otherwise", site, at, message=old, stored=stored)
        return self.edit("dropped", old.placed, at, message=old)

    def _inserted(self) -> Iterator[Edit]:
        # Where one path keeps the history and another reads it back, the trace has each reply in two places.
        is_mixed = any(
            a.replies and (a.replies, a.node) == (b.replies, b.node) and b.slot > a.slot + 1
            for a, b in combinations(self.old, 2)
        )
        for message in (stranger for stranger in self._unsent_messages if not (is_mixed and stranger.maybe)):
            yield self.edit("inserted", message.placed, message, message=message)
        counts = Counter(message.identity for message in self.old)
        certain = [old for old, new in self.matches.items() if not (old.maybe or new.maybe or counts[old.identity] > 1)]
        order = [self.new.index(new) for old in certain if (new := self.matches[old]).identity is old.identity]
        if len(set(order)) == len(order) and order != sorted(order):
            yield self.edit("inserted", self.after.node.keyword("messages") or self.after.node, None)


def _has_tools(message: Message) -> bool:
    return message.has(*TOOL_BLOCKS)


def _content_site(message: Message) -> Node:
    return message.content_node or message.node
