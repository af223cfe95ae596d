"""Checks that each reply is sent back as it was received."""

from collections.abc import Iterator
from itertools import pairwise

from prefixlint.analyzer.contract.models import THINKING
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.libraries.models.llm.replies import BLOCKS
from prefixlint.analyzer.model import Edit, Message, Request
from prefixlint.analyzer.origins import of_kind

ALL_THINKING = {at for at, kind in enumerate(BLOCKS) if kind in THINKING}


def edits(before: Request, after: Request) -> Iterator[Edit]:
    for message in after.messages:
        serializers = [origin.node for origin in of_kind(message.content, ["stringified"]) if origin.node]
        if before.tick in message.replies and serializers:
            yield Edit("stringified", serializers[0], after, None, before, message=message)
        elif before.tick in message.replies and not message.lost_thinking:
            yield from _replay(message, before, after)


def _replay(message: Message, before: Request, after: Request) -> Iterator[Edit]:
    places = [block.position for block in message.blocks if block.position is not None]
    kept = [block for block in message.blocks if block.type in THINKING]
    site = _site(message)
    if not kept:
        if message.has("tool_use"):
            yield Edit("thinking-lost", site, after, None, before, message=message)
        return
    if unsigned := next((block.placed for block in kept if block.is_unsigned), None):
        yield Edit("thinking-unsigned", site, after, None, before, ((unsigned, "rebuilt here"),), message=message)
        return
    if any(block.position is None for block in kept):
        return
    related = tuple((block.placed, "only this thinking is kept") for block in kept[:1] if block.placed)
    related += _tests(kept[0].placed)
    if not ALL_THINKING.issubset(places):
        yield Edit("thinking-gap", site, after, message.placed, before, related, message=message)
    elif any(first > second for first, second in pairwise(dict.fromkeys(places))) or _opens_with_text(message):
        yield Edit("regrouped", message.content_node or site, after, message.placed, before, message=message)


def _opens_with_text(message: Message) -> bool:
    """Whether the message starts with rebuilt text. That has no known position, but a reply starts with thinking."""
    first = message.blocks[0]
    written = (
        node for node in (message.content_node.walk() if message.content_node else ()) if isinstance(node, ir.List)
    )
    return (
        first.type == "text"
        and first.position is None
        and any(literal.kids and literal.first is first.placed for literal in written)
    )


def _site(message: Message) -> Node:
    """The node to report: the loop that selects the blocks, or else the content itself."""
    loop = next((block.loop for block in message.blocks if block.loop), None)
    firsts = dict.fromkeys(block.first_loop for block in message.blocks if block.first_loop)
    if loop and firsts and loop.scope is not message.placed.scope and loop not in firsts:
        # `loop` only converts what was kept. Report an earlier loop that selects blocks, or else where they are stored.
        picks = (
            first_loop
            for first_loop in firsts
            for word in ("text", "thinking")
            if any(first_loop.statement.spelling(word))
        )
        return next(picks, message.placed)
    return loop or message.content_node or message.node


def _tests(placed: Node | None) -> tuple[tuple[Node, str], ...]:
    block = placed and placed.inside(ir.Block)
    if block and isinstance(block.parent, ir.If) and (at := block.parent.kids.index(block)) % 2:
        return ((block.parent.kids[at - 1], "picked by this test"),)
    return ()
