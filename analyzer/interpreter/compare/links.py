"""Groups requests into conversations. A request continues the one whose reply it replays."""

from collections.abc import Sequence
from itertools import product

from prefixlint.analyzer.interpreter.compare.matching import same_message
from prefixlint.analyzer.model import Request

Step = tuple[Request, Request]


def steps(requests: Sequence[Request]) -> list[Step]:
    by_tick = {request.tick: request for request in requests}
    ancestors: dict[Request, set[Request]] = {}
    latest: dict[object, Request] = {}
    found = []
    for request in requests:
        ticks = sorted({tick for message in request.messages for tick in message.replies})
        replayed = [by_tick[tick] for tick in ticks if tick in by_tick and _shares(by_tick[tick], request)]
        sources = {(request.node, request.stack, message.foreign) for message in request.messages if message.foreign}
        replayed = replayed or sorted(
            {latest[source] for source in sources if source in latest}, key=lambda earlier: earlier.tick
        )
        latest.update(dict.fromkeys(sources, request))
        older = {ancestor for parent in replayed for ancestor in ancestors[parent]}
        ancestors[request] = older | set(replayed)
        found += [(parent, request) for parent in replayed if parent not in older]
    return found


def _shares(before: Request, after: Request) -> bool:
    return any(
        same_message(old, new, after) or (new.content_origins < old.content_origins and old.has("image", "document"))
        for old, new in product(before.messages, after.messages)
    )


def is_possible(before: Request, after: Request) -> bool:
    """Whether both requests can occur in one run.

    A test on unchanged inputs goes the same way throughout a run, though the trace takes both arms each time.
    """
    taken = {fork.place: fork for fork in before.forks}
    again = {fork.place: fork for fork in after.forks if fork.place in taken}
    return not any(fork.arm != taken[place].arm and fork.causes <= taken[place].causes for place, fork in again.items())


def groups(requests: Sequence[Request], links: Sequence[Step]) -> list[list[Request]]:
    """Group the requests that are linked, or that are made at the same site with the same call stack."""
    leader: dict[object, object] = {}

    def find(item: object) -> object:
        while leader.setdefault(item, item) != item:
            item = leader[item]
        return item

    for first, second in [*links, *((request, (request.node, request.stack)) for request in requests)]:
        leader[find(first)] = find(second)
    found: dict[object, list[Request]] = {}
    for request in requests:
        found.setdefault(find(request), []).append(request)
    return list(found.values())
