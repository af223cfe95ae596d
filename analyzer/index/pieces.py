"""Digests of the parts of a file, so that a trace outlives a change to a function that it never entered.

A file is its pieces, which are the long functions and bodies, and its outline, which is all the rest of its code.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import lru_cache

from prefixlint.analyzer.frontend.source.contents import digest_of
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.frontend.syntax.trees import Tree

COMMA = re.compile(r"[\s\\]*,")
COMPUTED_DEFAULT = re.compile(r"= *(?!None\b|True\b|False\b)[^\d\s'\"]")


@lru_cache(maxsize=50_000)
def is_plain_function(statement: Node) -> bool:
    """Whether its defaults are literals, and so the same whenever it is defined."""
    return statement.kind == "def" and not COMPUTED_DEFAULT.search(re.split(r":\s*\n", statement.code, maxsplit=1)[0])


@lru_cache(maxsize=5_000)
def outline(tree: Tree) -> str:
    # A statement's node ends ahead of a last comma, which can make a tuple.
    statements = ((kid.start, _end(tree, kid)) for kid in tree.kids)
    edges = sorted(edge for span in (*tree.pieces, *statements) for edge in span)
    heads = [(kid.text, is_plain_function(kid)) for kid in tree.kids]
    # A piece lies within a statement, so its edges pair up with that statement's, or with its neighbour's.
    return _digest(tree, zip(edges[::2], edges[1::2], strict=True), heads)


def _end(tree: Tree, statement: Node) -> int:
    comma = COMMA.match(tree.source.text, statement.end)
    return comma.end() if comma else statement.end


def number_at(tree: Tree, offset: int) -> int | None:
    """Of the piece that holds this character."""
    number = bisect_right(tree.pieces, offset, key=lambda span: span[0]) - 1
    return number if number >= 0 and offset < tree.pieces[number][1] else None


def piece(tree: Tree, number: int) -> str:
    return _digest(tree, tree.pieces[number : number + 1])


def spelling(tree: Tree, word: str) -> str:
    """Of the pieces that have this word, and their numbers."""
    having = {at: span for at, span in enumerate(tree.pieces) if tree.source.text.find(word, *span) >= 0}
    return _digest(tree, having.values(), list(having))


def _digest(tree: Tree, spans: Iterable[tuple[int, int]], more: object = None) -> str:
    texts = [str(more), *(tree.source.text[start:end] for start, end in spans)]
    return digest_of("\0".join(texts).encode(errors="surrogatepass"))
