"""The replies of `--provoke`, which push a program down the rare paths where prefix edits tend to be."""

import ast
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from prefixlint.analyzer.contract import wire
from prefixlint.analyzer.contract.wire import Json
from prefixlint.runtime.scenario import Reply

SERVER_TOOL = re.compile(r"web_search|web_fetch")
SUMMARY = "The stand-in's summary."
FILLER = " It goes on at length." * 2_000
FIRST_USAGE, MOST_USAGE = 25_000, 5_000_000
MIN_REPLIES = 2
"""How many replies a history needs before an edit has thinking after it to invalidate."""


class Provoker:
    def __init__(self) -> None:
        self.has_failed = self.has_paused = False

    def reply(self, body: Json, stack: Sequence[Sequence[Any]], plain_text: str | None) -> Reply:
        """Picks the next reply. `plain_text` is None if the reply must fit a schema."""
        replies = _replies(body)
        if replies >= MIN_REPLIES and not self.has_failed and _is_guarded(stack):
            self.has_failed = True
            return Reply(error=529)
        pause = bool(not self.has_paused and replies and server_tool(body) and body["messages"][-1]["role"] == "user")
        self.has_paused |= pause
        summary = SUMMARY if compaction_edit(body) and replies >= MIN_REPLIES else None
        return Reply(plain_text and plain_text + FILLER, input_tokens=usage(body), pause=pause, compaction=summary)


def usage(body: Json) -> int:
    """The input tokens to report. They triple with each reply in the history, and so fall when it is cut."""
    return int(min(FIRST_USAGE * 3 ** _replies(body), MOST_USAGE))


def _replies(body: Json) -> int:
    """The number of assistant messages since the last compaction."""
    count = 0
    for message in (message for message in body["messages"] if message["role"] == "assistant"):
        count = 1 if any(block["type"] == "compaction" for block in wire.blocks(message["content"])) else count + 1
    return count


def server_tool(body: Json) -> str | None:
    return next((tool["name"] for tool in body.get("tools") or () if SERVER_TOOL.match(tool.get("type") or "")), None)


def compaction_edit(body: Json) -> Json | None:
    edits = (body.get("context_management") or {}).get("edits") or ()
    return next((edit for edit in edits if edit["type"].startswith("compact")), None)


def _is_guarded(stack: Iterable[Sequence[Any]]) -> bool:
    """Whether the request is inside a `try` that may catch an API error. An uncaught error would only end the run."""
    return any(first <= line <= last for path, line, _ in stack for first, last in _guarded_lines(path))


@cache
def _guarded_lines(path: str) -> list[tuple[int, int]]:
    try:
        nodes = ast.walk(ast.parse(Path(path).read_bytes()))
    except (OSError, SyntaxError, ValueError):
        return []
    tries = (node for node in nodes if isinstance(node, ast.Try) and any(map(_may_catch, node.handlers)))
    return [(statement.body[0].lineno, statement.body[-1].end_lineno or statement.lineno) for statement in tries]


def _may_catch(handler: ast.ExceptHandler) -> bool:
    caught = ast.unparse(handler.type) if handler.type else "Exception"
    return bool(re.search(r"Exception|API(Status)?Error|AnthropicError|Overloaded|HTTP\w*Error", caught))
