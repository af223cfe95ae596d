"""Finds how `system` or `tools` differs between one request and the next."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.interpreter.compare.matching import fresh, is_proven
from prefixlint.analyzer.libraries.catalog.volatility import ALWAYS_NEW
from prefixlint.analyzer.model import Edit, Prompt, Request, first_thinking
from prefixlint.analyzer.origins import NO_ORIGINS, UNORDERED, Origin, Origins, causes, literals, of_kind, without

PICKS = (ir.Str, ir.FString, ir.Name, ir.Access, ir.IfExp, ir.BinOp)


def edits(before: Request, after: Request) -> Iterator[Edit]:
    for part in ("system", "tools"):
        old, new = getattr(before, part), getattr(after, part)
        if old.known and new.known and _is_unpacked(new, after):
            found = _compare(part, _own(old, before), _own(new, after), before, after)
            yield from (edit for edit in found if edit.kind == "system-volatile")
        elif old.known and new.known:
            yield from _compare(part, old, new, before, after)
        elif part == "system" and before.node is not after.node and (own := _own_text(new if new.known else old)):
            yield Edit("system-replaced", own, after, first_thinking(after.messages), before, unproven=True)


def _own_text(prompt: Prompt) -> Node | None:
    """Where a prompt is written, if it is one string in a function, as that of a side call often is."""
    texts = [origin.node for origin in of_kind(prompt.origins, ["literal"])] if prompt.known else []
    return (
        texts[0]
        if len(texts) == 1 and texts[0] and isinstance(texts[0], ir.Str) and texts[0].inside(ir.FunctionDef)
        else None
    )


def _own(prompt: Prompt, request: Request) -> Prompt:
    """The prompt without the origins that may have been extracted from the messages."""
    said = NO_ORIGINS.union(*(message.content for message in request.messages))
    return replace(prompt, origins=without(prompt.origins - said, ["choice", "length"]))


def _is_unpacked(prompt: Prompt, request: Request) -> bool:
    """Whether the prompt is unknown because an adapter extracted it from an untraced message list."""
    untraced = (origin for message in request.messages if message.foreign for origin in message.content)
    return not request.replays and not prompt.origins.isdisjoint(of_kind(untraced, ["untraced"]))


def _is_left_to_caller(part: str, bare: Request, other: Request) -> bool:
    """Whether `bare` is in a wrapper that can pass this argument, which means that the caller left it out."""
    wrapper = bare.node.scope
    stores = (key.parent for key in wrapper.spelling(part) if isinstance(key, ir.Str))
    return wrapper is not other.node.scope and any(isinstance(store, ir.Subscript) for store in stores)


def _omitting_call(part: str, request: Request) -> Node:
    """The nearest call on the way to a request that does not hand this argument on."""
    return next((call for call in reversed(request.stack) if not call.keyword(part)), request.node)


def _compare(part: str, old: Prompt, new: Prompt, before: Request, after: Request) -> Iterator[Edit]:
    edit = partial(Edit, request=after, before=before, thinking=first_thinking(after.messages))
    site = after.node.keyword(part) or after.node
    # With different call stacks, only a choice on the side without the argument counts; with the same, any does.
    deciding = (old if new.given else new).origins if before.stack != after.stack else old.origins | new.origins
    if old.given != new.given and not of_kind(deciding, ["choice"]):
        bare, other = (before, after) if new.given else (after, before)
        if before.node is after.node and before.stack != after.stack:
            yield edit(f"{part}-replaced", _parting(before, after))
        elif _is_left_to_caller(part, bare, other) and before.stack != after.stack:
            yield edit(f"{part}-replaced", _omitting_call(part, bare))
        else:
            yield edit(f"{part}-omitted", bare.node)
        return
    volatile = _by_site(fresh(old.origins, new.origins, after), new, site, after)
    chosen = _choices(old.origins, new.origins, after)
    if any(is_proven(reasons) for _, reasons in chosen):
        volatile = {node: found for node, found in volatile.items() if is_proven(found)}
    if any(is_proven(reasons) and _sets_field(choice, new) for choice, reasons in chosen):
        # A builder that runs only when some code sets the field again is not at fault. That code is.
        volatile = {
            node: found for node, found in volatile.items() if new.assigned and node.scope is new.assigned.scope
        }
    for node, found in volatile.items():
        kind = "replaced" if _is_kept(found, chosen) else "volatile"
        if kind == "replaced" and node is after.node:
            continue  # The choice below has a better place than the whole request.
        yield edit(
            f"{part}-{kind}", node, causes=tuple(found), unproven=not is_proven(found), related=_trail(node, found, new)
        )
    for choice, reasons in chosen:
        if choice.node and not _explains(volatile, choice):
            found_at = partial(edit, causes=tuple(reasons), unproven=not is_proven(reasons))
            if choice.entry and _is_upstream(choice.node, choice.entry):
                yield found_at(f"{part}-volatile", choice.entry, related=((choice.node, "changed here"),))
            else:
                related = ((choice.entry, "put into the prompt here"),) if choice.entry else ()
                yield found_at(f"{part}-chosen", choice.node, related=related, decided=choice.tick - before.tick)
    if not volatile and not chosen and literals(old.origins) != literals(new.origins):
        yield edit(f"{part}-replaced", _new_text(old, new, before, after) or site, unproven=_may_be_same(old, new))
    for origin in of_kind(new.origins - old.origins, UNORDERED):
        is_reloaded = any(message.reloaded or message.foreign for message in after.messages)
        if origin.node:
            kind = "tools-order" if part == "tools" and origin in new.order else "order"
            yield edit(kind, origin.node, causes=(origin,), unproven=origin.kind == "set" and not is_reloaded)


def _sets_field(choice: Origin, prompt: Prompt) -> bool:
    return bool(choice.node and prompt.assigned and choice.node.statement is prompt.assigned.statement)


def _may_be_same(old: Prompt, new: Prompt) -> bool:
    """Whether the texts may be equal: joined text has the pieces of every branch, so an extra piece proves nothing."""
    was, now = literals(old.origins), literals(new.origins)
    return (was < now or now < was) and all(of_kind(prompt.origins, ["choice", "skipped"]) for prompt in (old, new))


def _is_upstream(write: Node, entry: Node) -> bool:
    """Whether to report the edit at `entry`, where the data enters the prompt, and not at `write`.

    Data that a prompt shows may be written in many places, so showing it is the edit, unless the write picks a text.
    """
    statement = write.statement
    is_pick = isinstance(statement, (ir.Assign, ir.AnnAssign)) and isinstance(statement.value, PICKS)
    is_item = isinstance(statement, ir.Assign) and isinstance(statement.target, ir.Subscript)
    return write.scope is not entry.scope and (is_item or not is_pick)


def _by_site(found: list[Origin], prompt: Prompt, fallback: Node, request: Request) -> dict[Node, list[Origin]]:
    """Group origins by the node at which to report them.

    A clock is reported where it is read. Anything else, or a clock in a tool result, is reported where it enters the
    prompt.
    """
    sites: dict[Node, list[Origin]] = {}
    for origin in found:
        placed = next((node for origins, node in prompt.items if origin in origins), None)
        is_result = any(message.role == "tool" and origin in message.content for message in request.messages)
        is_own = origin.kind in ALWAYS_NEW and not is_result and not _is_in_helper(origin, request)
        site = origin.node if is_own else origin.entry or placed
        sites.setdefault(site or (origin.node if fallback is request.node else None) or fallback, []).append(origin)
    return sites


def _is_in_helper(clock: Origin, request: Request) -> bool:
    """Whether the clock is read in a helper that builds no text, such as `utc_now` or one that stamps a record."""
    function = clock.node.scope if clock.node else None
    if function is None or clock.entry is None or any(node.scope is function for node in (clock.entry, *request.stack)):
        return False
    is_unpacked = any(
        isinstance(node, ir.DoubleStar) for node in clock.entry.walk()
    )  # With `**`, the line that builds the prompt does not show the clock.
    writes_text = any(isinstance(node, (ir.FString, ir.BinOp)) for node in function.walk())
    return isinstance(function, ir.FunctionDef) and not is_unpacked and not writes_text


def _is_kept(found: list[Origin], chosen: list[tuple[Origin, list[Origin]]]) -> bool:
    """Whether the text was set once and stays, rather than being read for each request."""
    return all(origin.kind == "input" for origin in found) and any(of_kind(why, ["event"]) for _, why in chosen)


def _trail(site: Node, found: list[Origin], prompt: Prompt) -> tuple[tuple[Node, str], ...]:
    read = [(origin.node, "read here") for origin in found if origin.node and origin.node is not site]
    placed = [(node, "put into the prompt here") for origins, node in prompt.items if not origins.isdisjoint(found)]
    spliced = [
        (origin.entry, "put into the prompt here") for origin in found if origin.entry and origin.kind in ALWAYS_NEW
    ]
    return tuple(dict.fromkeys([*read[:2], *placed[:1], *spliced[:1]]))


def _choices(old: Origins, new: Origins, after: Request) -> list[tuple[Origin, list[Origin]]]:
    """Branches that were decided again, on something that changes, and that lead to different text."""
    decided_on = causes(of_kind(old, ["choice"]))
    found = {}
    for choice in of_kind(new - old, ["choice"]):
        reasons = fresh(decided_on, choice.causes, after)
        twins = [origin for origin in of_kind(old | new, ["choice"]) if origin.node is choice.node]
        if reasons and any(twin.differs and twin.differs() for twin in twins):
            found[choice.node] = choice, reasons
    return list(found.values())


def _explains(volatile: dict[Node, list[Origin]], choice: Origin) -> bool:
    """Whether a volatile value already explains the choice: `if notes: system += notes` is one edit, not two."""
    assert choice.node
    found = NO_ORIGINS.union(*volatile.values())
    places = [*volatile, *(origin.node for origin in found if origin.node)]
    is_near = any(map(choice.node.statement.contains, places))
    return is_near or not found.isdisjoint(choice.causes)


def _new_text(old: Prompt, new: Prompt, before: Request, after: Request) -> Node | None:
    """The node at which the first new piece of text enters the prompt."""
    swaps = [
        assignment for assignment in (old.assigned, new.assigned) if assignment and assignment.scope.text != "__init__"
    ]
    if swaps and old.assigned is not new.assigned and before.stack != after.stack:
        return min(swaps, key=lambda node: node.order)
    if before.node is not after.node or before.stack != after.stack:
        own = [text for prompt in (old, new) if (text := _own_text(prompt))]
        return own[0] if len(own) == 1 and before.node is not after.node else _parting(before, after)
    arms = {fork.place: fork.arm for fork in before.forks}
    for call, _ in (fork.place for fork in after.forks if arms.get(fork.place, fork.arm) != fork.arm):
        if call in after.stack:  # The same call dispatched to a different object each time.
            return call
    added = of_kind(new.origins - old.origins, ["literal"])
    placed = (node for origins, node in new.items if not origins.isdisjoint(added))
    return next(placed, None) or next((origin.entry or origin.node for origin in added), None)


def _parting(before: Request, after: Request) -> Node:
    """The call at which the stacks of two requests diverge. Of the two candidates, the later in the file is chosen."""
    pairs = zip((*before.stack, before.node), (*after.stack, after.node), strict=False)
    calls = [pair for pair in pairs if pair[0] is not pair[1] and all(isinstance(node, ir.Call) for node in pair)]
    return max(calls[0] if calls else (before.node, after.node), key=lambda node: node.order)
