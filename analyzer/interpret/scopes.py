"""Finds the variable that a name means."""

from prefixlint.analyzer.interpret.machine import Frame
from prefixlint.analyzer.values.atoms import Cell


def find_cell(frame: Frame, name: str) -> Cell | None:
    scope: Frame | None = frame.module if name in frame.globals else frame
    while scope:
        cell = scope.cells.get(name)
        if cell and cell.value.atoms and (scope is frame or scope.node.kind != "class"):
            return cell
        scope = scope.parent
    return None


def cell_to_write(frame: Frame, name: str) -> Cell:
    if name in frame.globals:
        return frame.module.cell(name)
    outer = find_cell(frame.parent, name) if name in frame.outer and frame.parent else None
    return outer or frame.cell(name)


def capture(frame: Frame) -> Frame:
    """A closure keeps its scopes' variables alive after their calls return."""
    scope: Frame | None = frame
    while scope:
        scope.captured = True
        scope = scope.parent
    return frame
