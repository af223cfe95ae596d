"""The parser process: text in, JSON out. A crash here costs one file."""

import faulthandler
import gc
import json
import warnings

import libcst

from prefixlint.analyzer.frontend.source.children import receive, send
from prefixlint.analyzer.frontend.source.limits import PARSE_SECONDS, check_shape, with_deep_stack
from prefixlint.analyzer.frontend.source.text import Unreadable
from prefixlint.analyzer.frontend.syntax.lower import lower
from prefixlint.analyzer.frontend.syntax.node import Hole
from prefixlint.analyzer.frontend.syntax.skeleton import holes_of


def answer(text: str, holes: list[Hole] | None) -> str:
    """The lowered tree with its holes, or a string that says why there is none. A whole file comes with no holes."""
    try:
        if holes is None:
            check_shape(text)
            holes = holes_of(text)
        return json.dumps([lower(text, holes), holes], separators=(",", ":"))
    except libcst.ParserSyntaxError as error:
        if holes:
            return answer(text, [])  # For the true number of the line.
        return json.dumps(f"syntax error near line {error.raw_line}: {error.message.splitlines()[0][:120]}")
    except (Unreadable, SyntaxError, ValueError, RecursionError, libcst.CSTValidationError) as error:
        return json.dumps(f"cannot be parsed: {error}")


def serve() -> None:
    warnings.simplefilter("ignore")  # Invalid escapes in the user's strings are not ours to report.
    gc.disable()  # Trees have no cycles, and collection takes a quarter of the parse.
    while True:
        text, holes = receive()
        faulthandler.dump_traceback_later(PARSE_SECONDS, exit=True)
        facts = answer(text, holes)
        faulthandler.cancel_dump_traceback_later()
        send(facts)


def main() -> None:
    with_deep_stack(serve)
