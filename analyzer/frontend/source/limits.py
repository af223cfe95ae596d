"""Limits on input, checked before the parser can run out of time, memory or stack."""

import re
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

from prefixlint.analyzer.frontend.source.text import Unreadable

T = TypeVar("T")

MAX_BYTES = 2_000_000
MAX_NOTEBOOK_BYTES = 100_000_000
MAX_NESTING = 200
MAX_CHAIN = 3_000
MAX_BRANCHES = 10_000
STACK_BYTES = 255 * 1024 * 1024
"""CPython on Windows refuses 256 MiB and more."""
FRAME_WORDS = 2**19
TOKEN = re.compile(
    r"""#[^\r\n]*|"{3}(?:[^"\\]+|\\.|"(?!""))*(?:"{3}|\\?\Z)|'{3}(?:[^'\\]+|\\.|'(?!''))*(?:'{3}|\\?\Z)"""
    r"""|"(?:[^"\\\n]+|\\.)*"?|'(?:[^'\\\n]+|\\.)*'?|\\\r?\n|[][(){},\r\n+\-*/%|&.~]|\b(?:and|or|not|if|elif|lambda|await|yield)\b""",
    re.S,
)


def check_size(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise Unreadable(f"larger than the limit of {limit // 1_000_000} MB")


def check_shape(text: str) -> None:
    """Refuse brackets nested too deeply, and one expression with too many operators or adjacent strings."""
    chains, tokens = [[0, 0]], TOKEN.findall(text)
    if tokens.count("elif") > MAX_BRANCHES:
        raise Unreadable(f"it has more `elif` branches than the limit of {MAX_BRANCHES}")
    for token in tokens:
        first = token[0]
        if first in "([{":
            chains.append([0, 0])
            if len(chains) > MAX_NESTING + 1:
                raise Unreadable(f"brackets are nested deeper than the limit of {MAX_NESTING}")
        elif first in ")]}":
            chains = chains[:-1] or chains
        elif first == "," or (first in "\r\n" and len(chains) == 1):
            chains[-1] = [0, 0]
        elif first not in "#\r\n\\":
            chains[-1][first in "'\""] += 1
            if max(chains[-1]) > MAX_CHAIN:
                raise Unreadable(f"one expression has more parts than the limit of {MAX_CHAIN}")


def deep_thread(work: Callable[[], None]) -> threading.Thread:
    """Starts `work` where a deep tree or call chain cannot overflow the stack."""

    def run() -> None:
        work()

    # CPython maps memory for frames 16 kB at a time and unmaps it on return, so deep calls spend their time in the
    # kernel. One large frame makes it map twice that size, and the calls above it fit in the rest.
    run.__code__ = run.__code__.replace(co_stacksize=FRAME_WORDS)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))
    usual = threading.stack_size(STACK_BYTES)
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    threading.stack_size(usual)
    return thread


def with_deep_stack(work: Callable[[], T]) -> T:
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    deep_thread(run).join()
    if errors:
        raise errors[0]
    return results[0]
