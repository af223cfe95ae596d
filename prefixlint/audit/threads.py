"""Separates interleaved conversations: finds the request that each one continues."""

from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import pairwise

from prefixlint.audit.capture import Sent, Turn

MAX_BYTES = 150_000_000
MAX_CANDIDATES = 50
UNCHECKED = "could not be checked, since earlier requests were forgotten to bound memory"


class Threads:
    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self.max_bytes = max_bytes
        self.size = 0
        self.open: dict[Sent, list[Hashable]] = {}
        self.closed: dict[Sent, list[Hashable]] = {}
        """Requests that were continued. They are kept in case of a branch or a retry, and are evicted first."""
        self.index: dict[Hashable, dict[Sent, None]] = {}
        self.conversations = 0
        self.forgotten = 0
        self.was_full = False
        self.unchecked = 0
        """How many requests replay a reply whose own request may have been evicted."""

    def predecessor(self, sent: Sent) -> Sent | None:
        found = self._answered(sent) or self._extended(sent) or self._overlapping(sent) or self._opened_alike(sent)
        self.conversations += found is None
        self.unchecked += found is None and self.was_full and any(turn.role == "assistant" for turn in sent.turns)
        sent.conversation = found.conversation if found else self.conversations
        if found and not found.continued and not sent.error:
            found.continued = True
            self.closed[found] = self.open.pop(found)
        return found

    def summariser(self, sent: Sent) -> Sent | None:
        """The request whose reply was the on-demand compaction block in `sent`."""
        tokens = [part.token for turn in sent.turns for part in turn.parts if part.kind == "compaction" and part.token]
        return next((request for token in tokens[-1:] for request in self._under(("reply", token))), None)

    def _under(self, key: Hashable) -> list[Sent]:
        return list(self.index.get(key, ()))

    def _answered(self, sent: Sent) -> Sent | None:
        """The request whose recorded reply is the last assistant turn in `sent`."""
        for at, turn in reversed(list(enumerate(sent.turns))):
            if turn.role == "assistant":
                # A mock gives every reply the same signature, so try the most exact key first.
                keys = [
                    (sent.prefixes[at - 1], turn.digest, *_tokens(turn)),
                    *_tokens(turn),
                    (sent.prefixes[at - 1], turn.digest),
                ]
                return next((request for key in keys for request in reversed(self._under(("reply", key)))), None)
        return None

    def _extended(self, sent: Sent) -> Sent | None:
        """A request with no recorded reply whose messages are exactly those before the last assistant turn."""
        last = max((at for at, turn in enumerate(sent.turns) if turn.role == "assistant"), default=0)
        options = (
            [request for request in self._under(("whole", sent.prefixes[last - 1])) if not request.reply]
            if last
            else []
        )
        return max(
            options,
            key=lambda request: (request.setup == sent.setup, not request.continued, request.line),
            default=None,
        )

    def _overlapping(self, sent: Sent) -> Sent | None:
        votes = Counter(request for key in _shared_keys(sent) for request in self._under(key))
        return max(votes, key=lambda request: (votes[request], request.line), default=None)

    def _opened_alike(self, sent: Sent) -> Sent | None:
        """Matches a second request to a first one by their opening messages, since the first replays no reply."""
        if sum(turn.role == "assistant" for turn in sent.turns) != 1:
            return None
        options = [request for turn in sent.turns[:3] for request in self._under(("opening", turn.digest))]
        options = [
            request
            for request in options
            if not request.continued and not request.reply and request.setup == sent.setup
        ]
        return options[-1] if options else None

    def remember(self, sent: Sent) -> None:
        keys: list[Hashable] = [("whole", sent.prefixes[-1]), *_shared_keys(sent)]
        if sent.reply:
            place, tokens = (sent.prefixes[-1], sent.reply.digest), _tokens(sent.reply)
            keys += [("reply", key) for key in dict.fromkeys([(*place, *tokens), *tokens, place])]
        if sent.reply and sent.reply.thinking:
            # A short window that strips the thinking shares only the last question and its answer with this request.
            questions = [turn for turn in sent.turns if turn.role == "user"]
            keys += [(question.digest, sent.reply.digest) for question in questions[-1:]]
        if all(turn.role != "assistant" for turn in sent.turns):
            keys += [("opening", turn.digest) for turn in sent.turns]
        for key in keys:
            holders = self.index.setdefault(key, {})
            holders[sent] = None
            if len(holders) > MAX_CANDIDATES:
                del holders[next(iter(holders))]
        self.open[sent] = keys
        self.size += sent.size
        while self.size > self.max_bytes:
            self._forget()

    def _forget(self) -> None:
        self.was_full = True
        self.forgotten += not self.closed
        group = self.closed or self.open
        sent = next(iter(group))
        self.size -= sent.size
        for key in group.pop(sent):
            self.index.get(key, {}).pop(sent, None)
            if not self.index.get(key):
                self.index.pop(key, None)


def _tokens(turn: Turn) -> list[str]:
    return [part.token for part in (*turn.thinking, *turn.parts) if part.token]


def _shared_keys(sent: Sent) -> Iterator[Hashable]:
    """Keys that only requests of the same conversation share. The last few turns are enough."""
    for question, answer in pairwise(sent.turns[-8:]):
        if answer.role == "assistant":
            yield next(iter(_tokens(answer)), (question.digest, answer.digest))
