"""Collects the splices of one fix."""

import re
from collections.abc import Sequence

from prefixlint.analyzer.read.node import Node
from prefixlint.analyzer.select.project import Project
from prefixlint.fixes import syntax
from prefixlint.fixes.plan import Declined, Plan, Splice
from prefixlint.fixes.style import Style, indent_of, starts_line
from prefixlint.fixes.syntax import need, where

MAX_LINE = 120
CLOSERS = {"call": ")", "list": "]", "dict": "}"}


class Editor:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.splices: list[Splice] = []
        self.removed: list[Node] = []
        self.defined: dict[tuple[Node, str], str] = {}
        self.additions: dict[Node, list[tuple[str, dict[str, str]]]] = {}
        self._styles: dict[Node, Style] = {}

    def style(self, node: Node) -> Style:
        return self._styles.setdefault(node.root, Style(node.root))

    def splice(self, node: Node, start: int, end: int, text: str) -> None:
        new = Splice(node.source, start, end, text)
        if new not in self.splices:
            self.splices.append(new)

    def replace(self, node: Node, template: str, /, **parts: str) -> None:
        self.splice(node, node.start, node.end, self.style(node).write(template, indent_of(node), **parts))

    def wrap(self, node: Node, opening: str, closing: str) -> None:
        self.splice(node, node.start, node.start, opening)
        self.splice(node, node.end, node.end, self.style(node).write(closing))

    def before(self, statement: Node, template: str, /, **parts: str) -> None:
        """New statements, above the comments that belong to this one."""
        self._require_own_lines(statement)
        at = self._above_comments(statement)
        self.splice(statement, at, at, self._lines(statement, template, parts))

    def after(self, statement: Node, template: str, /, **parts: str) -> None:
        self._require_own_lines(statement)
        at, newline = statement.source.line_end(statement.end), self.style(statement).newline
        self.splice(statement, at, at, newline + self._lines(statement, template, parts).removesuffix(newline))

    def _lines(self, statement: Node, template: str, parts: dict[str, str]) -> str:
        style, indent = self.style(statement), indent_of(statement)
        return indent + style.write(template, indent, **parts) + style.newline

    def _above_comments(self, statement: Node) -> int:
        source, at = statement.source, statement.source.line_start(statement.start)
        previous = syntax.sibling(statement, -1)
        while at > (previous.end if previous else 0):
            above = source.line_start(at - 1)
            line = source.text[above:at].strip()
            if not line.startswith("#") or line.startswith(("#!", "# prefixlint: next cell")) or "coding" in line:
                break
            at = above
        return at

    def _require_own_lines(self, statement: Node) -> None:
        rest = statement.source.text[statement.end : statement.source.line_end(statement.end)].strip()
        need(starts_line(statement) and rest[:1] in "#", f"{where(statement)} shares its line with other code")

    def name(self, wanted: str, at: Node) -> str:
        """A name that the file does not use."""
        if (at.root, wanted) not in self.defined:
            taken = {node.text for node in at.root.walk() if node.kind not in ("str", "keyword")}
            options = (f"{wanted}_{number}" for number in range(2, 1000))
            self.defined[at.root, wanted] = next(one for one in (wanted, *options) if one not in taken)
        return self.defined[at.root, wanted]

    def define(self, wanted: str, template: str, at: Node, /, after: Sequence[Node] = (), **parts: str) -> str:
        """A helper or constant called `$name` at module level, ahead of the code that `at` is in."""
        style = self.style(at)
        if template.startswith("def") and style.write(template, name=wanted, **parts) in at.source.text:
            return wanted
        name, top = self.name(wanted, at), syntax.top_statement(at)
        need(all(one.end <= top.start for one in after), f"`{name}` would need names that are defined later")
        code = style.write(template, name=name, **parts)
        # In a script, go above the setup that the loop belongs with.
        while top.kind not in ("def", "class") and template.startswith("def") and _follows_closely(top):
            top = syntax.sibling(top, -1) or top
        start, newline = self._above_comments(top), style.newline
        blank = len(re.findall("\n", re.search(r"\s*$", at.source.text[max(start - 12, 0) : start])[0]))  # type: ignore[index]
        is_function = template.startswith("def")
        lead = newline * max(3 - blank, 0) if is_function and start else ""
        gap = 3 if is_function or top.kind in ("def", "class") else 1
        self.splice(at, start, start, lead + code + newline * gap)
        return name

    def add(self, container: Node, template: str, /, **parts: str) -> None:
        """Another argument, item or entry at the end of a call, list or dict."""
        if (template, parts) not in self.additions.setdefault(container, []):
            self.additions[container].append((template, parts))

    def _add_all(self, container: Node, new: list[tuple[str, dict[str, str]]]) -> None:
        source, style = container.source, self.style(container)
        items = container.kids[container.kind == "call" :]
        close = source.text.rindex(CLOSERS[container.kind], items[-1].end if items else container.start, container.end)
        flat = ", ".join(style.write(re.sub(r"\n *", "", template), **parts) for template, parts in new)
        if not items:
            self.splice(container, close, close, flat)
            return
        last = items[-1]
        need(last.kind != "comprehension" or last.code[0] in "([{", f"{where(container)} takes a bare generator")
        is_exploded = source.line_start(close) > last.end
        if not is_exploded and source.line_end(close) - source.line_start(close) + len(flat) <= MAX_LINE:
            self.splice(container, last.end, last.end, ", " + flat)
            return
        indent = indent_of(last) if is_exploded or starts_line(last) else indent_of(container) + style.step
        lines = "".join(f"{style.newline}{indent}{style.write(one, indent, **parts)}," for one, parts in new)
        comma = "" if source.text[last.end : close].lstrip().startswith(",") else ","
        end = source.line_end(last.end) if is_exploded else close
        if is_exploded:
            self.splice(container, last.end, last.end, comma)
            self.splice(container, end, end, lines)
        else:
            self.splice(container, last.end, end, "," + lines + style.newline + indent_of(container))
        if source.line_start(items[0].start) == source.line_start(last.start) or not is_exploded:
            self._explode(container, items, indent)

    def _explode(self, container: Node, items: list[Node], indent: str) -> None:
        """Items that shared a line each get their own."""
        text, newline = container.source.text, self.style(container).newline
        if any("\n" in item.code for item in items):
            return
        for item in items:
            start = len(text[: item.start].rstrip(" "))
            if not starts_line(item) and not any(one.start < item.start <= one.end for one in self.splices):
                self.splices.insert(0, Splice(container.source, start, item.start, newline + indent))

    def drop(self, item: Node) -> None:
        """Take an argument, item, entry or imported name out of its list."""
        assert item.parent
        items = item.parent.kids[item.parent.kind == "call" :]
        at = items.index(item)
        if at + 1 < len(items):
            start, end = item.start, items[at + 1].start
        else:
            start, end = items[at - 1].end if at else item.start, item.end
        need("#" not in item.source.text[start:end].replace(item.code, ""), f"a comment belongs to {where(item)}")
        self.splice(item, start, end, "")

    def remove(self, statement: Node) -> None:
        if not any(one.contains(statement) for one in self.removed):
            self.removed = [*(one for one in self.removed if not statement.contains(one)), statement]
            self._collapse(statement)

    def _collapse(self, statement: Node) -> None:
        """A test or loop that is left with nothing to do goes too."""
        block = statement.parent
        owner = block and block.parent
        if not block or not owner or block.kind != "block" or not set(block.kids) <= set(self.removed):
            return
        bodies = [kid for kid in owner.kids if kid.kind == "block"]
        is_empty = all(set(body.kids) <= set(self.removed) for body in bodies)
        is_plain = all(syntax.is_pure(kid) for kid in owner.kids if kid.kind != "block")
        if owner.kind in ("if", "for", "while") and is_empty and is_plain:
            self.remove(owner)

    def _delete(self, statement: Node) -> None:
        source, block = statement.source, statement.parent
        assert block
        need(
            block.kind == "module" or not set(block.kids) <= set(self.removed),
            f"{where(statement)} is all its block does",
        )
        self._require_own_lines(statement)
        start, end = source.line_start(statement.start), source.next_line(statement.end)
        if self._is_about_removed(source.text[self._above_comments(statement) : start]):
            start = self._above_comments(statement)
        above = re.search(r"(?:\r?\n[ \t]*)*$", source.text[max(start - 40, 0) : start])
        below = re.match(r"(?:[ \t]*\r?\n)*", source.text[end:])
        assert above and below
        # The blank lines on both sides would add up, so the fewer go.
        spare = (
            min(above[0].count("\n") - 1, below[0].count("\n"))
            if block.kids[0] is not statement
            else below[0].count("\n")
        )
        for _ in range(spare):
            end = source.next_line(end)
        self.splice(statement, start, end, "")

    def _is_about_removed(self, comments: str) -> bool:
        """Comments stay, unless they describe a function that goes."""
        return any(one.kind == "def" and one.text in comments for one in self.removed)

    def finish(self, title: str, changes: str = "") -> Plan:
        for container, new in self.additions.items():
            self._add_all(container, new)
        for statement in self.removed:
            self._delete(statement)
        splices = tuple(one for one in self.splices if one.text or one.start < one.end)
        if any(one.overlaps(other) for at, one in enumerate(splices) for other in splices[:at]):
            raise Declined("two parts of the fix would change the same code")
        return Plan(title, splices, changes, frozenset(name for name in self.defined.values() if name[0] in "_DI"))


def _follows_closely(statement: Node) -> bool:
    previous = syntax.sibling(statement, -1)
    return bool(
        previous and previous.kind == "assign" and statement.source.text.count("\n", previous.end, statement.start) == 1
    )
