"""Findings in the protocol's terms: diagnostics, code actions and hovers."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from prefixlint.analyzer.frontend.source.text import LINE_END, Source, Unreadable
from prefixlint.check.workspace import absolute
from prefixlint.checks import explanations
from prefixlint.findings import Finding, Fix, Related, TextEdit
from prefixlint.server.checker import Checked

SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}
NAME = "prefixlint"


class Results:
    def __init__(self, checked: Checked, codec: PositionCodec, uris: dict[str, str]) -> None:
        """`uris` maps each open file's path to its URI, exactly as the editor spells it."""
        self.checked, self._codec, self._uris = checked, codec, uris
        self._lines = cache(self._read_lines)

    def _read_lines(self, path: str) -> list[str]:
        if path in self.checked.texts:
            return LINE_END.split(self.checked.texts[path])
        try:
            return LINE_END.split(Source.decode(path, self.checked.contents.get(path, b"")).text)
        except Unreadable:
            return []

    def _uri(self, path: str) -> str:
        return self._uris.get(path) or Path(path).as_uri()

    def _position(self, path: str, line: int, column: int) -> types.Position:
        text = "".join(self._lines(path)[line - 1 : line])
        column += text.startswith("\ufeff")  # An editor may show the byte order mark that Python skips.
        return types.Position(line - 1, self._codec.client_num_units(text[: column - 1]))

    def _range(self, root: Path, span: Finding | TextEdit) -> types.Range:
        path = absolute(root / span.path)
        return types.Range(
            self._position(path, span.line, span.column), self._position(path, span.end_line, span.end_column)
        )

    def _findings(self) -> Iterator[tuple[Path, Finding]]:
        """Yields each finding with its project's root, except those in notebook cells, which have no file line."""
        for root, report in self.checked.reports.items():
            yield from ((root, finding) for finding in report.findings if finding.cell is None)

    def diagnostics(self) -> dict[str, list[types.Diagnostic]]:
        found: dict[str, list[types.Diagnostic]] = defaultdict(list, {uri: [] for uri in self._uris.values()})
        for root, finding in self._findings():
            found[self._uri(absolute(root / finding.path))].append(self._diagnostic(root, finding))
        top = types.Range(types.Position(0, 0), types.Position(0, 0))
        for root, report in self.checked.reports.items():
            for error in report.errors:
                unchecked = types.Diagnostic(top, f"not checked: {error.message}", SEVERITIES["note"], source=NAME)
                found[self._uri(absolute(root / error.path))].append(unchecked)
        return found

    def _diagnostic(self, root: Path, finding: Finding) -> types.Diagnostic:
        related = [self._related(root, place) for place in finding.related if place.cell is None]
        span, severity = self._range(root, finding), SEVERITIES[finding.severity]
        return types.Diagnostic(span, finding.message, severity, finding.rule, source=NAME, related_information=related)

    def _related(self, root: Path, place: Related) -> types.DiagnosticRelatedInformation:
        start = types.Position(place.line - 1, 0)
        location = types.Location(self._uri(absolute(root / place.path)), types.Range(start, start))
        return types.DiagnosticRelatedInformation(location, place.message)

    def _touching(self, uri: str, span: types.Range) -> Iterator[tuple[Path, Finding]]:
        for root, finding in self._findings():
            is_near = span.start.line < finding.end_line and finding.line - 1 <= span.end.line
            if is_near and self._uri(absolute(root / finding.path)) == uri:
                yield root, finding

    def actions(self, uri: str, span: types.Range, can_create: bool) -> list[types.CodeAction]:
        """The quick fixes for a range. Findings that share a fix, such as the guard, get a single action."""
        fixes = {finding.fix: (root, finding) for root, finding in self._touching(uri, span) if finding.fix}
        usable = (fix for fix in fixes if not any(edit.cell for edit in fix.edits) and (can_create or not fix.creates))
        return [self._action(*fixes[fix], fix) for fix in usable]

    def _edit(self, root: Path, fix: Fix) -> types.WorkspaceEdit:
        changes: dict[str, list[types.TextEdit]] = defaultdict(list)
        for edit in fix.edits:
            changes[self._uri(absolute(root / edit.path))].append(types.TextEdit(self._range(root, edit), edit.text))
        if not fix.creates:
            return types.WorkspaceEdit(changes=dict(changes))
        created = [types.CreateFile(self._uri(absolute(root / path))) for path in fix.creates]
        edited = [
            types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri), edits)
            for uri, edits in changes.items()
        ]
        return types.WorkspaceEdit(document_changes=[*created, *edited])

    def _action(self, root: Path, finding: Finding, fix: Fix) -> types.CodeAction:
        is_safe = fix.safety == "safe"
        return types.CodeAction(
            f"{NAME}: {fix.title}" + " (unsafe)" * (not is_safe),
            types.CodeActionKind.QuickFix,
            diagnostics=[self._diagnostic(root, finding)],
            is_preferred=is_safe,
            edit=self._edit(root, fix),
        )

    def hover(self, uri: str, at: types.Position) -> types.Hover | None:
        for root, finding in self._touching(uri, types.Range(at, at)):
            span = self._range(root, finding)
            if (span.start.line, span.start.character) <= (at.line, at.character) < (span.end.line, span.end.character):
                page = f"# {finding.rule}\n\n{explanations.page(finding.rule)}"
                return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, page), span)
        return None
