"""Hands text to parser processes, which start only when something must be parsed."""

from prefixlint.analyzer.source.children import Children
from prefixlint.analyzer.source.limits import CRASHED, PARSE_SECONDS
from prefixlint.analyzer.source.text import Unreadable

PARSERS = Children("prefixlint.analyzer.syntax.worker")


def parse(text: str) -> bytes:
    """JSON: the lowered tree, or a string that says why there is none."""
    try:
        with PARSERS.borrowed() as parser:
            answer: str = parser.exchange(text, PARSE_SECONDS)
    except EOFError:
        raise Unreadable(CRASHED) from None
    return answer.encode()
