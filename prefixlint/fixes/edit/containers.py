"""Lays out a call, list or dict that gets more items."""

import re
from collections.abc import Iterator, Sequence

from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit.plan import Splice
from prefixlint.fixes.edit.style import Style, indent_of, starts_line
from prefixlint.fixes.edit.syntax import need, where

MAX_LINE = 120
CLOSERS: dict[type[Node], str] = {ir.Call: ")", ir.List: "]", ir.Dict: "}"}
Addition = tuple[str, dict[str, str]]
"""A code template, and the values of its `$names`."""


def extended(container: Node, new: list[Addition], style: Style, taken: Sequence[Splice]) -> Iterator[Splice]:
    """The splices that append the `new` items to a container. `taken` holds the splices that the fix already has."""
    source = container.source
    items = container.kids[isinstance(container, ir.Call) :]
    close = source.text.rindex(CLOSERS[type(container)], items[-1].end if items else container.start, container.end)
    flat = ", ".join(style.write(re.sub(r"\n *", "", template), **parts) for template, parts in new)
    if not items:
        yield Splice(source, close, close, flat)
        return
    last = items[-1]
    need(not isinstance(last, ir.Comprehension) or last.code[0] in "([{", f"{where(container)} takes a bare generator")
    is_exploded = source.line_start(close) > last.end
    if not is_exploded and source.line_end(close) - source.line_start(close) + len(flat) <= MAX_LINE:
        yield Splice(source, last.end, last.end, ", " + flat)
        return
    indent = indent_of(last) if is_exploded or starts_line(last) else indent_of(container) + style.step
    lines = "".join(f"{style.newline}{indent}{style.write(template, indent, **parts)}," for template, parts in new)
    comma = "" if source.text[last.end : close].lstrip().startswith(",") else ","
    end = source.line_end(last.end) if is_exploded else close
    if is_exploded:
        yield Splice(source, last.end, last.end, comma)
        yield Splice(source, end, end, lines)
    else:
        yield Splice(source, last.end, end, "," + lines + style.newline + indent_of(container))
    if source.line_start(items[0].start) == source.line_start(last.start) or not is_exploded:
        yield from _exploded(items, style.newline + indent, taken)


def _exploded(items: list[Node], line_break: str, taken: Sequence[Splice]) -> Iterator[Splice]:
    """The splices that put each item on its own line, unless one of the items spans several lines."""
    for item in items if not any("\n" in sibling.code for sibling in items) else ():
        start = len(item.source.text[: item.start].rstrip(" "))
        ours = (splice for splice in taken if splice.source is item.source)
        if not starts_line(item) and not any(splice.start < item.start <= splice.end for splice in ours):
            yield Splice(item.source, start, item.start, line_break)


def fits(node: Node, code: str) -> bool:
    """Whether the node's line stays within `MAX_LINE` if `code` replaces the node."""
    source = node.source
    return source.line_end(node.end) - source.line_start(node.start) - len(node.code) + len(code) <= MAX_LINE
