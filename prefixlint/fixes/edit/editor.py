"""Collects the splices of one fix."""

import re
from collections.abc import Sequence
from itertools import chain, count

from prefixlint.analyzer.frontend.project import Project
from prefixlint.analyzer.frontend.syntax import ir
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.fixes.edit import helpers, imports, syntax
from prefixlint.fixes.edit.containers import Addition, extended
from prefixlint.fixes.edit.lines import above_comments, deletions, require_own_lines
from prefixlint.fixes.edit.plan import Declined, Plan, Splice
from prefixlint.fixes.edit.style import Style, indent_of, starts_line, style_of
from prefixlint.fixes.edit.syntax import need, where

SYNONYMS = {
    "response": ("reply", "result", "answer"),
    "update": ("notice", "system_update"),
    "changes": ("tool_changes",),
    "context": ("turn_context", "extra_context"),
    "content": ("sent_content",),
    "turn": ("last_turn", "sent_turn"),
    "recent": ("window", "kept"),
    "model": ("model_name", "model_id"),
    "reminder": ("reminder_message",),
}
"""Alternative names, for when the file already uses the preferred one."""


class Editor:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.splices: list[Splice] = []
        self.removed: list[Node] = []
        self.defined: dict[tuple[Node, str], str] = {}
        self.additions: dict[Node, list[Addition]] = {}
        self.module_names: set[str] = set()
        self.imports: dict[tuple[Node, str], set[str]] = {}

    def style(self, node: Node) -> Style:
        return style_of(node.root)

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
        """Inserts statements before this one, above its leading comments."""
        require_own_lines(statement)
        at = above_comments(statement)
        self.splice(statement, at, at, self._lines(statement, template, parts))

    def after(self, statement: Node, template: str, /, **parts: str) -> None:
        require_own_lines(statement)
        at, newline = statement.source.line_end(statement.end), self.style(statement).newline
        self.splice(statement, at, at, newline + self._lines(statement, template, parts).removesuffix(newline))

    def _lines(self, statement: Node, template: str, parts: dict[str, str]) -> str:
        style, indent = self.style(statement), indent_of(statement)
        return indent + style.write(template, indent, **parts) + style.newline

    def name(self, wanted: str, at: Node) -> str:
        """`wanted`, or an alternative if the file already uses it. Repeated calls return the same name."""
        if (at.root, wanted) not in self.defined:
            options = chain([wanted], SYNONYMS.get(wanted, ()), (f"{wanted}_{number}" for number in count(2)))
            self.defined[at.root, wanted] = next(option for option in options if not _is_taken(option, at.root))
        return self.defined[at.root, wanted]

    def define(self, wanted: str, template: str, at: Node, /, after: Sequence[Node] = (), **parts: str) -> str:
        """Defines a helper or constant at module level, above the statement that contains `at`, and returns its name.

        The template refers to that name as `$name`.
        """
        style = self.style(at)
        if template.startswith("def"):
            if self._has_helper(wanted, style.write(template, name=wanted, **parts).partition(style.newline)[2], at):
                return wanted
            if helpers.is_typed(at) and wanted in helpers.SIGNATURES:
                template = helpers.typed(wanted, template)
                self.import_from("typing", "Any", at)
        name, top = self.name(wanted, at), syntax.top_statement(at)
        self.module_names.add(name)
        need(
            all(dependency.end <= top.start for dependency in after),
            f"`{name}` would need names that are defined later",
        )
        code = style.write(template, name=name, **parts)
        # In a script, insert above the whole run of adjacent statements.
        while (
            not isinstance(top, (ir.FunctionDef, ir.ClassDef)) and template.startswith("def") and _follows_closely(top)
        ):
            top = syntax.sibling(top, -1) or top
        start, newline = above_comments(top), style.newline
        blank = len(re.findall("\n", re.search(r"\s*$", at.source.text[max(start - 12, 0) : start])[0]))  # type: ignore[index]
        is_function = template.startswith("def")
        above = "".join(
            splice.text for splice in self.splices if splice.source is at.source and splice.start == splice.end == start
        )
        blank = len(above) - len(above.rstrip("\r\n")) if above else blank
        lead = newline * max(3 - blank, 0) if is_function and start else ""
        gap = 3 if is_function or isinstance(top, (ir.FunctionDef, ir.ClassDef)) else 1
        self.splice(at, start, start, lead + code + newline * gap)
        return name

    def _has_helper(self, name: str, body: str, at: Node) -> bool:
        if body in at.source.text:
            return f"def {name}(" in at.source.text
        statement = helpers.importable(self.project, name, body, at) if name in helpers.SIGNATURES else None
        if statement and not _is_taken(name, at.root):
            self._add_alias(statement, name)
        return bool(statement and (not _is_taken(name, at.root) or any(alias.text == name for alias in statement.kids)))

    def import_from(self, module: str, name: str, at: Node) -> None:
        own = [
            statement
            for statement in at.root.kids
            if isinstance(statement, ir.ImportFrom) and statement.text == module and statement.start < at.start
        ]
        if not any(
            alias.text in (name, "*") and not alias.bound.text for statement in own for alias in statement.aliases
        ):
            need(not _is_taken(name, at.root), f"`{name}` means something else in this file")
            self.imports.setdefault((at.root, module), set()).add(name)

    def _write_imports(self) -> None:
        """Writes the pending imports. This is deferred so that all the names from one module share a statement."""
        lines = []
        for (root, module), names in sorted(self.imports.items(), key=lambda entry: entry[0][1]):
            if own := imports.statements_from(module, root):
                for name in sorted(names):
                    self._add_alias(own[0], name)
            else:
                lines.append(imports.new_statement(module, sorted(names), root, self.style(root).newline))
        self.splices = [*imports.grouped(lines), *self.splices]

    def _add_alias(self, statement: Node, name: str) -> None:
        following = next((alias for alias in statement.kids if alias.text > name and not alias.text.isupper()), None)
        gap = self.style(statement).newline + indent_of(statement.last) if starts_line(statement.last) else " "
        if following:
            self.splice(following, following.start, following.start, f"{name},{gap}")
        else:
            self.splice(statement, statement.last.end, statement.last.end, f",{gap}{name}")

    def add(self, container: Node, template: str, /, **parts: str) -> None:
        """Appends an argument, item or entry to a call, list or dict."""
        if (template, parts) not in self.additions.setdefault(container, []):
            self.additions[container].append((template, parts))

    def drop(self, item: Node) -> None:
        """Removes an argument, item, entry or imported name from its list."""
        assert item.parent
        items = item.parent.kids[isinstance(item.parent, ir.Call) :]
        at, source = items.index(item), item.source
        if starts_line(item) and source.text[item.end : source.line_end(item.end)].partition("#")[0].strip() == ",":
            # The item has its own lines, so the comments on and above them are removed with it.
            self.splice(item, above_comments(item), source.next_line(item.end), "")
            return
        if at + 1 < len(items):
            start, end = item.start, items[at + 1].start
        else:
            start, end = items[at - 1].end if at else item.start, item.end
        need("#" not in item.source.text[start:end].replace(item.code, ""), f"a comment belongs to {where(item)}")
        self.splice(item, start, end, "")

    def remove(self, statement: Node) -> None:
        if not any(removed.contains(statement) for removed in self.removed):
            self.removed = [*(removed for removed in self.removed if not statement.contains(removed)), statement]
            self._collapse(statement)

    def is_gone(self, node: Node) -> bool:
        spans = (splice for splice in self.splices if splice.source is node.source)
        is_replaced = any(span.start <= node.start and node.end <= span.end for span in spans)
        return is_replaced or any(statement.contains(node) for statement in self.removed)

    def _collapse(self, statement: Node) -> None:
        """Also removes the enclosing `if` or loop if it is left empty and its header has no side effects."""
        block = statement.parent
        owner = block and block.parent
        if not block or not owner or not isinstance(block, ir.Block) or not set(block.kids) <= set(self.removed):
            return
        bodies = [kid for kid in owner.kids if isinstance(kid, ir.Block)]
        is_empty = all(set(body.kids) <= set(self.removed) for body in bodies)
        is_plain = all(syntax.is_pure(kid) for kid in owner.kids if not isinstance(kid, ir.Block))
        if isinstance(owner, (ir.If, ir.For, ir.While)) and is_empty and is_plain:
            self.remove(owner)

    def declared(self, name: str, history: Node, is_plain: bool = True) -> str:
        """The assignment target for a new message, annotated if the history's element type rejects a plain dict."""
        kind = helpers.element_type(history)
        if kind and not is_plain:
            self.import_from("typing", "Any", history)
        return f"{name}: {kind if is_plain else 'Any'}" if kind else name

    def finish(self, title: str, changes: str = "") -> Plan:
        self._write_imports()
        for container, new in self.additions.items():
            layout = list(extended(container, new, self.style(container), self.splices))
            # A line break goes ahead of whatever else is inserted at its place.
            breaks = [splice for splice in layout if splice.text.isspace()]
            self.splices = [*breaks, *self.splices, *(splice for splice in layout if splice not in breaks)]
        self.splices += deletions(self.removed)
        splices = tuple(splice for splice in self.splices if splice.text or splice.start < splice.end)
        if any(splice.overlaps(other) for at, splice in enumerate(splices) for other in splices[:at]):
            raise Declined("two parts of the fix would change the same code")
        return Plan(title, splices, changes, frozenset(self.module_names))


def _is_taken(name: str, tree: Node) -> bool:
    return any(not isinstance(node, (ir.Str, ir.Keyword, ir.Attribute)) for node in tree.spelling(name))


def _follows_closely(statement: Node) -> bool:
    previous = syntax.sibling(statement, -1)
    if not isinstance(previous, (ir.Assign, ir.Expr)) or isinstance(previous.first, ir.Str):
        return False
    return statement.source.text.count("\n", previous.end, statement.start) == 1
