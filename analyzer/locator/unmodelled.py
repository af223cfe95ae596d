"""Finds where Claude is passed to an agent library that the analyzer does not model, so that this can be reported."""

import ast
import re
from collections.abc import Container, Iterator

from prefixlint.analyzer.frontend.facts import tree
from prefixlint.analyzer.frontend.facts.lowering import lowered
from prefixlint.analyzer.frontend.facts.program import Program
from prefixlint.analyzer.frontend.facts.variables import mentions, value_given, variable_of
from prefixlint.analyzer.frontend.syntax.node import Node
from prefixlint.analyzer.libraries.catalog.patterns import UNMODELLED
from prefixlint.analyzer.locator.request_files import files_with_unmodelled_library

CLAUDE = re.compile(r"claude-\w|Anthropic|Claude")


def unmodelled_calls(program: Program, among: Container[str]) -> Iterator[tuple[Node, str]]:
    """Each call that passes Claude to an unmodelled library, with the name of the library."""
    for module in filter(None, map(program.project.module, files_with_unmodelled_library(program.project, among))):
        calls = sorted((call for group in module.calls.values() for call in group), key=tree.start)
        for call in filter(_names_claude, calls):
            library = program.symbols.external_name(call.func).partition(".")[0]
            if library in UNMODELLED and (node := lowered(program.project, call)):
                yield node, library


def _names_claude(call: ast.Call) -> bool:
    """Whether the call names Claude in its callee, in an argument, or in a constant that it is passed."""
    given = tree.arguments_of(call)
    variables = (variable_of(argument) for argument in given if isinstance(argument, ast.Name))
    values = [*given, *(value_given(use) for variable in variables for use in mentions(variable))]
    words = [tree.last_name(call), *filter(None, map(tree.text_of, values))]
    words += [tree.last_name(argument) for argument in given if not isinstance(argument, ast.Call)]
    return any(CLAUDE.search(word) for word in words if " " not in word)
