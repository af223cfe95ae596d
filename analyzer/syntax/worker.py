"""The parser process: text in, JSON out. A crash here costs one file."""

import gc
import json
import warnings

import libcst

from prefixlint.analyzer.source.children import receive, send
from prefixlint.analyzer.source.limits import check_shape, with_deep_stack
from prefixlint.analyzer.source.text import Unreadable
from prefixlint.analyzer.syntax.skeleton import outline


def answer(text: str) -> str:
    """The lowered tree, or a string that says why there is none."""
    try:
        check_shape(text)
        return json.dumps(outline(text), separators=(",", ":"))
    except libcst.ParserSyntaxError as error:
        return json.dumps(f"syntax error near line {error.raw_line}: {error.message.splitlines()[0][:120]}")
    except (Unreadable, SyntaxError, ValueError, RecursionError, libcst.CSTValidationError) as error:
        return json.dumps(f"cannot be parsed: {error}")


def serve() -> None:
    warnings.simplefilter("ignore")  # Invalid escapes in the user's strings are not ours to report.
    gc.disable()  # Trees have no cycles, and collection takes a quarter of the parse.
    while True:
        send(answer(receive()))


def main() -> None:
    with_deep_stack(serve)
