"""Tells Claude's adapter from those of other vendors, which share its callers."""

import ast
import re
from pathlib import PurePosixPath

from prefixlint.analyzer.contract.models import is_other_vendor
from prefixlint.analyzer.frontend.facts.tree import module_of, name_of, scope_of
from prefixlint.analyzer.frontend.memo import memoized
from prefixlint.analyzer.frontend.project import Project

CLAUDE = re.compile("claude|anthropic", re.I)


def _enclosing_names(node: ast.AST) -> list[str]:
    """The names of the functions, classes, file and folder around the node, innermost first."""
    found = []
    while not isinstance(node, ast.Module):
        found.append(name_of(node))
        node = scope_of(node)
    return [*filter(None, found), *reversed(module_of(node).path.split("/")[-2:])]


def vendor_of(node: ast.AST) -> str:
    """Returns "claude", "other" or "", by the nearest enclosing definition, file or folder that names a vendor."""
    for title in _enclosing_names(node):
        if CLAUDE.search(title):
            return "claude"
        if is_other_vendor(re.sub("gpt(?=[a-z])", "", title)):
            return "other"
    return ""


@memoized
def _folders_with_claude(project: Project) -> set[PurePosixPath]:
    """The folders that hold a file or a folder named for Claude or Anthropic."""
    paths = (PurePosixPath(path) for path in project.files if CLAUDE.search(path) and not project.is_test(path))
    return {entry.parent for path in paths for entry in (path, path.parent) if CLAUDE.search(entry.name)}


class Vendors:
    def __init__(self, project: Project, requests: list[ast.AST]) -> None:
        self._gateways = {module_of(request) for request in requests if vendor_of(request) == "other"}
        self._folders = _folders_with_claude(project)
        self._others: dict[ast.AST, bool] = {}

    def is_foreign(self, node: ast.AST) -> bool:
        """Whether the node is in another vendor's code, other than a gateway through which Claude may be reached."""
        return self.is_named_for_other(node) and module_of(node) not in self._gateways

    def is_named_for_other(self, node: ast.AST) -> bool:
        """Whether the node's class or file is named for another vendor, and lies beside or below one for Claude."""
        scope = scope_of(node)
        while not isinstance(scope, ast.ClassDef | ast.Module):
            scope = scope_of(scope)
        if scope not in self._others:
            module = module_of(scope)
            has_sibling = not self._folders.isdisjoint(PurePosixPath(module.path).parents)
            is_beside = has_sibling or any(map(CLAUDE.search, module.definitions))
            self._others[scope] = is_beside and vendor_of(scope) == "other"
        return self._others[scope]
