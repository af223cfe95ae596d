"""`# prefixlint: ignore[rule] reason` and `# prefixlint: ignore-file[rule]`."""

import re
from dataclasses import dataclass

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node

MARK = b"prefixlint:"
COMMENT = re.compile(r"#[ \t]*prefixlint:[ \t]*(ignore-file|ignore)(?![\w-])(?:[ \t]*\[([^\]\r\n]*)\]?)?")


@dataclass(frozen=True)
class Suppression:
    node: Node
    rules: tuple[str, ...]
    """The rules to suppress. An empty tuple means all rules."""
    whole_file: bool

    def covers(self, rule: str, node: Node) -> bool:
        if node.source is not self.node.source or (self.rules and rule not in self.rules):
            return False
        if self.whole_file:
            return True
        source, statement = node.source, node.statement
        is_compound = any(isinstance(kid, ir.Block) for kid in statement.kids)
        start, end = source.line_start(statement.start), source.line_end((node if is_compound else statement).end)
        at = self.node.start
        if source.text[source.line_start(at) : at].strip():
            return start <= at <= end
        below = source.next_line(at)
        while source.text[below : source.line_end(below)].lstrip().startswith("#"):
            below = source.next_line(below)
        return start <= below <= end


def suppressions(tree: Node) -> list[Suppression]:
    matches = list(COMMENT.finditer(tree.source.text))
    strings = [node for node in tree.around([match.start() for match in matches]) if isinstance(node, ir.Str)]
    return [
        Suppression(
            ir.Comment(tree.source, match[0], *match.span(), []),
            tuple(filter(None, (name.strip() for name in (match[2] or "").split(",")))),
            match[1] == "ignore-file",
        )
        for match in matches
        if not any(string.start <= match.start() < string.end and "prefixlint:" in string.text for string in strings)
    ]
