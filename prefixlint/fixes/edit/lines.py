"""Finds and deletes the lines of a statement, with its comments and the blank lines around it."""

import re
from collections.abc import Iterator, Sequence

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import syntax
from prefixlint.fixes.edit.plan import Declined, Splice
from prefixlint.fixes.edit.style import starts_line
from prefixlint.fixes.edit.syntax import need, where


def above_comments(statement: Node) -> int:
    source, at = statement.source, statement.source.line_start(statement.start)
    previous = syntax.sibling(statement, -1)
    while at > (previous.end if previous else 0):
        above = source.line_start(at - 1)
        line = source.text[above:at].strip()
        if not line.startswith("#") or line.startswith(("#!", "# prefixlint: next cell")) or "coding" in line:
            break
        at = above
    return at


def require_own_lines(statement: Node) -> None:
    rest = statement.source.text[statement.end : statement.source.line_end(statement.end)].strip()
    need(starts_line(statement) and rest[:1] in "#", f"{where(statement)} shares its line with other code")


def deletions(removed: Sequence[Node]) -> Iterator[Splice]:
    for statement in removed:
        block = statement.parent
        assert block
        if isinstance(block, ir.Module) or not set(block.kids) <= set(removed):
            yield _deleted(statement, removed)
        elif statement is block.first:
            yield _without_branch(block)


def _without_branch(block: Node) -> Splice:
    """Deletes one case of `if kind == "a": ... elif kind == "b": ...`, where no other case would match instead."""
    chain, source = block.parent, block.source
    reason = f"{where(block)} is all its block does"
    if not isinstance(chain, ir.If) or len(chain.kids) % 2:
        raise Declined(reason)
    tests = chain.kids[::2]
    are_cases = all(
        isinstance(test, ir.Compare)
        and test.text == "Equal"
        and isinstance(test.right, ir.Str)
        and syntax.is_pure(test)
        for test in tests
    )
    need(are_cases and len({test.first.code for test in tests}) == 1 and len(tests) > 1, reason)
    at = chain.kids.index(block) // 2
    need(all(source.text[: test.start].endswith("if ") for test in tests), reason)
    if at + 1 < len(tests):
        return Splice(source, tests[at].start, tests[at + 1].start, "")
    return Splice(source, source.line_start(tests[at].start), source.next_line(block.end), "")


def _deleted(statement: Node, removed: Sequence[Node]) -> Splice:
    source, block = statement.source, statement.parent
    assert block
    require_own_lines(statement)
    start, end = source.line_start(statement.start), source.next_line(statement.end)
    if _is_about(source.text[above_comments(statement) : start], removed) or _ends_its_paragraph(statement):
        start = above_comments(statement)
    above = re.search(r"(?:\r?\n[ \t]*)*$", source.text[max(start - 40, 0) : start])
    below = re.match(r"(?:[ \t]*\r?\n)*", source.text[end:])
    assert above and below
    # The blank lines above and below would add up, so remove the shorter run.
    is_first = set(block.kids[: block.kids.index(statement)]) <= set(removed)
    spare = below[0].count("\n") if is_first else min(above[0].count("\n") - 1, below[0].count("\n"))
    for _ in range(spare):
        end = source.next_line(end)
    return Splice(source, start, end, "")


def _ends_its_paragraph(statement: Node) -> bool:
    """Whether the next line is a comment, so that a comment above this statement would be left with no code."""
    source = statement.source
    following = source.next_line(statement.end)
    is_inner = statement.parent is not statement.root  # At the top, it may be a heading or a licence.
    return is_inner and source.text[following : source.line_end(following)].lstrip().startswith("#")


def _is_about(comments: str, removed: Sequence[Node]) -> bool:
    """Whether the comments name a function that is removed, and so should be removed too."""
    return any(isinstance(statement, ir.FunctionDef) and statement.text in comments for statement in removed)
