"""The result of judging a part of a conversation."""

import ast
from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    """The kinds of edit. Each value is the name of the rule that reports it."""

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
    """Verdicts of one kind with the same cause are reported as one edit. The default is the node's function."""
    is_clock: bool = False
    doubt: str = ""
    """The condition that could not be proven, if the verdict is a guess."""
    is_traceable: bool = True
    """Whether a complete trace would find this edit too."""
    assumes: tuple[str, ...] = ()
