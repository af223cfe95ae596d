"""What judging a part yields."""

import ast
from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    """Each has the name of the rule that reports it."""

    CUT = "history-truncated"
    COMPACTION = "history-compacted"
    REWRITE = "history-rewritten"
    INSERT = "history-inserted"
    EPHEMERAL = "ephemeral-message"
    DROPPED = "thinking-dropped"
    VOLATILE = "system-volatile"
    REASSIGNED = "system-reassigned"
    TOOLS = "tools-changed"


PARTS = {Kind.REASSIGNED: "the system prompt", Kind.VOLATILE: "the system prompt", Kind.TOOLS: "the list of tools"}


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    node: ast.AST
    what: str
    related: tuple[tuple[ast.AST, str], ...] = ()
    cause: object = None
    """Verdicts of one kind that share it are one edit. By default it is the function."""
    is_clock: bool = False
    doubt: str = ""
    """What was not shown, if it is a guess."""
    is_traceable: bool = True
    """Whether a complete trace would see it too."""
    assumes: tuple[str, ...] = ()
