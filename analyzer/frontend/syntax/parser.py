"""Hands text to parser processes, which start only when something must be parsed."""

from prefixlint.analyzer.frontend.source.children import Children
from prefixlint.analyzer.frontend.source.limits import CRASHED
from prefixlint.analyzer.frontend.source.text import Unreadable
from prefixlint.analyzer.frontend.syntax.node import Hole

PARSERS = Children("prefixlint.analyzer.frontend.syntax.worker")


def parse(text: str, holes: list[Hole] | None) -> bytes:
    """JSON: the lowered tree with its holes, or a string that says why there is none."""
    try:
        with PARSERS.borrowed() as parser:
            answer: str = parser.exchange((text, holes))
    except EOFError:
        raise Unreadable(CRASHED) from None
    return answer.encode()
